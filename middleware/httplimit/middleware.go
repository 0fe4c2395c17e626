// Package httplimit enforces a registry's rules on net/http: [Middleware] on the
// requests that a service receives, and [Transport] on those that it sends.
//
// A rule's key is read from the request with no code: "ip", "host",
// "header:NAME", "query:NAME" or "cookie:NAME". The origin, for rules with a
// limitApp, is the X-Caller header.
package httplimit

import (
	"net/http"

	"github.com/hotlimit/hotlimit/internal/httpguard"
	"github.com/hotlimit/hotlimit/registry"
)

// Middleware limits requests by their method and path. A refused request gets
// 429 and Retry-After; an admitted one holds its slot until the handler returns
// or panics. Both get headers that describe the quota.
//
// Rules on "*" and "/**" leave out /healthz, /livez, /readyz and /health.
func Middleware(reg *registry.Registry, opts ...Option) func(http.Handler) http.Handler {
	server := httpguard.NewServer(reg, configure(opts), func(r *http.Request) *http.Request { return r })
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if permit, ok := server.Admit(w, r, r); ok {
				defer permit.Release()
				next.ServeHTTP(w, r)
			}
		})
	}
}

// A refusalWriter is a response whose status is 429 unless another is given.
type refusalWriter struct {
	http.ResponseWriter
	started bool
}

func (w *refusalWriter) WriteHeader(status int) {
	w.started = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *refusalWriter) Write(body []byte) (int, error) {
	w.start()
	return w.ResponseWriter.Write(body)
}

func (w *refusalWriter) start() {
	if !w.started {
		w.WriteHeader(http.StatusTooManyRequests)
	}
}
