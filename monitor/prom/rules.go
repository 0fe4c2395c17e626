package prom

import (
	"github.com/prometheus/client_golang/prometheus"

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
		s, labels := &statuses[i], []string{l.Resource, l.ID, l.Rule}
		out <- m.admitted.of(float64(s.Admitted), labels...)
		out <- m.refused.of(float64(s.Refused), labels...)
		out <- m.limit.of(s.Rule.Count, labels...)
		out <- m.inFlight.of(float64(s.InFlight), labels...)
		out <- m.waiters.of(float64(s.Waiters), labels...)
		if s.Rule.Grade == rules.Rate {
			out <- m.interval.of(s.Rule.Interval.Seconds(), labels...)
		}
		if s.Rule.Shadow {
			out <- m.shadowRefused.of(float64(s.ShadowRefused), labels...)
		}
		if rulelabel.Split(s.Rule) {
			out <- m.keys.of(float64(s.Keys), labels...)
			out <- m.overflowed.of(float64(s.Overflowed), labels...)
		}
		if s.Rule.Cluster.Enabled {
			out <- m.localOnly.of(oneIf(s.LocalOnly), labels...)
		}
	}
}
