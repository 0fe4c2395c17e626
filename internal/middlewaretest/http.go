package middlewaretest

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

// RunHTTP runs [Run] and the tests of HTTP's own paths, keys and headers. build
// returns a router that passes every admitted request to handle.
func RunHTTP(t *testing.T, build func(reg *registry.Registry, settings Settings, handle func(context.Context)) http.Handler) {
	a := Adapter{
		Serve: func(reg *registry.Registry, settings Settings, listener net.Listener, handle func(context.Context)) func() {
			server := &http.Server{Handler: build(reg, settings, handle)}
			go server.Serve(listener) //nolint:errcheck // it ends with the test
			return func() { server.Close() }
		},
		Send: sendHTTP,
	}
	Run(t, a)
	a.runAll(t, requestScenarios())
	a.runAll(t, headerScenarios())
}

// sendHTTP writes the request itself, since a client would tidy the path.
func sendHTTP(ctx context.Context, conn net.Conn, req Request) Response {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	method := cmp.Or(req.Method, http.MethodGet)
	var headers strings.Builder
	if err := req.Header.Write(&headers); err != nil {
		return Response{}
	}
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", method, req.Target, req.Host, &headers)
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		return Response{}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	retryAfter, _ := time.ParseDuration(response.Header.Get("Retry-After") + "s")
	return Response{
		Admitted:   response.StatusCode == http.StatusOK,
		Refused:    response.StatusCode == http.StatusTooManyRequests,
		RetryAfter: retryAfter,
		Header:     response.Header,
		Body:       string(body),
	}
}

func get(targets ...string) (requests []Request) {
	for _, target := range targets {
		requests = append(requests, Request{Target: target})
	}
	return requests
}

func requestScenarios() []scenario {
	return []scenario{
		{name: "every spelling of a path meets its rule", rules: `[{"resource":"/api/order","count":0},{"resource":"/订单","count":0},{"resource":"/","count":0}]`, run: func(s *service) {
			s.refuses(get("/api/order?id=1", "/api//order/", "/api/%6Frder", "/api%2Forder", "/x/../api/./order", "/%E8%AE%A2%E5%8D%95", "http://shop.test/api/order", "http://shop.test")...)
			s.admits(get("/api/orders", "/API/order", "/api/%256Frder", "/api/order%3Fid=1")...)
		}},
		{name: "a template meets what routers hand it", rules: `[{"resource":"/users/{id}","count":0},{"resource":"/api/**","count":0}]`, run: func(s *service) {
			s.refuses(get("/users/a%2Fb", "/%75sers/a%2fb", "/users/%2E%2E", "/users/..", "/users%2F..", "/api/x/../../y", "/api/..%2Fhealthz")...)
			s.admits(get("/users/", "/users/a/b")...)
		}},
		{name: "a path with several readings is charged once", rules: `{"resource":"/api/**","count":2}`, run: func(s *service) {
			s.admits(get("/api//a%2Fb/", "/api/./a")...)
			s.refuses(get("/api")...)
		}},
		{name: "methods and templates", rules: `{"resource":"GET:/users/{id}","count":2}`, run: func(s *service) {
			s.admits(Request{Target: "/users/1"}, Request{Method: http.MethodHead, Target: "/users/2"})
			s.refuses(Request{Target: "/users/3"})
			s.admits(Request{Method: http.MethodPost, Target: "/users/1"}, Request{Target: "/users/1/orders"})
		}},
		{name: "health paths", rules: `{"resource":"*","count":0}`, run: func(s *service) {
			s.admits(get("/healthz", "/livez", "/readyz?verbose", "/health")...)
			s.refuses(get("/healthy", "/api/health", "/api/../healthz", "/healthz/../api")...)
		}},
		{name: "query key", rules: oncePer("query:user"), run: func(s *service) {
			s.admits(get("/?user=ann", "/?x=1&user=bob", "/")...)
			s.refuses(get("/?user=ann&user=fresh", "/?%75ser=%61nn", "/?user=%zz&user=ann", "/?user=a;b&user=ann", "/?user=")...)
		}},
	}
}

// hasHeaders compares Retry-After, RateLimit-Policy, RateLimit and the three
// X-RateLimit headers, in that order, each followed by "|".
func (s *service) hasHeaders(response Response, want string) {
	s.t.Helper()
	got := ""
	for _, name := range []string{"Retry-After", "RateLimit-Policy", "RateLimit", "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset"} {
		got += strings.Join(response.Header.Values(name), ",") + "|"
	}
	if got != want {
		s.t.Errorf("headers:\n got %s\nwant %s", got, want)
	}
}

func headerScenarios() []scenario {
	var req Request
	return []scenario{
		{name: "headers of a window", rules: `{"id":"orders","resource":"/shop.Orders/Create","count":2,"intervalSec":60}`, run: func(s *service) {
			s.hasHeaders(s.admits(req), `|"orders";q=2;w=60|"orders";r=1;t=60|2|1|60|`)
			time.Sleep(29500 * time.Millisecond)
			s.hasHeaders(s.admits(req), `|"orders";q=2;w=60|"orders";r=0;t=31|2|0|31|`)
			s.hasHeaders(s.refuses(req), `31|"orders";q=2;w=60|"orders";r=0;t=31|2|0|31|`)
			s.hasHeaders(s.admits(Request{Target: List}), `||||||`)
		}},
		{name: "headers of a drained bucket", rules: `{"resource":"*","count":1,"algorithm":"token-bucket","capacity":6}`, run: func(s *service) {
			s.admits(req, req, req, req, req, req)
			s.hasHeaders(s.refuses(req), `1|"*";q=6;w=6|"*";r=0;t=1|6|0|1|`)
		}},
		{name: "headers of a window under a second", rules: `{"resource":"*","count":5,"intervalSec":0.1}`, run: func(s *service) {
			s.hasHeaders(s.admits(req), `|"*";q=5;w=1|"*";r=4;t=1|5|4|1|`)
		}},
		{name: "headers of a concurrency rule", rules: `{"id":7,"resource":"*","grade":0,"count":1}`, run: func(s *service) {
			s.scripts <- func(context.Context) {
				s.hasHeaders(s.refuses(req), `1|"7";q=1;qu="concurrent-requests"|"7";r=0;t=1|1|0|1|`)
			}
			s.hasHeaders(s.admits(req), `|"7";q=1;qu="concurrent-requests"|"7";r=0;t=0|1|0|0|`)
		}},
		{
			name:  "headers show the tightest quota, with its override",
			rules: `[{"id":"all","resource":"*","count":100},{"id":"user","resource":"*","count":1,"key":"header:User","overrides":{"vip":3}}]`,
			run: func(s *service) {
				s.hasHeaders(s.admits(with("User", "vip")), `|"user";q=3;w=1|"user";r=2;t=1|3|2|1|`)
			},
		},
		{name: "an id stays text", rules: `{"id":"é\";q=9\\\r\nX: 1%","resource":"*","count":1}`, run: func(s *service) {
			const label = `"%C3%A9%22;q=9%5C%0D%0AX: 1%25"`
			s.hasHeaders(s.admits(req), `|`+label+`;q=1;w=1|`+label+`;r=0;t=1|1|0|1|`)
		}},
		{name: "a long id is cut", rules: `{"id":"` + strings.Repeat("x", 1000) + `","resource":"*","count":1}`, run: func(s *service) {
			label := `"` + strings.Repeat("x", 128) + `"`
			s.hasHeaders(s.admits(req), `|`+label+`;q=1;w=1|`+label+`;r=0;t=1|1|0|1|`)
		}},
		{name: "headers off", rules: `{"resource":"*","count":1,"intervalSec":5}`, settings: Settings{NoHeaders: true}, run: func(s *service) {
			s.hasHeaders(s.admits(req), `||||||`)
			s.hasHeaders(s.refuses(req), `5||||||`)
		}},
		{name: "the default body", rules: `{"resource":"*","count":0}`, run: func(s *service) {
			if got := s.refuses(req); got.Body != "Too Many Requests\n" || !strings.HasPrefix(got.Header.Get("Content-Type"), "text/plain") {
				s.t.Errorf("got %+v", got)
			}
		}},
		{name: "own body", rules: `{"id":"closed","resource":"*","count":0}`, settings: Settings{OwnBody: true}, run: func(s *service) {
			if got := s.refuses(req); got.Body != "closed" || got.RetryAfter != time.Second {
				s.t.Errorf("got %+v", got)
			}
		}},
	}
}
