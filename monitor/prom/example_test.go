package prom_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hotlimit/hotlimit/monitor/prom"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

func ExampleNewCollector() {
	set, err := rules.Parse([]byte(`{"resource": "/api/order", "count": 2, "intervalSec": 60}`))
	if err != nil {
		panic(err)
	}
	reg := registry.New()
	defer reg.Close()
	if err := reg.Apply(set); err != nil {
		panic(err)
	}

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(prom.NewCollector(reg))
	handler := promhttp.HandlerFor(metrics, promhttp.HandlerOpts{})

	for range 5 {
		reg.Allow("/api/order")
	}
	scrape := httptest.NewRecorder()
	handler.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "hotlimit_rule_refused") {
			fmt.Print(line)
		}
	}
	// Output: hotlimit_rule_refused_total{id="",resource="/api/order",rule="rate"} 3
}
