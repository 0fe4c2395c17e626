package ginlimit_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/hotlimit/hotlimit/internal/middlewaretest"
	"github.com/hotlimit/hotlimit/middleware/ginlimit"
	"github.com/hotlimit/hotlimit/registry"
)

func TestMain(m *testing.M) {
	gin.SetMode(gin.TestMode)
	os.Exit(m.Run())
}

func TestSuite(t *testing.T) {
	header := func(name string) func(*gin.Context) string {
		return func(c *gin.Context) string { return c.GetHeader(name) }
	}
	middlewaretest.RunHTTP(t, func(reg *registry.Registry, s middlewaretest.Settings, handle func(context.Context)) http.Handler {
		opts := []ginlimit.Option{ginlimit.WithTrustedProxies(s.Proxies...)}
		add := func(wanted bool, opt ginlimit.Option) {
			if wanted {
				opts = append(opts, opt)
			}
		}
		for name, source := range s.KeyHeaders {
			add(true, ginlimit.WithKey(name, header(source)))
		}
		add(s.SkipHeader != "", ginlimit.WithSkip(func(c *gin.Context) bool { return c.GetHeader(s.SkipHeader) != "" }))
		add(s.ResourceHeader != "", ginlimit.WithResource(header(s.ResourceHeader)))
		add(s.OriginHeader != "", ginlimit.WithOrigin(header(s.OriginHeader)))
		add(s.TrustUnix, ginlimit.WithTrustedUnixSocket())
		add(s.ForwardedHeader != "", ginlimit.WithForwardedHeader(s.ForwardedHeader))
		add(s.NoHeaders, ginlimit.WithoutHeaders())
		add(s.OwnBody, ginlimit.WithRefusal(func(c *gin.Context, refusal *registry.Refusal) { fmt.Fprint(c.Writer, refusal.Rule.ID) }))

		router := gin.New()
		router.Use(ginlimit.Middleware(reg, opts...))
		router.NoRoute(func(c *gin.Context) { // every path, however it is spelt
			handle(c.Request.Context())
			c.Status(http.StatusOK)
		})
		return router
	})
}

func BenchmarkMiddleware(b *testing.B) {
	for _, name := range []string{"bare", "limited"} {
		b.Run(name, func(b *testing.B) {
			router := gin.New()
			if name == "limited" {
				router.Use(ginlimit.Middleware(middlewaretest.Registry(b, middlewaretest.OpenPerIP)))
			}
			router.GET(middlewaretest.Create, func(*gin.Context) {})
			w, r := middlewaretest.Discard{}, httptest.NewRequest(http.MethodGet, middlewaretest.Create, nil)
			b.ReportAllocs()
			for b.Loop() {
				clear(w)
				router.ServeHTTP(w, r)
			}
		})
	}
}
