// Package registry enforces rate limits that can be edited while traffic runs.
//
// [Open] follows the rules in a store, and [New] takes them from
// [Registry.Apply]. [Registry.Allow] asks whether a call may go now;
// [Registry.Acquire], [Registry.Wait] and [Registry.Do] also count the call
// while it is in flight. A name that no rule matches is always admitted.
package registry

import (
	"errors"
	"hash/maphash"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/rules"
)

// A Registry judges calls by the rules in force. It is safe for concurrent use.
type Registry struct {
	policy atomic.Pointer[policy]
	epoch  time.Time
	seed   maphash.Seed
	closed atomic.Bool
	ticks  engine.Ticks // begun and ended under leases.mu

	logger  *slog.Logger
	store   engine.Store
	feed    *feed
	journal *journal

	attempts sync.Pool
	sweeper  chore
	leases   leases

	editing   sync.Mutex // held through a swap
	lastGate  uint64     // guarded by editing
	closeOnce sync.Once

	_        [64]byte // keeps a counter that waiters write away from what every call reads
	arrivals atomic.Uint64
}

// New returns a registry with no rules and no source.
func New(opts ...Option) *Registry {
	var mainModule string
	if info, ok := debug.ReadBuildInfo(); ok {
		mainModule = info.Main.Path
	}
	return newRegistry(collectOptions(opts), mainModule)
}

// newRegistry makes a registry whose shared limits belong to scope.
func newRegistry(opts options, scope string) *Registry {
	r := &Registry{
		epoch:   time.Now(),
		seed:    maphash.MakeSeed(),
		logger:  opts.logger,
		store:   opts.store,
		journal: newJournal(opts),
	}
	r.policy.Store(new(policy))
	r.sweeper = chore{delay: sweepPeriod, work: r.sweep}
	r.leases.recall = chore{delay: leaseLife, work: r.recallLeases}
	if r.store != nil {
		r.store.Start(scope, r.logger)
	}
	return r
}

// now returns the registry's time: monotonic nanoseconds since it was made.
func (r *Registry) now() int64 { return int64(time.Since(r.epoch)) }

// Apply puts set in force in place of all earlier rules. Usage, calls in flight
// and waiters carry over. It fails on a registry that follows a source.
func (r *Registry) Apply(set *rules.Set) error {
	switch {
	case set == nil:
		return errors.New("hotlimit: Apply needs a rule set; to lift every rule, apply the document []")
	case r.feed != nil:
		return errors.New("hotlimit: this registry takes its rules from a source; edit them there")
	case r.closed.Load():
		return errors.New("hotlimit: the registry is closed")
	}
	r.journal.applied(rules.Diff(r.swap(set), set))
	return nil
}

// swap puts set in force and returns the set that it replaced.
func (r *Registry) swap(set *rules.Set) (previous *rules.Set) {
	r.editing.Lock()
	defer r.editing.Unlock()
	old := r.policy.Load()
	next := r.compile(old, set)
	r.announceShared(old, next)
	r.policy.Store(next)
	r.endTick() // so that no call is charged to an old limit at a time after the edit
	r.rouse(old)
	for _, rule := range next.edited {
		rule.meter.gate.mu.Lock()
		rule.meter.cell.Follow(rule.quota.Base())
		rule.meter.gate.mu.Unlock()
	}
	return old.set
}

// rouse ends p's leases, and has its waiters look at the registry again.
func (r *Registry) rouse(p *policy) {
	for _, route := range p.routes {
		g := route.gate
		g.mu.Lock()
		r.recall(g)
		g.flushTally() // so that the gate does not keep a removed rule's state
		for _, q := range g.queues {
			q.head.signal()
		}
		g.mu.Unlock()
	}
}

// Close stops following the source, refuses the callers who are waiting, and
// leaves nothing running. Later calls are judged by the last rules, and never queue.
func (r *Registry) Close() error {
	var err error
	r.closeOnce.Do(func() {
		if r.feed != nil {
			r.feed.close()
		}
		r.closed.Store(true)
		r.sweeper.stop()
		r.leases.recall.stop()
		r.endTick()
		r.rouse(r.policy.Load())
		r.journal.close()
		if r.store != nil {
			err = r.store.Close()
		}
	})
	return err
}
