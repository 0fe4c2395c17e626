package main

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
)

// namedCallerRows time one caller on a resource whose other rules name other callers.
func namedCallerRows() []harness.Row {
	return oneAndAll(1, harness.AllAdmitted, func(load harness.Load) harness.Row {
		among := func(count int) peer {
			return func(t testing.TB) harness.Call {
				reg := guarding(t, numbered(rule(orders, ampleRate, `"limitApp":"app-%d"`), count))
				return func(int) bool { return reg.Allow(orders, registry.Origin("app-7")) }
			}
		}
		return harness.Row{
			Name:    "1,000 callers named on one resource",
			Figures: timed(flat(), harness.NoAllocs),
			Ours:    oursCalling(load, among(1000)),
			Peers:   []harness.Contender{calling("10 callers", load, among(10))},
		}
	})
}

// millionKeyRows have no target for time: a table that outgrows the caches is slower.
func millionKeyRows(s scale) (rows []harness.Row) {
	many := s.of(1_000_000)
	for _, algorithm := range bucketAndDefault() {
		rows = append(rows, oneAndAll(many, harness.AllAdmitted, func(load harness.Load) harness.Row {
			among := func(count int) func(testing.TB) harness.Run {
				return func(t testing.TB) harness.Run {
					reg, keys := keyed(t, `"count":1e6,"intervalSec":2592000`, algorithm.fields, roomFor(many)), numbered("user-%d", count)
					sized := load
					sized.Span = count
					return sized.Of(t, func(i int) bool { return reg.Allow(orders, user(keys[i])) })
				}
			}
			return harness.Row{
				Name:    harness.Thousands(many) + " keys, " + algorithm.name,
				Figures: timed(harness.NoAllocs),
				Ours:    ours(among(many)),
				Peers:   []harness.Contender{{Name: "1,000 keys", Setup: among(1000)}},
			}
		})...)
	}
	return rows
}

func waiterRows(s scale) []harness.Row {
	crowd := s.of(10_000)
	name := harness.Thousands(crowd) + " waiters"
	rows := oneAndAll(1, harness.AllAdmitted, func(load harness.Load) harness.Row {
		beside := func(waiters int) peer {
			return func(t testing.TB) harness.Call {
				reg := guarding(t, []string{rule(orders, perUser, ampleRate, `"grade":0,"overrides":{"crowd":1}`)})
				queue(t, reg, waiters)
				return func(int) bool { return acquire(reg, orders, user("bystander")) }
			}
		}
		return harness.Row{
			Name:    name + ", a call with another key",
			Figures: timed(flat(), harness.NoAllocs),
			Ours:    oursCalling(load, beside(crowd)),
			Peers:   []harness.Contender{calling("no waiters", load, beside(0))},
		}
	})
	return append(rows, harness.Row{
		Name:    name + ", handing on one of 10 slots",
		Figures: timed(),
		Ours:    ours(handingOn(crowd)),
		Peers:   []harness.Contender{{Name: "100 waiters", Setup: handingOn(100)}},
	}, harness.Row{
		Name:    name + ", until all have gone once the rule is lifted",
		Figures: timed(),
		Ours:    ours(lifting(crowd)),
	})
}

// queue takes the crowd's one slot, and has count callers wait for it until the row ends.
// gone waits for them all to return, and gives the first error.
func queue(t testing.TB, reg *registry.Registry, count int) (gone func() error) {
	_, err := reg.Acquire(t.Context(), orders, user("crowd"))
	harness.Check(t, err)
	var waiters errgroup.Group
	for range count {
		waiters.Go(func() error {
			_, err := reg.Wait(t.Context(), orders, user("crowd"))
			return err
		})
	}
	t.Cleanup(func() { _ = waiters.Wait() }) // those still waiting give up as the row ends
	testenv.Eventually(t, patience, fmt.Sprint(count, " waiters"), func() bool { return totals(reg).Waiters == count })
	return waiters.Wait
}

func handingOn(waiters int) func(testing.TB) harness.Run {
	return func(t testing.TB) harness.Run {
		reg := guarding(t, []string{rule(orders, `"count":10,"grade":0`)})
		return harness.Load{Callers: waiters, Span: 1, Want: harness.AllAdmitted}.Of(t, func(int) bool {
			permit, err := reg.Wait(context.Background(), orders)
			runtime.Gosched() // holds the slot while the others queue
			permit.Release()
			return err == nil
		})
	}
}

func lifting(waiters int) func(testing.TB) harness.Run {
	return func(t testing.TB) harness.Run {
		none := parse(t)
		return func(time.Duration) []harness.Sample {
			reg := newRegistry(t, []string{rule(orders, `"count":1,"grade":0`)})
			gone := queue(t, reg, waiters)
			began := time.Now()
			harness.Check(t, reg.Apply(none))
			harness.Check(t, gone())
			return harness.Readings(float64(time.Since(began)))
		}
	}
}
