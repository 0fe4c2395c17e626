package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// stallRows find the longest single call on a full key table. The machine pauses
// any thread now and then, so the same loop around an empty call stands beside it.
func stallRows(s scale) []harness.Row {
	size := s.of(250_000)
	row := func(name string, setup func(testing.TB) harness.Run) harness.Row {
		return harness.Row{
			Name:    "Longest call " + name,
			Figures: timed(harness.Under(float64(time.Millisecond))),
			Ours:    ours(setup),
			Asides: []harness.Contender{{Name: "an empty call", Setup: func(t testing.TB) harness.Run {
				return longestCall(t, func(int) bool { return true })
			}}},
		}
	}
	return []harness.Row{
		row("with keys past a maxKeys of "+harness.Thousands(size), func(t testing.TB) harness.Run {
			reg, _ := fullTable(t, size)
			strangers := numbered("stranger-%d", 4*size)
			return longestCall(t, func(i int) bool { return reg.Allow(orders, user(strangers[i%len(strangers)])) })
		}),
		row("during edits of a full table of "+harness.Thousands(size), func(t testing.TB) harness.Run {
			reg, keys := fullTable(t, size)
			edit := applyingInTurn(reg,
				parse(t, tableRule(size, `"count":2e6`)),
				parse(t, tableRule(size, `"count":2e6,"algorithm":"token-bucket"`)),
				parse(t, tableRule(size, `"count":1e6`)))
			return harness.During(t, 20*time.Millisecond, edit,
				longestCall(t, func(i int) bool { return reg.Allow(orders, user(keys[i%len(keys)])) }))
		}),
	}
}

// tableRule has so long an interval that no key recovers and leaves the table.
func tableRule(size int, fields string) string {
	return rule(orders, perUser, fields, fmt.Sprintf(`"intervalSec":2592000,"maxKeys":%d`, size))
}

// fullTable returns a registry whose table is full, and stays so, with the keys that filled it.
func fullTable(t testing.TB, size int) (*registry.Registry, []string) {
	reg := newRegistry(t, []string{tableRule(size, `"count":1e6`)})
	keys := numbered("user-%d", size+size/10)
	for _, key := range keys {
		reg.Allow(orders, user(key))
	}
	t.Cleanup(func() {
		if sum := totals(reg); sum.Overflowed == 0 || sum.Keys < int64(size*9/10) {
			t.Fatalf("the table is not full: %d keys, %d calls past it", sum.Keys, sum.Overflowed)
		}
	})
	return reg, keys
}

// applyingInTurn returns a chore that applies the next of sets.
func applyingInTurn(reg *registry.Registry, sets ...*rules.Set) func() error {
	turn := -1
	return func() error {
		turn++
		return reg.Apply(sets[turn%len(sets)])
	}
}

// longestCall numbers its calls from zero without end, and wants each admitted.
func longestCall(t testing.TB, call harness.Call) harness.Run {
	next := 0
	return func(d time.Duration) []harness.Sample {
		var longest, previous time.Duration
		for began := time.Now(); previous < d; next++ {
			if !call(next) {
				t.Fatal("a call within the limit was refused")
			}
			now := time.Since(began)
			longest, previous = max(longest, now-previous), now
		}
		return harness.Readings(float64(longest))
	}
}
