package main

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/hotspot"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
)

// memoryRows weigh a table of active keys.
func memoryRows(s scale) (rows []harness.Row) {
	count := s.of(1_000_000)
	tenth := count / 10            // sentinel-golang is too slow to fill with them all
	q := quota{10, 24 * time.Hour} // no key recovers, so none may be dropped
	for _, algorithm := range bucketAndDefault() {
		rows = append(rows, harness.Row{
			Name:      "Memory per key at " + harness.Thousands(count) + " keys, " + algorithm.name,
			MaxRounds: 1,
			Figures:   []harness.Figure{{Unit: harness.Bytes}},
			Ours: ours(keptPerName(count, func(t testing.TB) limiter {
				reg := keyed(t, q.fields(), algorithm.fields, roomFor(count))
				return func(key string) bool { return reg.Allow(orders, user(key)) }
			})),
			Peers: []harness.Contender{
				{Name: "go-limiter", Setup: keptPerName(count, func(t testing.TB) limiter { return goLimiter(t, q) })},
			},
			Asides: []harness.Contender{{
				Name:  "sentinel-golang at " + harness.Thousands(tenth) + " keys",
				Setup: keptPerName(tenth, func(t testing.TB) limiter { return sentinelHotspot(t, q, tenth) }),
			}},
		})
	}
	rows[0].Figures[0].Target = harness.Target{harness.Under(100)} // the token bucket's
	return rows
}

// roomFor is the field that lets a table take n keys with no overflow.
func roomFor(n int) string { return fmt.Sprintf(`"maxKeys":%d`, 2*n) }

// keptPerName reports the heap that a new limiter keeps for each of count names.
// Every name is a new string, as one from a request is.
func keptPerName(count int, setup func(testing.TB) limiter) func(testing.TB) harness.Run {
	return func(t testing.TB) harness.Run {
		return func(time.Duration) []harness.Sample {
			allow := setup(t)
			before := harness.LiveHeap()
			for i := range count {
				if name := "user-" + strconv.Itoa(i); !allow(name) {
					t.Fatalf("the first call of %s was refused", name)
				}
			}
			kept := harness.LiveHeap() - before
			runtime.KeepAlive(allow)
			return harness.Readings(max(0, kept) / float64(count))
		}
	}
}

func sentinelHotspot(t testing.TB, q quota, keys int) limiter {
	startSentinel(t)
	_, err := hotspot.LoadRules([]*hotspot.Rule{{
		Resource: orders, MetricType: hotspot.QPS, Threshold: int64(q.count),
		DurationInSec: int64(q.interval.Seconds()), ParamsMaxCapacity: int64(keys),
	}})
	if err != nil || len(hotspot.GetRules()) != 1 {
		t.Fatalf("the rule was not loaded (error: %v)", err)
	}
	return func(key string) bool { return enter(orders, sentinel.WithArgs(key)) }
}
