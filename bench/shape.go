package main

import (
	"fmt"
	"testing"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
)

// A shape is one kind of call, and the rule that it meets.
type shape struct {
	name  string
	rule  string
	calls caller
	// allocates excuses the shape from the target of no allocation.
	allocates bool
}

// A caller prepares admitted calls, numbered below clientCount, for each goroutine of a load.
type caller func(testing.TB, *registry.Registry) func() harness.Call

// direct is a caller that needs no state of its own.
func direct(call func(reg *registry.Registry, i int) bool) caller {
	return func(_ testing.TB, reg *registry.Registry) func() harness.Call {
		return shared(func(i int) bool { return call(reg, i) })
	}
}

func shared(call harness.Call) func() harness.Call { return func() harness.Call { return call } }

// flat is the target for a cost that must not grow. Its margin is for noise and for caches.
func flat() harness.Condition { return harness.AtMostTimes(1.5) }

// shapeRows time each shape among 1, 100 and 100,000 rules, of which one applies.
// The yardstick is 100: a document of one rule has no templates for a path to be tried against.
func shapeRows(s scale, group string, shapes []shape) (rows []harness.Row) {
	most := s.of(100_000)
	for _, sh := range shapes {
		target := harness.Target{flat()}
		if !sh.allocates {
			target = append(target, harness.NoAllocs)
		}
		rows = append(rows, oneAndAll(clientCount, harness.AllAdmitted, func(load harness.Load) harness.Row {
			among := func(total int) func(testing.TB) harness.Run {
				return func(t testing.TB) harness.Run {
					return load.OfEach(t, sh.calls(t, guarding(t, append(bystanders(total-1), sh.rule))))
				}
			}
			return harness.Row{
				Name:    fmt.Sprintf("%s, %s, among %s rules", group, sh.name, harness.Thousands(most)),
				Figures: timed(target...),
				Ours:    ours(among(most)),
				Peers:   []harness.Contender{{Name: "among 100", Setup: among(resourceCount)}},
				Asides:  []harness.Contender{{Name: "alone", Setup: among(1)}},
			}
		})...)
	}
	return rows
}

// bystanders writes rules of every pattern kind but regex. They refuse every call, and none applies.
func bystanders(n int) []string {
	kinds := []string{"/api/other-%d", "job-%d", "POST:/api/form-%d", "/api/item-%d/{id}", "/api/tree-%d/**"}
	written := make([]string, n)
	for i := range written {
		written[i] = rule(fmt.Sprintf(kinds[i%len(kinds)], i), `"count":0`)
	}
	return written
}
