package httplimit_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"testing"

	"github.com/hotlimit/hotlimit/internal/middlewaretest"
	"github.com/hotlimit/hotlimit/middleware/httplimit"
	"github.com/hotlimit/hotlimit/registry"
)

func header(name string) func(*http.Request) string {
	return func(r *http.Request) string { return r.Header.Get(name) }
}

func TestSuite(t *testing.T) {
	middlewaretest.RunHTTP(t, func(reg *registry.Registry, s middlewaretest.Settings, handle func(context.Context)) http.Handler {
		opts := []httplimit.Option{httplimit.WithTrustedProxies(s.Proxies...)}
		for name, source := range s.KeyHeaders {
			opts = append(opts, httplimit.WithKey(name, header(source)))
		}
		add := func(wanted bool, opt httplimit.Option) {
			if wanted {
				opts = append(opts, opt)
			}
		}
		add(s.SkipHeader != "", httplimit.WithSkip(func(r *http.Request) bool { return r.Header.Get(s.SkipHeader) != "" }))
		add(s.ResourceHeader != "", httplimit.WithResource(header(s.ResourceHeader)))
		add(s.OriginHeader != "", httplimit.WithOrigin(header(s.OriginHeader)))
		add(s.TrustUnix, httplimit.WithTrustedUnixSocket())
		add(s.ForwardedHeader != "", httplimit.WithForwardedHeader(s.ForwardedHeader))
		add(s.NoHeaders, httplimit.WithoutHeaders())
		add(s.OwnBody, httplimit.WithRefusal(func(w http.ResponseWriter, _ *http.Request, refusal *registry.Refusal) {
			fmt.Fprint(w, refusal.Rule.ID)
		}))
		return httplimit.Middleware(reg, opts...)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { handle(r.Context()) }))
	})
}

func limited(reg *registry.Registry, opts ...httplimit.Option) http.Handler {
	return httplimit.Middleware(reg, opts...)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

func serve(handler http.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

func TestRefusalStatus(t *testing.T) {
	reg := middlewaretest.Registry(t, `{"resource":"*","count":0}`)
	for want, respond := range map[int]func(http.ResponseWriter){
		http.StatusTooManyRequests: func(http.ResponseWriter) {},
		http.StatusServiceUnavailable: func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = io.WriteString(w, "busy")
		},
	} {
		handler := limited(reg, httplimit.WithRefusal(func(w http.ResponseWriter, _ *http.Request, _ *registry.Refusal) { respond(w) }))
		if got := serve(handler, "/").Code; got != want {
			t.Errorf("status %d, want %d", got, want)
		}
	}
}

func TestAddingToOneHeaderLeavesTheOthers(t *testing.T) {
	h := serve(limited(middlewaretest.Registry(t, `{"resource":"*","count":5}`)), "/").Header()
	before := h.Clone()
	for name := range before {
		h.Add(name, "upstream")
	}
	for name := range before {
		if h.Get(name) != before.Get(name) {
			t.Errorf("%s became %q", name, h[name])
		}
	}
}

func TestHeadersOutliveLaterResponses(t *testing.T) {
	const calls = 500
	handler := limited(middlewaretest.Registry(t, `[
		{"resource":"/0","count":500,"intervalSec":3600}, {"resource":"/1","count":500,"intervalSec":3600},
		{"resource":"/2","count":500,"intervalSec":3600}, {"resource":"/3","count":500,"intervalSec":3600}]`))
	var wg sync.WaitGroup
	for caller := range 4 {
		wg.Go(func() {
			path := fmt.Sprint("/", caller)
			var kept []http.Header
			for range calls {
				kept = append(kept, serve(handler, path).Header())
			}
			for i, h := range kept {
				policy, state := fmt.Sprintf("%q;q=500;w=3600", path), fmt.Sprintf("%q;r=%d;t=%s", path, calls-1-i, h.Get("X-RateLimit-Reset"))
				if h.Get("RateLimit-Policy") != policy || h.Get("RateLimit") != state {
					t.Errorf("response %d to %s has %v", i, path, h)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestKeyIsReadOnlyForARuleThatNamesIt(t *testing.T) {
	reads := 0
	handler := limited(middlewaretest.Registry(t, `{"resource":"/paid","count":5,"key":"user"}`),
		httplimit.WithKey("user", func(*http.Request) string { reads++; return "ann" }))
	serve(handler, "/free")
	serve(handler, "/paid")
	if reads != 1 {
		t.Errorf("the key was read %d times, want 1", reads)
	}
}

func TestManyPathsLeaveNothingBehind(t *testing.T) {
	heap := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	reg := middlewaretest.Registry(t, `{"resource":"/items/{id}","count":1e9}`)
	handler, r, w := limited(reg), httptest.NewRequest(http.MethodGet, "/", nil), middlewaretest.Discard{}
	before := heap()
	for i := range 100_000 {
		r.URL.Path = fmt.Sprint([]string{"/items/", "/unknown/"}[i%2], i)
		handler.ServeHTTP(w, r)
	}
	if grown := heap() - before; grown > 512<<10 {
		t.Errorf("100,000 paths kept %d bytes", grown)
	}
	middlewaretest.Apply(t, reg, `{"resource":"/login","count":1,"intervalSec":60}`)
	if first, second := serve(handler, "/login").Code, serve(handler, "/login?next=1").Code; first != http.StatusOK || second != http.StatusTooManyRequests {
		t.Errorf("got %d and %d, want 200 and 429", first, second)
	}
}
