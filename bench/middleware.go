package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	sentinel "github.com/alibaba/sentinel-golang/api"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/middleware/ginlimit"
	"github.com/hotlimit/hotlimit/middleware/grpclimit"
	"github.com/hotlimit/hotlimit/middleware/httplimit"
	"github.com/hotlimit/hotlimit/middleware/sentinelbridge"
	"github.com/hotlimit/hotlimit/registry"
)

// keyShapes give each client a key of its own, by every way there is. A call
// whose key was not found would meet no rule, which fails the row.
func keyShapes() []shape {
	by := func(key string, fields ...string) string {
		return rule(orders, append(fields, ampleRate, fmt.Sprintf(`"key":%q,"skipMissingKey":true`, key))...)
	}
	fromRequest := func(name, key string, adjust func(*http.Request, int), opts ...httplimit.Option) shape {
		return shape{name: name, rule: by(key), calls: throughHTTP(adjust, append(opts, httplimit.WithoutHeaders())...)}
	}
	fromMetadata := func(name, key string) shape {
		return shape{name: name, rule: rule(createOrder, ampleRate, fmt.Sprintf(`"key":%q,"skipMissingKey":true`, key)), calls: throughUnary}
	}
	keys := numbered("user-%d", clientCount)
	return []shape{
		{name: "from code, with overrides", rule: by(userKey, `"overrides":{"user-1":2e9,"banned":0}`), calls: direct(func(reg *registry.Registry, i int) bool {
			return reg.Allow(orders, user(keys[i]))
		})},
		{name: "from code, concurrency", rule: by(userKey, `"grade":0`), calls: direct(func(reg *registry.Registry, i int) bool {
			return acquire(reg, orders, user(keys[i]))
		})},
		fromRequest("IPv4", "ip", nil),
		fromRequest("IPv6", "ip", func(r *http.Request, client int) { r.RemoteAddr = fmt.Sprintf("[2001:db8:0:%x::1]:40000", client) }),
		fromRequest("IP behind a proxy", "ip", func(r *http.Request, client int) {
			r.RemoteAddr = "10.0.0.1:40000"
			r.Header.Set("X-Forwarded-For", clientIP(client)+", 10.0.0.2")
		}, httplimit.WithTrustedProxies(netip.MustParsePrefix("10.0.0.0/8"))),
		fromRequest("host", "host", func(r *http.Request, client int) { r.Host = keys[client] + ".example" }),
		fromRequest("header", "header:X-Api-Key", func(r *http.Request, client int) { r.Header.Set("X-Api-Key", keys[client]) }),
		fromRequest("query", "query:user", func(r *http.Request, client int) { r.URL.RawQuery = "page=2&user=" + keys[client] }),
		fromRequest("cookie", "cookie:user", func(r *http.Request, client int) { r.Header.Set("Cookie", "theme=dark; user="+keys[client]) }),
		fromMetadata("gRPC peer", "ip"),
		fromMetadata("gRPC metadata", "header:x-api-key"),
	}
}

func middlewareShapes() []shape {
	onPath, onMethod := rule(orders, ampleRate), rule(createOrder, ampleRate)
	return []shape{
		{name: "net/http with headers", rule: onPath, calls: throughHTTP(nil), allocates: true},
		{name: "gin with headers", rule: onPath, allocates: true, calls: func(_ testing.TB, reg *registry.Registry) func() harness.Call {
			return serving(ginEngine(ginlimit.Middleware(reg)), requests(nil))
		}},
		{name: "gRPC unary", rule: onMethod, calls: throughUnary},
		{name: "gRPC stream", rule: onMethod, calls: func(_ testing.TB, reg *registry.Registry) func() harness.Call {
			return shared(streamCall(grpclimit.StreamServerInterceptor(reg)))
		}},
		{name: "outgoing HTTP", rule: rule("shop.example", ampleRate), calls: throughTransport},
		{name: "Sentinel bridge", rule: onPath, calls: throughSentinel, allocates: true},
	}
}

func throughHTTP(adjust func(*http.Request, int), opts ...httplimit.Option) caller {
	return func(_ testing.TB, reg *registry.Registry) func() harness.Call {
		return serving(httplimit.Middleware(reg, opts...)(noContent()), requests(adjust))
	}
}

func throughUnary(_ testing.TB, reg *registry.Registry) func() harness.Call {
	return shared(unaryCall(grpclimit.UnaryServerInterceptor(reg)))
}

func throughTransport(_ testing.TB, reg *registry.Registry) func() harness.Call {
	transport := httplimit.Transport(reg, canned{&http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}})
	request := httptest.NewRequest(http.MethodGet, "https://shop.example"+orders, nil)
	return shared(func(int) bool {
		response, err := transport.RoundTrip(request)
		return err == nil && response.Body.Close() == nil
	})
}

// canned answers every request with one response, and sends nothing.
type canned struct{ response *http.Response }

func (c canned) RoundTrip(*http.Request) (*http.Response, error) { return c.response, nil }

// throughSentinel has a chain of its own, because a slot cannot be taken off the global one.
func throughSentinel(t testing.TB, reg *registry.Registry) func() harness.Call {
	startSentinel(t)
	chain := sentinel.BuildDefaultSlotChain()
	sentinelbridge.InstallOn(chain, reg)
	onChain := sentinel.WithSlotChain(chain)
	return shared(func(int) bool { return enter(orders, onChain) })
}
