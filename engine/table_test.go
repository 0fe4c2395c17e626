package engine

import (
	"math/rand/v2"
	"testing"
	"time"
)

func takeKey(table *Table, q *Quota, id uint64, value string, now int64) bool {
	shard := table.Shard(id)
	shard.Lock()
	defer shard.Unlock()
	return table.Cell(id, q, q.For(value), now).Take(now, 1) <= now
}

func TestTableKeepsEveryActiveKeyAsItGrowsAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table, q := new(Table), NewQuota(Spec{Count: 1, Interval: time.Minute}, nil, 1<<20, Edition{})
	var late []uint64
	for i := range 100_000 {
		id, at := random.Uint64(), int64(0)
		if i%50 == 0 {
			late, at = append(late, id), 30*sec
		}
		if !takeKey(table, q, id, "", at) || takeKey(table, q, id, "", at) {
			t.Fatalf("key %d did not get exactly one call", i)
		}
	}
	if table.Sweep(q, 70*sec) || table.Stats().Keys != int64(len(late)) {
		t.Fatalf("%d keys are left, want %d", table.Stats().Keys, len(late))
	}
	for _, id := range late {
		if takeKey(table, q, id, "", 70*sec) {
			t.Fatal("a sweep gave an active key a fresh quota")
		}
	}
	if !table.Sweep(q, 100*sec) || table.shards[0].index.pages != nil || table.cells.cells.Load() != nil {
		t.Error("an idle table kept its memory")
	}
}

func TestKeyThatLeavesOverflowKeepsItsUsage(t *testing.T) {
	table, q := new(Table), NewQuota(perSecond(SlidingWindow, 1), nil, 1, Edition{})
	const first, second = 1, 1 << 63
	takeKey(table, q, first, "", 0)
	if !takeKey(table, q, second, "", 900*ms) || table.Stats().Overflowed != 1 {
		t.Fatalf("the second key did not pass through an overflow cell: %+v", table.Stats())
	}
	if takeKey(table, q, second, "", 1100*ms) {
		t.Error("the second key got a fresh quota with its own cell")
	}
	if stats := table.Stats(); stats.Keys != 1 || stats.Overflowed != 1 {
		t.Errorf("the idle key's cell was not reused: %+v", stats)
	}
}

func TestSweepKeepsAnOverrideWhenTimeStepsBack(t *testing.T) {
	table := new(Table)
	q := NewQuota(Spec{Algorithm: TokenBucket, Count: 1e6, Capacity: 1e6, Interval: time.Hour}, map[string]float64{"slow": 1}, 10, Edition{})
	takeKey(table, q, 7, "slow", sec)
	for _, at := range []int64{sec - ms, 600 * sec} {
		if table.Sweep(q, at); takeKey(table, q, 7, "slow", at) {
			t.Errorf("admitted after a sweep at %v", time.Duration(at))
		}
	}
}

func TestCutAndRaiseMintNothingForASweptBucket(t *testing.T) {
	hourly := func(count float64, edition Edition) *Quota {
		return NewQuota(Spec{Algorithm: TokenBucket, Count: count, Capacity: int64(count), Interval: time.Hour}, nil, 10, edition)
	}
	table, q := new(Table), hourly(1000, Edition{Number: 1})
	for range 500 {
		takeKey(table, q, 7, "", 0)
	}
	table.Sweep(hourly(10, Edition{Number: 2}), 10*sec)
	q = hourly(1000, Edition{Number: 3, Since: 10 * sec})
	if left, _ := table.Cell(7, q, q.Base(), 10*sec).Remaining(10 * sec); left > 503 {
		t.Errorf("%d calls are left of 1000, after 500 were used", left)
	}
}

func TestSweepFollowsAShorterInterval(t *testing.T) {
	table := new(Table)
	takeKey(table, NewQuota(Spec{Count: 1, Interval: 24 * time.Hour}, nil, 10, Edition{Number: 1}), 7, "", 0)
	if !table.Sweep(NewQuota(perSecond(SlidingWindow, 1), nil, 10, Edition{Number: 2}), 10*sec) {
		t.Error("a key is held for an interval that is no longer in force")
	}
}

func TestLargeWindowOfAKeyIsNeverOverAndNearlyFull(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		count := 101 + random.IntN(3000)
		table, q := new(Table), NewQuota(perSecond(SlidingWindow, float64(count)), nil, 1, Edition{})
		var log []int64 // every call admitted in the last second, or a slice more
		for now, gap := int64(0), sec; now < 10*sec; now += random.Int64N(gap) {
			if random.IntN(200) == 0 || gap == sec {
				gap = 2 * sec / int64(count) << random.IntN(7) >> 4
			}
			for len(log) > 0 && log[0] <= now-sec-10*ms {
				log = log[1:]
			}
			if takeKey(table, q, 7, "", now) {
				if log = append(log, now); len(log) > count && log[len(log)-count-1] > now-sec {
					t.Fatalf("seed %d: more than %d calls in the second before %d", seed, count, now)
				}
			} else if len(log) < count*99/100 {
				t.Fatalf("seed %d: refused with %d of %d used", seed, len(log), count)
			}
		}
	}
}
