package registry

import (
	"context"
	"time"

	"github.com/hotlimit/hotlimit/rules"
)

// verb is how long a call is willing to queue, and whether it takes a slot.
type verb uint8

const (
	allow verb = iota
	acquire
	wait
)

// Allow reports whether a call may go now, and charges it if so. It never
// queues and holds no slot; a concurrency rule that is full refuses it.
func (r *Registry) Allow(resource string, attrs ...Attr) bool {
	p, cost := r.policy.Load(), costOf(attrs)
	if cost < 1 {
		return false
	}
	var quick outcome
	switch route := p.exact[resource]; {
	case route == nil:
		if p.ignores(resource) {
			return true
		}
	case route.solo != nil:
		if due := r.standingRefusal(route); due != 0 {
			route.solo.meter.refused.Add(1)
			return false
		}
		if cost == 1 && route.lease.take() {
			return true
		}
		quick, _, _ = r.takeSolo(p, route, allow, cost)
	case route.soloKeyed != nil:
		quick = r.takeSoloKeyed(p, route.soloKeyed, cost, attrs)
	}
	if quick != undecided {
		return quick == admitted
	}
	a := r.attemptWith(allow, resource, cost, attrs)
	a.run(context.Background())
	ok := a.outcome == admitted
	a.recycle()
	return ok
}

// Acquire admits a call and counts it as in flight until the permit is released.
// It queues only where a rule paces calls, for as long as that rule allows. The
// error is a [*Refusal], or ctx's if ctx had already ended.
func (r *Registry) Acquire(ctx context.Context, resource string, attrs ...Attr) (Permit, error) {
	return r.admit(ctx, acquire, resource, attrs)
}

// Wait is like Acquire, but queues on any rule, in order of arrival, until ctx
// ends. It fails at once if ctx's deadline cannot be met, the cost can never fit,
// or the queue is full.
func (r *Registry) Wait(ctx context.Context, resource string, attrs ...Attr) (Permit, error) {
	return r.admit(ctx, wait, resource, attrs)
}

// Do runs fn between Acquire and Release, and returns the error of either. A
// panic in fn frees the slot.
func (r *Registry) Do(ctx context.Context, resource string, fn func(context.Context) error, attrs ...Attr) error {
	permit, err := r.Acquire(ctx, resource, attrs...)
	if err != nil {
		return err
	}
	defer permit.Release()
	return fn(ctx)
}

func (r *Registry) admit(ctx context.Context, v verb, resource string, attrs []Attr) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	p, cost := r.policy.Load(), costOf(attrs)
	if cost < 1 {
		return Permit{}, &Refusal{Reason: InvalidCost}
	}
	switch route := p.exact[resource]; {
	case route == nil:
		if p.ignores(resource) {
			return Permit{}, nil
		}
	case route.solo != nil:
		switch quick, permit, due := r.takeSolo(p, route, v, cost); quick {
		case admitted:
			return permit, nil
		case refused:
			return Permit{}, r.refusal(route.solo, reasonFor(due, route.solo.quota.Base()), due)
		}
	}
	a := r.attemptWith(v, resource, cost, attrs)
	a.run(ctx)
	permit, err := a.permit, a.err(ctx)
	a.recycle()
	return permit, err
}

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
func (r *Registry) Decide(ctx context.Context, call Call) Decision {
	if call.Cost < 0 {
		return Decision{Reason: InvalidCost}
	}
	a := r.attempt(acquire, min(max(1, int64(call.Cost)), maxCost))
	a.call, a.reports = call, true
	a.run(ctx)
	decision := a.report
	decision.Permit, decision.Reason = a.permit, a.reason
	a.recycle()
	return decision
}
