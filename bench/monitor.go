package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/monitor/page"
	"github.com/hotlimit/hotlimit/monitor/prom"
	"github.com/hotlimit/hotlimit/registry"
)

// monitorRows read the counters far more often than Prometheus or the page does,
// so that every run of the default length meets a whole reading.
func monitorRows() []harness.Row {
	const period = 200 * time.Millisecond
	scrape := func(t testing.TB, reg *registry.Registry) func() error {
		metrics := prometheus.NewRegistry()
		harness.Check(t, metrics.Register(prom.NewCollector(reg)))
		return fetching(promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}), "/metrics")
	}
	poll := func(_ testing.TB, reg *registry.Registry) func() error {
		return fetching(page.Handler(reg), "/?format=json")
	}
	return slices.Concat(
		disturbedRows("Allow under 5 scrapes a second", period, scrape, harness.AtMostTimes(1.05)),
		disturbedRows("Allow under 5 polls of the page a second", period, poll, harness.AtMostTimes(1.05)),
	)
}

func fetching(handler http.Handler, target string) func() error {
	return func() error {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
		if body := response.Body.String(); response.Code != http.StatusOK || !strings.Contains(body, "/api/resource-") {
			return fmt.Errorf("%s shows no rule: %d %.200s", target, response.Code, body)
		}
		return nil
	}
}
