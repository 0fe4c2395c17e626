package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/middleware/httplimit"
)

// wrkRows load a real server on loopback, with the middleware and without.
func wrkRows() []harness.Row {
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok\n") // wrk hangs up when its time is over.
	})
	limit := func(t testing.TB, opts ...httplimit.Option) func(http.Handler) http.Handler {
		return httplimit.Middleware(guarding(t, []string{rule(orders, ampleRate)}), opts...)
	}
	limited := func(opts ...httplimit.Option) func(testing.TB) harness.Run {
		return func(t testing.TB) harness.Run { return underWrk(t, limit(t, opts...)(hello)) }
	}
	return []harness.Row{{
		Name:    "A real HTTP server under wrk, with headers",
		Needs:   "wrk",
		Figures: []harness.Figure{{Unit: harness.PerSecond, Target: harness.Target{harness.Times(0.95), harness.Over(10_000)}}},
		Ours:    ours(limited()),
		Peers:   []harness.Contender{{Name: "no limiter", Setup: func(t testing.TB) harness.Run { return underWrk(t, hello) }}},
		Asides: []harness.Contender{
			{Name: "hotlimit without headers", Setup: limited(httplimit.WithoutHeaders())},
			{Name: "the headers with no limiter", Setup: func(t testing.TB) harness.Run {
				return underWrk(t, withSameHeaders(limit(t), hello))
			}},
		},
	}}
}

// withSameHeaders sends the headers that limit gave one response with every
// response of next. No limiter that sends them can cost less.
func withSameHeaders(limit func(http.Handler) http.Handler, next http.Handler) http.Handler {
	sample := httptest.NewRecorder()
	limit(noContent()).ServeHTTP(sample, httptest.NewRequest(http.MethodGet, orders, nil))
	names := slices.Collect(maps.Keys(sample.Header()))
	values := make([][]string, len(names))
	for i, name := range names {
		values[i] = sample.Header()[name]
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for i, name := range names {
			w.Header()[name] = values[i]
		}
		next.ServeHTTP(w, r)
	})
}

// underWrk runs for five times the usual length, in whole seconds as wrk requires.
func underWrk(t testing.TB, handler http.Handler) harness.Run {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	ratePattern := regexp.MustCompile(`Requests/sec:\s*([\d.]+)`)
	return func(d time.Duration) []harness.Sample {
		length := fmt.Sprintf("-d%.0fs", math.Ceil((5 * d).Seconds()))
		report, err := exec.CommandContext(t.Context(), "wrk", "-t1", "-c64", length, server.URL+orders).CombinedOutput()
		found := ratePattern.FindSubmatch(report)
		if err != nil || found == nil || bytes.Contains(report, []byte("Non-2xx")) || bytes.Contains(report, []byte("Socket errors")) {
			t.Fatalf("not every request succeeded (error: %v):\n%s", err, report)
		}
		rate, err := strconv.ParseFloat(string(found[1]), 64)
		harness.Check(t, err)
		return harness.Readings(rate)
	}
}
