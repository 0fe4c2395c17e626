package registry

import "time"

const (
	sweepPeriod    = 2 * time.Second
	maxSweepPeriod = time.Minute // for rules whose keys live long
)

// sweep gives back the memory of idle keys, and asks to run again while any remain.
func (r *Registry) sweep() (again bool) {
	for _, rule := range r.policy.Load().split {
		m, now := rule.meter, r.now()
		table := m.table.Load()
		if table == nil {
			continue
		}
		period := int64(min(rule.quota.Base().Span()/4, maxSweepPeriod))
		if now-m.lastSweep < period {
			again = true
			continue
		}
		m.lastSweep = now
		again = !table.Sweep(rule.quota, now) || again
	}
	return again
}
