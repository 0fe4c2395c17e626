package main

import (
	"slices"
	"testing"
	"time"

	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/isolation"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
)

// resourceCount is the size of an ordinary service's document.
const resourceCount = 100

func resourceNames() []string { return numbered("/api/resource-%d", resourceCount) }

// admitRows time one call by name, among an ordinary number of resources.
func admitRows() []harness.Row {
	return slices.Concat(
		allowRows("Allow, admitted", quota{ample, time.Second}, harness.AllAdmitted),
		// The pass that precedes the runs spends this quota.
		allowRows("Allow, refused", quota{1, 24 * time.Hour}, harness.AllRefused),
		acquireRows(variant{"rate rule", ampleRate}, loadSentinelRate),
		acquireRows(variant{"concurrency rule", ampleRate + `,"grade":0`}, loadSentinelConcurrency),
		unmatchedRows(),
	)
}

func allowRows(name string, q quota, want harness.Want) []harness.Row {
	names := resourceNames()
	return oneAndAll(len(names), want, func(load harness.Load) harness.Row {
		return harness.Row{
			Name:    name + ", among 100 resources",
			Figures: timed(harness.Times(2), harness.NoAllocs),
			Ours: oursCalling(load, func(t testing.TB) harness.Call {
				reg := guarding(t, ruleEach(names, q.fields()))
				return func(i int) bool { return reg.Allow(names[i]) }
			}),
			Peers: []harness.Contender{
				calling("juju/ratelimit", load, jujuRatelimit(q, names)),
				calling("x/time/rate", load, xTimeRate(q, names)),
			},
		}
	})
}

func acquireRows(kind variant, loadSentinel func(testing.TB, string)) []harness.Row {
	names := resourceNames()
	return oneAndAll(len(names), harness.AllAdmitted, func(load harness.Load) harness.Row {
		return harness.Row{
			Name:    "Acquire and Release, " + kind.name,
			Figures: timed(harness.Times(15), harness.NoAllocs),
			Ours: oursCalling(load, func(t testing.TB) harness.Call {
				reg := guarding(t, ruleEach(names, kind.fields))
				return func(i int) bool { return acquire(reg, names[i]) }
			}),
			Peers: []harness.Contender{calling("sentinel-golang", load, func(t testing.TB) harness.Call {
				startSentinel(t)
				for _, name := range names {
					loadSentinel(t, name)
				}
				return func(i int) bool { return enter(names[i]) }
			})},
		}
	})
}

func loadSentinelRate(t testing.TB, resource string) {
	_, err := flow.LoadRulesOfResource(resource, []*flow.Rule{{Resource: resource, Threshold: ample}})
	if err != nil || len(flow.GetRulesOfResource(resource)) != 1 {
		t.Fatalf("the rule on %s was not loaded (error: %v)", resource, err)
	}
}

func loadSentinelConcurrency(t testing.TB, resource string) {
	_, err := isolation.LoadRulesOfResource(resource, []*isolation.Rule{{Resource: resource, Threshold: ample}})
	if err != nil || len(isolation.GetRulesOfResource(resource)) != 1 {
		t.Fatalf("the rule on %s was not loaded (error: %v)", resource, err)
	}
}

// unmatchedRows call names that no rule matches. The rules have a count of 0,
// so a call that met one would be refused.
func unmatchedRows() []harness.Row {
	const name = "A name that no rule matches"
	shut := ruleEach(resourceNames(), `"count":0`)
	strangers := numbered("/api/stranger-%d", resourceCount)
	rows := oneAndAll(len(strangers), harness.AllAdmitted, func(load harness.Load) harness.Row {
		return harness.Row{
			Name:    name,
			Figures: timed(harness.Under(20), harness.NoAllocs),
			Ours: oursCalling(load, func(t testing.TB) harness.Call {
				reg := newRegistry(t, shut)
				return func(i int) bool { return reg.Allow(strangers[i]) }
			}),
		}
	})
	return append(rows, harness.Row{
		Name:      name + ", memory kept for each",
		MaxRounds: 1,
		Figures:   []harness.Figure{{Unit: harness.Bytes, Target: harness.Target{harness.Under(1)}}},
		Ours: ours(keptPerName(100_000, func(t testing.TB) limiter {
			reg := newRegistry(t, shut)
			return func(name string) bool { return reg.Allow(name) }
		})),
	})
}
