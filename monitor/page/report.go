package page

import (
	"time"

	"github.com/hotlimit/hotlimit/internal/statusjson"
	"github.com/hotlimit/hotlimit/monitor/internal/rulelabel"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

func (h *handler) report(q query) statusjson.Report {
	status, now := h.reg.Status(), time.Now()
	c := h.catalogs.of(status.Rules)
	chosen, matched := q.choose(c, status.Rules)
	report := statusjson.Report{
		Format: statusjson.Format, Time: now, Fingerprint: c.fingerprint,
		Source: sourceOf(status.Source, q.documents), Store: status.Store, Recent: eventsOf(status.Recent),
		RuleCount: len(status.Rules), Matched: matched, Rules: make([]statusjson.Rule, len(chosen)),
	}
	for n, i := range chosen {
		report.Rules[n] = ruleOf(&status.Rules[i], c.labels[i])
	}
	return report
}

func ruleOf(s *registry.RuleStatus, labels rulelabel.Labels) statusjson.Rule {
	grade := "rate"
	if s.Rule.Grade == rules.Concurrency {
		grade = "concurrency"
	}
	return statusjson.Rule{
		Resource: labels.Resource, ID: labels.ID, Rule: labels.Rule, Words: words(s.Rule),
		Grade: grade, Limit: s.Rule.Count, IntervalSec: s.Rule.Interval.Seconds(),
		LimitScope: limitScope(s.Rule, s.Rule.Cluster.Enabled && !s.LocalOnly),
		Shadow:     s.Rule.Shadow, LocalOnly: s.LocalOnly,
		Admitted: s.Admitted, Refused: s.Refused, ShadowRefused: s.ShadowRefused,
		InFlight: s.InFlight, Waiters: s.Waiters, Keys: s.Keys, Overflowed: s.Overflowed,
	}
}
