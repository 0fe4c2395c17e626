package main

import (
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
)

// A chore prepares work that goes on beside a registry's calls.
type chore func(testing.TB, *registry.Registry) func() error

// editRows change the count of every rule that the calls meet.
func editRows() []harness.Row {
	edit := func(t testing.TB, reg *registry.Registry) func() error {
		return applyingInTurn(reg,
			parse(t, ruleEach(resourceNames(), `"count":2e9`)...),
			parse(t, ruleEach(resourceNames(), ampleRate)...))
	}
	return disturbedRows("Allow during 100 edits a second", 10*time.Millisecond, edit, flat())
}

// disturbedRows time admitted calls among 100 resources, with a periodic chore and without.
func disturbedRows(name string, period time.Duration, prepare chore, target harness.Condition) []harness.Row {
	names := resourceNames()
	return oneAndAll(len(names), harness.AllAdmitted, func(load harness.Load) harness.Row {
		var undisturbed harness.Run // ours is set up first, and both use its registry
		return harness.Row{
			Name:    name,
			Figures: timed(target),
			Ours: ours(func(t testing.TB) harness.Run {
				reg := guarding(t, ruleEach(names, ampleRate))
				undisturbed = load.Of(t, func(i int) bool { return reg.Allow(names[i]) })
				return harness.During(t, period, prepare(t, reg), undisturbed)
			}),
			Peers: []harness.Contender{{Name: "undisturbed", Setup: func(testing.TB) harness.Run { return undisturbed }}},
		}
	})
}
