// Package prom exports a registry's counters and health to Prometheus.
// docs/monitoring.md lists the metrics, and gives alert rules.
package prom

import (
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotlimit/hotlimit/registry"
)

// NewCollector returns a collector that reads reg when it is scraped, and costs
// nothing in between. Its series depend on the rules and their documents,
// never on the keys or paths in traffic.
//
// To export two registries, register each through [prometheus.WrapRegistererWith].
func NewCollector(reg *registry.Registry) prometheus.Collector {
	c := &collector{reg: reg}
	c.rules = newRuleMetrics(&c.all)
	c.source = newSourceMetrics(&c.all)
	c.store = newStoreMetrics(&c.all)
	return c
}

type collector struct {
	reg    *registry.Registry
	all    families
	rules  ruleMetrics
	source sourceMetrics
	store  storeMetrics
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.all {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	status := c.reg.Status()
	c.rules.collect(out, status.Rules)
	if status.Source != nil {
		c.source.collect(out, status.Source)
	}
	if status.Store != nil {
		c.store.collect(out, status.Store)
	}
}

// A family is one metric name.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// families collects the description of each family that it makes.
type families []*prometheus.Desc

func (all *families) counter(name, help string, labels ...string) family {
	return all.add(prometheus.CounterValue, name+"_total", help, labels)
}

func (all *families) gauge(name, help string, labels ...string) family {
	return all.add(prometheus.GaugeValue, name, help, labels)
}

func (all *families) add(kind prometheus.ValueType, name, help string, labels []string) family {
	desc := prometheus.NewDesc("hotlimit_"+name, help, labels, nil)
	*all = append(*all, desc)
	return family{desc, kind}
}

// of returns one series. Its label values must be UTF-8.
func (f family) of(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

// text makes a label value of a name from a store, which may be any bytes. No two names give the same value.
func text(name string) string {
	if !utf8.ValidString(name) || name != "" && name[0] == '"' {
		return strconv.Quote(name)
	}
	return name
}

func oneIf(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
