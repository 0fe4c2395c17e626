package registry_test

import (
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

// Java Sentinel (sentinel-core 1.8.10) gave each of these answers to the same rules and calls.
func TestAgreesWithJavaSentinel(t *testing.T) {
	onFakeClock(t, "limitApp", `[{"resource":"a","count":2,"limitApp":"billing"},{"resource":"a","count":3,"limitApp":"other"},{"resource":"a","count":12}]`, func(r *rig) {
		r.admits(2, 10, "a", registry.Origin("billing"))
		r.admits(3, 10, "a", registry.Origin("shop"))
		r.admits(3, 10, "a", registry.Origin("search"))
		r.admits(4, 10, "a")
	})
	onFakeClock(t, "related rate", `{"resource":"read","count":3,"strategy":1,"refResource":"write"}`, func(r *rig) {
		r.admits(10, 10, "read")
		r.admits(2, 2, "write")
		r.admits(10, 10, "read")
		r.admits(1, 1, "write")
		r.admits(0, 10, "read")
		r.admits(10, 10, "write")
		time.Sleep(1100 * time.Millisecond)
		r.admits(10, 10, "read")
	})
	onFakeClock(t, "related concurrency", `{"resource":"read","count":2,"grade":0,"strategy":1,"refResource":"write"}`, func(r *rig) {
		r.hold("write")
		r.admits(5, 5, "read")
		second := r.hold("write")
		r.admits(0, 5, "read")
		second.Release()
		r.admits(5, 5, "read")
	})
	onFakeClock(t, "related with pacing", `{"resource":"read","count":10,"controlBehavior":2,"maxQueueingTimeMs":1,"strategy":1,"refResource":"write"}`, func(r *rig) {
		r.admits(13, 13, "write")
		r.admits(1, 5, "read")
	})
	onFakeClock(t, "entrance", `{"resource":"a","count":2,"strategy":2,"refResource":"web"}`, func(r *rig) {
		r.admits(5, 5, "a", registry.Entrance("job"))
		r.admits(2, 5, "a", registry.Entrance("web"))
		r.admits(5, 5, "a", registry.Entrance("job"))
	})
	onFakeClock(t, "pacing", `{"resource":"a","count":10,"controlBehavior":2,"maxQueueingTimeMs":550}`, func(r *rig) {
		r.crowd().send(r.t.Context(), 10, r.Acquire, "a").goAt(0, 100, 200, 300, 400, 500, turnedAway, turnedAway, turnedAway, turnedAway)
	})
	onFakeClock(t, "warm-up", `{"resource":"a","count":100,"controlBehavior":1,"warmUpPeriodSec":10}`, func(r *rig) {
		for _, want := range []int{33, 34, 36, 38, 41, 44, 47, 52, 58, 68, 83, 100, 100, 100} {
			r.admits(want, 200, "a")
			time.Sleep(time.Second)
		}
	})
	onFakeClock(t, "paced warm-up, to within 3 calls a second", `{"resource":"a","count":100,"controlBehavior":3,"warmUpPeriodSec":10}`, func(r *rig) {
		var got [15]int
		for time.Since(r.start) < 14*time.Second {
			r.hold("a").Release()
			got[time.Since(r.start)/time.Second]++
		}
		for second, want := range []int{34, 34, 37, 39, 42, 43, 48, 52, 59, 66, 84, 100, 100, 100} {
			if got[second] < want-3 || got[second] > want+3 {
				r.t.Fatalf("second %d of %v: want %d", second, got, want)
			}
		}
	})
}

func TestDiffersFromJavaSentinelOnPurpose(t *testing.T) {
	onFakeClock(t, "small counts admit calls", `[{"resource":"half","count":0.5},{"resource":"frac","count":2.5},{"resource":"warm","count":2,"controlBehavior":1}]`, func(r *rig) {
		r.admits(1, 5, "half") // Java: 0
		r.admits(3, 5, "frac") // Java: 2
		r.admits(1, 5, "warm") // Java: 0
	})
	onFakeClock(t, "a caller's rule on an entrance counts that caller", `{"resource":"a","count":2,"limitApp":"billing","strategy":2,"refResource":"web"}`, func(r *rig) {
		r.admits(5, 5, "a", registry.Entrance("web"), registry.Origin("shop"))
		r.admits(2, 5, "a", registry.Entrance("web"), registry.Origin("billing")) // Java: 0
	})
	onFakeClock(t, "a paced cost delays the next call", `{"resource":"a","count":10,"controlBehavior":2,"maxQueueingTimeMs":5000}`, func(r *rig) {
		c := r.crowd()
		for _, cost := range []int{5, 1, 3, 1, 20} {
			c.send(r.t.Context(), 1, r.Acquire, "a", registry.Cost(cost))
		}
		c.goAt(0, 500, 600, 900, turnedAway) // Java: 0, 100, 400, 500, 2500
	})
}
