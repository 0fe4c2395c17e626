package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotlimit/hotlimit/engine"
)

type storeMetrics struct{ fallback, fallbackCalls, instances family }

func newStoreMetrics(all *families) storeMetrics {
	return storeMetrics{
		fallback:      all.gauge("store_fallback", "1 while Redis is away and cluster rules are judged locally."),
		fallbackCalls: all.counter("store_fallback_calls", "Calls judged locally because Redis was away."),
		instances:     all.gauge("store_instances", "Instances last seen in Redis; 0 if it has never answered."),
	}
}

func (m *storeMetrics) collect(out chan<- prometheus.Metric, s *engine.StoreStatus) {
	out <- m.fallback.of(oneIf(s.Fallback))
	out <- m.fallbackCalls.of(float64(s.FallbackCalls))
	out <- m.instances.of(float64(s.Instances))
}
