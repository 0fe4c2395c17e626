package engine

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
	"unsafe"
)

const (
	ms  = int64(time.Millisecond)
	sec = int64(time.Second)
)

func perSecond(algorithm Algorithm, count float64) Spec {
	spec := Spec{Algorithm: algorithm, Count: count, Interval: time.Second}
	if algorithm == TokenBucket {
		spec.Capacity = int64(math.Ceil(count))
	}
	return spec
}

func bucket(count float64, capacity int64) Spec {
	return Spec{Algorithm: TokenBucket, Count: count, Interval: time.Second, Capacity: capacity}
}

func cellOf(spec Spec) *Cell {
	c := new(Cell)
	c.Follow(NewLimit(spec, Edition{}))
	return c
}

// drain takes calls at one instant until one is refused.
func drain(c *Cell, now int64) (admitted int) {
	for c.Take(now, 1) <= now {
		admitted++
	}
	return admitted
}

// saturate takes each call as soon as it is due, in [from, to).
func saturate(c *Cell, from, to int64) (admitted int) {
	for now := from; now < to; {
		if due := c.Take(now, 1); due > now {
			now = due
		} else {
			admitted++
		}
	}
	return admitted
}

func TestACellAndAShardEachFitOneCacheLine(t *testing.T) {
	if cell, shard := unsafe.Sizeof(Cell{}), unsafe.Sizeof(Shard{}); cell > 64 || shard > 64 {
		t.Errorf("a Cell takes %d bytes and a Shard %d", cell, shard)
	}
}

func TestTake(t *testing.T) {
	type call struct{ at, cost, due int64 } // due == at: admitted
	for name, tc := range map[string]struct {
		spec  Spec
		calls []call
	}{
		"sliding window frees each call one interval later": {perSecond(SlidingWindow, 2), []call{
			{0, 1, 0}, {400 * ms, 1, 400 * ms}, {sec - 1, 1, sec}, {sec, 1, sec}, {sec, 1, 1400 * ms}, {sec, 2, 2 * sec}, {sec, 3, Never}}},
		"half a call a second is one in two seconds": {perSecond(SlidingWindow, 0.5), []call{
			{0, 1, 0}, {sec, 1, 2 * sec}, {2 * sec, 1, 2 * sec}}},
		"2.5 a second is three in 1.2 seconds": {perSecond(SlidingWindow, 2.5), []call{
			{0, 3, 0}, {sec, 1, 1200 * ms}}},
		"fixed window resets at its edge": {perSecond(FixedWindow, 2), []call{
			{900 * ms, 2, 900 * ms}, {950 * ms, 1, sec}, {sec, 2, sec}, {sec, 1, 2 * sec}}},
		"bucket with half a token a second": {perSecond(TokenBucket, 0.5), []call{
			{0, 1, 0}, {sec, 1, 2 * sec}, {2 * sec, 1, 2 * sec}}},
		"idle bucket holds only its capacity": {bucket(20, 100), []call{
			{5 * sec, 100, 5 * sec}, {5 * sec, 1, 5050 * ms}}},
		"impossible cost takes nothing": {bucket(1, 5), []call{
			{0, 6, Never}, {0, 5, 0}}},
		"time that steps back mints nothing": {bucket(10, 1), []call{
			{sec, 1, sec}, {0, 1, 1100 * ms}, {sec, 1, 1100 * ms}, {0, 1, 1100 * ms}, {sec, 1, 1100 * ms}}},
		"pace spaces the calls after a cost": {perSecond(LeakyBucket, 10), []call{
			{0, 5, 0}, {0, 1, 500 * ms}, {500 * ms, 1, 500 * ms}, {550 * ms, 1, 600 * ms}, {550 * ms, 11, Never}}},
		"idle pace earns no burst": {perSecond(LeakyBucket, 10), []call{
			{0, 1, 0}, {9 * sec, 1, 9 * sec}, {9 * sec, 1, 9100 * ms}}},
		"a trillion a second": {bucket(1e12, 10), []call{
			{0, 10, 0}, {0, 1, 1}, {1, 10, 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			c := cellOf(tc.spec)
			for i, call := range tc.calls {
				if due := c.Take(call.at, call.cost); due != call.due {
					t.Fatalf("call %d, cost %d at %d: due at %d, want %d", i, call.cost, call.at, due, call.due)
				}
			}
		})
	}
}

var rateAlgorithms = []Algorithm{SlidingWindow, FixedWindow, TokenBucket, LeakyBucket}

func TestExtremeCounts(t *testing.T) {
	for _, algorithm := range rateAlgorithms {
		if due := cellOf(perSecond(algorithm, 0)).Take(0, 1); due != Never {
			t.Errorf("algorithm %d, count 0: due at %d", algorithm, due)
		}
		tiny := perSecond(algorithm, 1e-6)
		tiny.Interval = 31 * 24 * time.Hour
		if got := saturate(cellOf(tiny), 0, int64(10*365*24*time.Hour)); got != 1 {
			t.Errorf("algorithm %d, tiny count: admitted %d in ten years, want 1", algorithm, got)
		}
		huge := cellOf(perSecond(algorithm, 1e12))
		if first, second := huge.Take(0, 1e12), huge.Take(0, 1e12); first != 0 || second != sec {
			t.Errorf("algorithm %d, count 1e12: whole costs are due at %d and %d", algorithm, first, second)
		}
	}
}

func TestSaturatedRates(t *testing.T) {
	for _, algorithm := range rateAlgorithms {
		for _, count := range []float64{3, 1001, 1500, 2500, 65535, 1e6} {
			spec, seconds := perSecond(algorithm, count), int64(10)
			if count == 1e6 {
				seconds = 2
			}
			want := int(count)*int(seconds) + int(spec.Capacity)
			if got := saturate(cellOf(spec), 0, seconds*sec); got > want || got < want-1 {
				t.Errorf("algorithm %d at %v a second: admitted %d, want %d", algorithm, count, got, want)
			}
		}
	}
}

func TestLargeWindowSustainsItsCountUnderSteadyTraffic(t *testing.T) {
	for _, count := range []int{101, 1000, 20000} {
		c, admitted := cellOf(perSecond(SlidingWindow, float64(count))), 0
		for now := int64(0); now < 20*sec; now += sec / int64(count) * 9 / 10 {
			if c.Take(now, 1) <= now {
				admitted++
			}
		}
		if admitted < 20*count*98/100 || admitted > 20*count {
			t.Errorf("count %d: admitted %d in 20 s", count, admitted)
		}
		if runs := len(c.extra.older.ring); runs > 128 {
			t.Errorf("count %d: the ring holds %d runs", count, runs)
		}
	}
}

func TestFixedWindowAlignsToUnixTime(t *testing.T) {
	c := new(Cell)
	c.Follow(NewLimit(Spec{Algorithm: FixedWindow, Count: 1, Interval: time.Minute}, Edition{UnixEpoch: 1_800_000_045 * sec}))
	c.Take(0, 1)
	if due := c.Take(0, 1); due != 15*sec {
		t.Errorf("due at %v, want 15s", time.Duration(due))
	}
}

func TestPaceLosesNothingToLateTimers(t *testing.T) {
	// One caller, whose every timer fires on the next whole millisecond.
	c, admitted := cellOf(perSecond(LeakyBucket, 50000)), 0
	for now := int64(0); now < sec; admitted++ {
		since := now
		if due := c.Due(now, 0, 1); due > now {
			now = (due/ms + 1) * ms
		}
		c.ChargeWaiter(now, since, 1)
		now += 200
	}
	if admitted < 49900 || admitted > 50001 {
		t.Errorf("admitted %d in a second, want 50000", admitted)
	}
	if got := drain(c, 2*sec); got != 1 {
		t.Errorf("after a pause, admitted %d at once", got)
	}
}

func TestEditsCarryUsage(t *testing.T) {
	perMinute := func(spec Spec) Spec { spec.Interval = time.Minute; return spec }
	for name, tc := range map[string]struct {
		specs []Spec
		used  int64
		want  int
	}{
		"raised window":           {[]Spec{perSecond(SlidingWindow, 5), perSecond(SlidingWindow, 10)}, 5, 5},
		"raised fixed window":     {[]Spec{perSecond(FixedWindow, 5), perSecond(FixedWindow, 10)}, 5, 5},
		"longer interval":         {[]Spec{perSecond(SlidingWindow, 5), perMinute(perSecond(SlidingWindow, 5))}, 3, 2},
		"longer fixed interval":   {[]Spec{perSecond(FixedWindow, 5), perMinute(perSecond(FixedWindow, 5))}, 3, 2},
		"window toggled":          {[]Spec{perSecond(SlidingWindow, 1000), perSecond(SlidingWindow, 10), perSecond(SlidingWindow, 1000)}, 600, 400},
		"bucket toggled":          {[]Spec{bucket(1000, 1000), bucket(10, 10), bucket(1000, 1000)}, 600, 10},
		"window to bucket":        {[]Spec{perSecond(SlidingWindow, 5), bucket(10, 10)}, 3, 2},
		"bucket to small window":  {[]Spec{bucket(10, 10), perSecond(SlidingWindow, 4)}, 3, 4},
		"spent window to pace":    {[]Spec{perSecond(SlidingWindow, 5), perSecond(LeakyBucket, 5)}, 5, 0},
		"pace to window":          {[]Spec{perSecond(LeakyBucket, 5), perSecond(SlidingWindow, 5)}, 2, 3},
		"through every algorithm": {[]Spec{perSecond(FixedWindow, 9), perSecond(LeakyBucket, 9), bucket(9, 9), perSecond(SlidingWindow, 9)}, 5, 4},
	} {
		t.Run(name, func(t *testing.T) {
			c := cellOf(tc.specs[0])
			c.Take(0, tc.used)
			for _, spec := range tc.specs[1:] {
				c.Follow(NewLimit(spec, Edition{}))
			}
			if got := drain(c, 0); got != tc.want {
				t.Errorf("admitted %d after the edit, want %d", got, tc.want)
			}
		})
	}
}

func TestWarmUp(t *testing.T) {
	for _, algorithm := range rateAlgorithms {
		spec := perSecond(algorithm, 100)
		spec.WarmUp = 10 * time.Second
		c := cellOf(spec)
		burst := int(spec.Capacity / coldFactor)
		if cold := saturate(c, 0, sec) - burst; cold < 32 || cold > 34 {
			t.Errorf("algorithm %d: admitted %d in the first second", algorithm, cold)
		}
		saturate(c, sec, 14*sec)
		if warm := saturate(c, 14*sec, 15*sec); warm != 100 {
			t.Errorf("algorithm %d: admitted %d when warm", algorithm, warm)
		}
		if cooled := saturate(c, 40*sec, 41*sec) - burst; cooled < 32 || cooled > 34 {
			t.Errorf("algorithm %d: admitted %d after idling", algorithm, cooled)
		}

		spec = perSecond(algorithm, 0.5)
		spec.WarmUp = 10 * time.Second
		c = cellOf(spec)
		saturate(c, 0, 120*sec)
		if slow := saturate(c, 120*sec, 180*sec); slow != 30 {
			t.Errorf("algorithm %d: 0.5 a second admitted %d in a warm minute", algorithm, slow)
		}
	}
}

func TestABucketAdmitsItsCapacityBeyondTheWindowsCount(t *testing.T) {
	window := Spec{Count: 17, Interval: 30 * time.Second}
	bucket := Spec{Algorithm: TokenBucket, Count: 17, Capacity: 17, Interval: 30 * time.Second}
	if w, b := saturate(cellOf(window), 0, 30*sec), saturate(cellOf(bucket), 0, 30*sec); w != 17 || b != 33 {
		t.Errorf("in 30 s the window admitted %d and the bucket %d, want 17 and 33", w, b)
	}
	c, admitted := cellOf(perSecond(TokenBucket, 3)), 0
	for now := int64(0); now <= 10*sec; now += 100 * ms {
		if c.Take(now, 1) <= now {
			admitted++
		}
	}
	if admitted != 33 {
		t.Errorf("3 a second admitted %d of a call every 100 ms for 10 s, want 33", admitted)
	}
}

func TestTakeIsDueThenCharge(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		spec := perSecond(Algorithm(random.IntN(4)), float64(random.IntN(1<<random.IntN(12)))/2)
		taken, charged, now := cellOf(spec), cellOf(spec), int64(0)
		for step := range 500 {
			now += random.Int64N(sec>>random.IntN(16)) - 1000
			cost := 1 + random.Int64N(3)
			want := charged.Due(now, 0, cost)
			if want <= now {
				charged.Charge(now, cost)
			}
			if got := taken.Take(now, cost); got != want {
				t.Fatalf("seed %d, step %d under %+v: due at %d, want %d", seed, step, spec, got, want)
			}
		}
	}
}
