package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/httprate"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/middleware/ginlimit"
	"github.com/hotlimit/hotlimit/middleware/httplimit"
)

// clientCount is how many different clients send the requests of a row.
const clientCount = 1024

// httpRows time a request through middleware, with no network.
func httpRows() []harness.Row {
	q := quota{ample, time.Minute}
	return oneAndAll(clientCount, harness.AllAdmitted, func(load harness.Load) harness.Row {
		return harness.Row{
			Name:    "HTTP middleware by IP, with headers",
			Figures: timed(harness.Times(2)),
			Ours: ours(func(t testing.TB) harness.Run {
				reg := guarding(t, []string{rule(orders, q.fields(), `"key":"ip"`)})
				return load.OfEach(t, serving(withQuotaHeaders(t, httplimit.Middleware(reg)(noContent())), requests(nil)))
			}),
			Peers: []harness.Contender{{Name: "httprate", Setup: func(t testing.TB) harness.Run {
				limit := httprate.LimitByIP(q.count, q.interval)
				return load.OfEach(t, serving(withQuotaHeaders(t, limit(noContent())), requests(nil)))
			}}},
		}
	})
}

// ginRows time a request through a gin engine, with the middleware and without.
func ginRows() []harness.Row {
	return oneAndAll(clientCount, harness.AllAdmitted, func(load harness.Load) harness.Row {
		return harness.Row{
			Name:    "gin middleware, with headers",
			Figures: timed(harness.Adds(400)),
			Ours: ours(func(t testing.TB) harness.Run {
				engine := ginEngine(ginlimit.Middleware(guarding(t, []string{rule(orders, ampleRate)})))
				return load.OfEach(t, serving(withQuotaHeaders(t, engine), requests(nil)))
			}),
			Peers: []harness.Contender{{Name: "gin alone", Setup: func(t testing.TB) harness.Run {
				return load.OfEach(t, serving(ginEngine(), requests(nil)))
			}}},
		}
	})
}

func noContent() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
}

func ginEngine(middleware ...gin.HandlerFunc) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.Use(middleware...)
	engine.GET(orders, func(c *gin.Context) { c.Status(http.StatusNoContent) })
	return engine
}

func clientIP(client int) string { return fmt.Sprintf("198.18.%d.%d", client/256, client%256) }

// requests returns a request from each client, changed by adjust if that is not nil.
func requests(adjust func(r *http.Request, client int)) []*http.Request {
	all := make([]*http.Request, clientCount)
	for client := range all {
		all[client] = httptest.NewRequest(http.MethodGet, orders, nil)
		all[client].RemoteAddr = clientIP(client) + ":40000"
		if adjust != nil {
			adjust(all[client], client)
		}
	}
	return all
}

// withQuotaHeaders returns handler, having seen it describe the quota.
func withQuotaHeaders(t testing.TB, handler http.Handler) http.Handler {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, orders, nil))
	if response.Header().Get("X-RateLimit-Remaining") == "" {
		t.Fatal("the response does not describe the quota")
	}
	return handler
}

// serving makes calls that each reuse one response, so that only the handler allocates.
func serving(handler http.Handler, requests []*http.Request) func() harness.Call {
	return func() harness.Call {
		w := &response{header: http.Header{}}
		return func(i int) bool {
			clear(w.header)
			w.status = 0
			handler.ServeHTTP(w, requests[i])
			return w.status == http.StatusNoContent
		}
	}
}

// A response keeps its status and headers, and drops its body.
type response struct {
	header http.Header
	status int
	_      [112]byte // keeps two callers' responses off one cache line
}

func (r *response) Header() http.Header            { return r.header }
func (r *response) WriteHeader(status int)         { r.status = status }
func (r *response) Write(body []byte) (int, error) { return len(body), nil }
