package registry

import "context"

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
	switch route, unlimited := p.shortcut("", resource); {
	case unlimited:
		return true
	case route == nil:
	case route.solo != nil:
		if route.refuseUntil.Load() != 0 && r.stillRefuses(route) {
			return false
		}
		if cost == 1 && route.lease.take() {
			return true
		}
		quick, _, _ = r.takeSolo(p, route, allow, cost)
	case route.soloKeyed != nil:
		quick = r.takeSoloKeyed(p, route.soloKeyed, allow, cost, keyOf(attrs, route.soloKeyed.Key), nil)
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
	switch route, unlimited := p.shortcut("", resource); {
	case unlimited:
		return Permit{}, nil
	case route == nil:
	case route.soloKeyed != nil:
		if permit, ok := r.acquireSoloKeyed(p, route, cost, keyOf(attrs, route.soloKeyed.Key), nil); ok {
			return permit, nil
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
