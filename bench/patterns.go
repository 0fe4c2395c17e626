package main

import (
	"fmt"
	"testing"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
)

func patternShapes() []shape {
	allowing := func(names ...string) caller {
		return direct(func(reg *registry.Registry, i int) bool { return reg.Allow(names[i%len(names)]) })
	}
	users := allowing(numbered("/users/%d", clientCount)...)
	return []shape{
		{name: "a name", rule: rule("createOrder", ampleRate), calls: allowing("createOrder")},
		{name: "a path", rule: rule(orders, ampleRate), calls: allowing(orders)},
		{name: "a path to be cleaned", rule: rule(orders, ampleRate), calls: allowing("/api//order/"), allocates: true},
		{name: "a method", rule: rule("GET "+orders, ampleRate), calls: allowing("GET:" + orders)},
		{name: "a template", rule: rule("/users/{id}", ampleRate), calls: users},
		{name: "a subtree", rule: rule("/users/**", ampleRate), calls: users},
		{name: "every call", rule: rule("*", ampleRate), calls: users},
		{name: "a regex", rule: rule(`/users/\d+`, ampleRate, `"regex":true`), calls: users},
		{name: "no match", rule: rule(orders, ampleRate), calls: func(t testing.TB, reg *registry.Registry) func() harness.Call {
			reg.Allow(orders) // shows that the rule is live
			return allowing(numbered("/api/stranger-%d", clientCount)...)(t, reg)
		}},
	}
}

// regexRows time names among 1,000 regex rules, the most that a document may have.
// A million names are more than the registry remembers, so each is matched anew.
func regexRows(s scale) (rows []harness.Row) {
	const matched = "/svc-0/%d"
	known := func(t testing.TB, load harness.Load, reg *registry.Registry) harness.Run {
		names := numbered(matched, clientCount)
		load.Span = len(names)
		return load.Of(t, func(i int) bool { return reg.Allow(names[i]) })
	}
	everNew := func(format string) func(testing.TB, harness.Load, *registry.Registry) harness.Run {
		return func(t testing.TB, load harness.Load, reg *registry.Registry) harness.Run {
			return load.OfEach(t, goingRound(reg, numbered(format, s.of(1_000_000)), load.Callers))
		}
	}
	for _, names := range []struct {
		kind string
		run  func(testing.TB, harness.Load, *registry.Registry) harness.Run
	}{
		{"known names", known},
		{"ever new names", everNew(matched)},
		{"ever new names that none matches", everNew("/elsewhere/%d")},
	} {
		rows = append(rows, oneAndAll(1, harness.AllAdmitted, func(load harness.Load) harness.Row {
			among := func(count int) func(testing.TB) harness.Run {
				return func(t testing.TB) harness.Run {
					reg := newRegistry(t, ruleEach(numbered(`/svc-%d/\d+`, count), ampleRate, `"regex":true`))
					if reg.Allow(fmt.Sprintf(matched, 0)); totals(reg).Admitted != 1 {
						t.Fatal("the pattern does not match")
					}
					return names.run(t, load, reg)
				}
			}
			return harness.Row{
				Name:    "1,000 regex rules, " + names.kind,
				Figures: timed(),
				Ours:    ours(among(1000)),
				Peers:   []harness.Contender{{Name: "one regex rule", Setup: among(1)}},
			}
		})...)
	}
	return rows
}

// goingRound gives each caller its share of names. Unlike a load's span, they are
// not called in advance, and a run goes on where the last one stopped.
func goingRound(reg *registry.Registry, names []string, callers int) func() harness.Call {
	share := max(1, len(names)/callers)
	start := 0
	return func() harness.Call {
		own := names[start%len(names):][:share]
		start += share
		position := new(struct {
			next int
			_    [120]byte // keeps two callers' positions off one cache line
		})
		return func(int) bool {
			position.next++
			return reg.Allow(own[position.next%share])
		}
	}
}
