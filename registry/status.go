package registry

import (
	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/rules"
)

// Status is a registry's state at one moment. It holds no key value from traffic.
type Status struct {
	Rules  []RuleStatus        // in the order of their documents
	Source *SourceStatus       // nil for a registry with no source
	Store  *engine.StoreStatus // nil for a registry with no store
	Recent []Event             // the latest changes
}

// RuleStatus is one rule in force and its counters, which survive edits of the rule.
type RuleStatus struct {
	Rule *rules.Rule // read-only

	Admitted      uint64
	Refused       uint64 // a call that several rules refuse counts for the one that names the refusal
	ShadowRefused uint64 // calls that a shadow rule would have refused
	InFlight      int64  // slots held on the rule's resource, or under a rule that has one count of its own
	Waiters       int
	Keys          int64  // keys, callers or names that have their own quota now
	Overflowed    uint64 // calls whose key shared a quota because the table was full

	LocalOnly bool // a cluster rule that each instance enforces on its own, for want of a store
}

// Status reports the rules in force, their counters, and the health of the
// source and the store. It locks one resource at a time, briefly.
func (r *Registry) Status() Status {
	p := r.policy.Load()
	status := Status{Rules: make([]RuleStatus, len(p.rules)), Recent: r.journal.recent()}
	for i := range p.rules {
		status.Rules[i] = r.statusOf(&p.rules[i])
	}
	if r.feed != nil {
		status.Source = r.feed.status()
	}
	if r.store != nil {
		status.Store = new(r.store.Status())
	}
	return status
}

func (r *Registry) statusOf(rl *rule) RuleStatus {
	m := rl.meter
	s := RuleStatus{Rule: rl.Rule, Refused: m.refused.Load(), LocalOnly: rl.Cluster.Enabled && rl.shared == nil}
	m.gate.mu.Lock()
	r.endLease(m.gate)
	m.gate.flushTally()
	s.Admitted, s.ShadowRefused, s.Waiters, s.InFlight = m.admitted, m.shadowRefused, m.waiters, m.gate.flight.Held()
	if m.cell != nil && rl.Grade == rules.Concurrency {
		s.InFlight = m.cell.Held()
	}
	m.gate.mu.Unlock()
	if table := m.table.Load(); table != nil {
		stats := table.Stats()
		s.Keys, s.Overflowed = stats.Keys, stats.Overflowed
		s.Admitted += stats.Admitted
		s.Refused += stats.Refused
	}
	return s
}
