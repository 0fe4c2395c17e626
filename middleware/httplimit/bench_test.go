package httplimit_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/hotlimit/hotlimit/internal/middlewaretest"
	"github.com/hotlimit/hotlimit/middleware/httplimit"
)

func BenchmarkMiddleware(b *testing.B) {
	by := func(key string) string { return strings.Replace(middlewaretest.OpenPerIP, `"ip"`, `"`+key+`"`, 1) }
	for _, bench := range []struct {
		name, rules string
		opts        []httplimit.Option
	}{
		{"no rule", `[]`, nil},
		{"no key", by(""), nil},
		{"ip", by("ip"), nil},
		{"ip without headers", by("ip"), []httplimit.Option{httplimit.WithoutHeaders()}},
		{"ip behind a proxy", by("ip"), []httplimit.Option{httplimit.WithTrustedProxies(netip.MustParsePrefix("192.0.2.0/24"))}},
		{"host", by("host"), nil},
		{"header", by("header:X-User"), nil},
		{"query", by("query:user"), nil},
		{"cookie", by("cookie:user"), nil},
		{"refused", `{"resource":"*","count":1,"intervalSec":3600,"key":"ip"}`, nil},
	} {
		b.Run(bench.name, func(b *testing.B) {
			handler, w := limited(middlewaretest.Registry(b, bench.rules), bench.opts...), middlewaretest.Discard{}
			r := httptest.NewRequest(http.MethodGet, middlewaretest.Create+"?page=2&user=ann", nil)
			r.Header = http.Header{"X-User": {"ann"}, "Cookie": {"theme=dark; user=ann"}, "X-Forwarded-For": {"203.0.113.7"}}
			b.ReportAllocs()
			for b.Loop() {
				clear(w)
				handler.ServeHTTP(w, r)
			}
		})
	}
}
