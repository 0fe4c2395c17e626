package prom

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/hotlimit/hotlimit/monitor/internal/rulelabel"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

type ruleMetrics struct {
	count                                               family
	admitted, refused, shadowRefused, overflowed        family
	limit, interval, inFlight, waiters, keys, localOnly family
}

func newRuleMetrics(all *families) ruleMetrics {
	labels := []string{"resource", "id", "rule"}
	return ruleMetrics{
		count:         all.gauge("rules", "Rules in force."),
		admitted:      all.counter("rule_admitted", "Calls admitted under the rule.", labels...),
		refused:       all.counter("rule_refused", "Calls that the rule refused.", labels...),
		shadowRefused: all.counter("rule_shadow_refused", "Calls that a shadow rule would have refused.", labels...),
		overflowed:    all.counter("rule_overflowed", "Calls whose key shared a quota because the key table was full.", labels...),
		limit:         all.gauge("rule_limit", "The rule's count: calls per interval, or calls in flight.", labels...),
		interval:      all.gauge("rule_interval_seconds", "The interval of a rate rule.", labels...),
		inFlight:      all.gauge("rule_in_flight", "Calls that hold a slot now.", labels...),
		waiters:       all.gauge("rule_waiters", "Calls queued for the rule now.", labels...),
		keys:          all.gauge("rule_keys", "Keys, callers or names that have their own quota now.", labels...),
		localOnly:     all.gauge("rule_local_only", "1 if a cluster rule is enforced by each instance on its own, because no Redis is configured.", labels...),
	}
}

// collect leaves out the series that a rule of its kind can never move.
func (m *ruleMetrics) collect(out chan<- prometheus.Metric, statuses []registry.RuleStatus) {
	out <- m.count.of(float64(len(statuses)))
	for i, l := range rulelabel.Of(rulelabel.Rules(statuses)) {
		s, labels := &statuses[i], slices.Clip(prometheus.MakeLabelPairs(m.limit.desc, []string{l.Resource, l.ID, l.Rule}))
		out <- &ruleSeries{m.admitted, float64(s.Admitted), labels}
		out <- &ruleSeries{m.refused, float64(s.Refused), labels}
		out <- &ruleSeries{m.limit, s.Rule.Count, labels}
		out <- &ruleSeries{m.inFlight, float64(s.InFlight), labels}
		out <- &ruleSeries{m.waiters, float64(s.Waiters), labels}
		if s.Rule.Grade == rules.Rate {
			out <- &ruleSeries{m.interval, s.Rule.Interval.Seconds(), labels}
		}
		if s.Rule.Shadow {
			out <- &ruleSeries{m.shadowRefused, float64(s.ShadowRefused), labels}
		}
		if rulelabel.Split(s.Rule) {
			out <- &ruleSeries{m.keys, float64(s.Keys), labels}
			out <- &ruleSeries{m.overflowed, float64(s.Overflowed), labels}
		}
		if s.Rule.Cluster.Enabled {
			out <- &ruleSeries{m.localOnly, oneIf(s.LocalOnly), labels}
		}
	}
}

// A ruleSeries shares its labels with the rule's other series. Building them
// for each one would be most of the cost of a large scrape.
type ruleSeries struct {
	family
	value  float64
	labels []*dto.LabelPair
}

func (s *ruleSeries) Desc() *prometheus.Desc { return s.desc }

func (s *ruleSeries) Write(out *dto.Metric) error {
	out.Label = s.labels
	if s.kind == prometheus.CounterValue {
		out.Counter = &dto.Counter{Value: &s.value}
	} else {
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}
