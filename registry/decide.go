package registry

import (
	"context"
	"time"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/rules"
)

// A Decision is the answer to a [Call], with the state of the quota that
// mattered most: the one that refused, or else the one with the least left.
type Decision struct {
	Permit Permit
	Reason Reason      // zero if the call is admitted
	Rule   *rules.Rule // read-only; nil if no enforced rule applies

	Limit      int64         // the quota's size
	Window     time.Duration // the time in which Limit is earned; zero for a concurrency rule
	Remaining  int64
	Reset      time.Duration // until Remaining rises; zero if that is not known
	RetryAfter time.Duration // until a refused call can pass; zero if that is not known
}

// Admitted reports whether the call may go.
func (d *Decision) Admitted() bool { return d.Reason == 0 }

// Err returns nil if the call is admitted, or else a [*Refusal].
func (d *Decision) Err() error {
	if d.Admitted() {
		return nil
	}
	refusal := &Refusal{Rule: d.Rule, Reason: d.Reason}
	if d.RetryAfter > 0 {
		refusal.RetryAt = time.Now().Add(d.RetryAfter)
	}
	return refusal
}

// Decide is Acquire for middleware: it fetches only the keys that rules ask for,
// and says what remains. Release the decision's permit when the call ends.
func (r *Registry) Decide(ctx context.Context, call Call) (decision Decision) {
	if call.Cost < 0 {
		return Decision{Reason: InvalidCost}
	}
	p, cost := r.policy.Load(), min(max(1, int64(call.Cost)), maxCost)
	if call.RawPath == "" {
		route, unlimited := p.shortcut(call.Method, call.Resource)
		if unlimited || route != nil && r.decideSolo(p, route, &call, cost, &decision) {
			return decision
		}
	}
	a := r.attempt(acquire, cost)
	a.call, a.reports = call, true
	a.run(ctx)
	decision = a.report
	decision.Permit, decision.Reason = a.permit, a.reason
	a.recycle()
	return decision
}

// reportTightest reports the enforced quota with the least left, and a rate before a concurrency.
func (a *attempt) reportTightest(now int64) {
	var next Decision
	for i := range a.claims {
		c, best := &a.claims[i], &a.report
		switch {
		case !c.enforced():
		case best.Rule == nil:
			a.describe(best, c, now)
		case c.rule.Grade >= best.Rule.Grade:
			if a.describe(&next, c, now); c.rule.Grade > best.Rule.Grade || next.Remaining < best.Remaining {
				*best = next
			}
		}
	}
}

func (a *attempt) describe(d *Decision, c *claim, now int64) {
	if c.rule.Grade == rules.Concurrency {
		c.cell.Follow(c.limit) // a gate's concurrency rules share one cell
	}
	if c.shared == 0 || c.cell != nil && a.shared[c.shared-1].Size == 0 {
		d.describe(c.rule, c.limit, c.cell, now)
		return
	}
	answer := &a.shared[c.shared-1]
	d.Rule, d.Limit, d.Window, d.Remaining, d.Reset = c.rule.Rule, answer.Size, c.limit.Window(), answer.Remaining, answer.Grows
}

func (d *Decision) describe(by *rule, limit *engine.Limit, cell *engine.Cell, now int64) {
	d.Rule, d.Limit, d.Window = by.Rule, limit.Size(), limit.Window()
	d.Remaining, d.Reset = remainingIn(cell, now)
}

// remainingIn returns a [Decision]'s Remaining and Reset.
func remainingIn(cell *engine.Cell, now int64) (remaining int64, reset time.Duration) {
	remaining, grows := cell.Remaining(now)
	if grows < engine.OnRelease {
		reset = time.Duration(grows - now)
	}
	return remaining, reset
}
