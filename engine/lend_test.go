package engine

import (
	"math/rand/v2"
	"testing"
	"time"
)

// A lender is a table whose ticks last 10 ms, as a busy registry's do.
type lender struct {
	Table
	quota     *Quota
	tickEnds  int64
	unclocked int
}

func newLender(spec Spec) *lender {
	return &lender{Table: Table{Ticks: new(Ticks)}, quota: NewQuota(spec, nil, 10, Edition{})}
}

func (l *lender) endTick(at int64) { l.Ticks.End(func() int64 { return at }) }

func (l *lender) take(now int64) bool {
	if now >= l.tickEnds {
		l.endTick(l.tickEnds)
		l.Ticks.Begin()
		l.tickEnds = now + 10*ms
	}
	if l.Lend(7, l.quota.Base()) {
		l.unclocked++
		return true
	}
	return takeKey(&l.Table, l.quota, 7, "", now)
}

func (l *lender) remaining(now int64) int64 {
	remaining, _ := l.Cell(7, l.quota, l.quota.Base(), now).Remaining(now)
	return remaining
}

func TestLendingIsNeverOverAndNearlyFull(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		count := 256 + random.IntN(20_000)
		l := newLender(perSecond(SlidingWindow, float64(count)))
		var log []int64 // every call admitted in the last second, or a slice and a tick more
		for now, gap := int64(0), sec; now < 6*sec; now += random.Int64N(gap) {
			if random.IntN(count/4) == 0 || gap == sec {
				gap = 2 * sec / int64(count) << random.IntN(7) >> 4
			}
			for len(log) > 0 && log[0] <= now-sec-20*ms {
				log = log[1:]
			}
			if l.take(now) {
				if log = append(log, now); len(log) > count && log[len(log)-count-1] > now-sec {
					t.Fatalf("seed %d: more than %d calls in the second before %d", seed, count, now)
				}
			} else if len(log) < count*99/100 {
				t.Fatalf("seed %d: refused with %d of %d used", seed, len(log), count)
			}
		}
		if l.unclocked == 0 {
			t.Fatalf("seed %d: nothing was lent", seed)
		}
	}
}

func TestALendingKeySustainsItsCount(t *testing.T) {
	const seconds = 20
	for _, algorithm := range []Algorithm{SlidingWindow, FixedWindow, TokenBucket} {
		for _, count := range []int64{256, 1000, 20_000} {
			for _, offered := range []int64{count, count * 11 / 10, 3 * count} {
				l, admitted := newLender(perSecond(algorithm, float64(count))), int64(0)
				for i := range seconds * offered {
					if l.take(i * sec / offered) {
						admitted++
					}
				}
				most := seconds * count
				if algorithm == TokenBucket {
					most += count
				}
				if admitted > most || admitted < seconds*count*98/100 {
					t.Errorf("algorithm %d admitted %d in %d s, of %d a second under a count of %d", algorithm, admitted, seconds, offered, count)
				}
			}
		}
	}
}

func TestLentCallsAreChargedAtTheEndOfTheirTick(t *testing.T) {
	lendTen := func() *lender {
		l := newLender(Spec{Count: 100_000, Interval: time.Minute})
		for range 11 {
			l.take(0)
		}
		if l.unclocked != 10 {
			t.Fatalf("%d calls were lent", l.unclocked)
		}
		return l
	}
	for at, want := range map[int64]int64{5 * ms: 11, 60*sec + 9*ms: 11, 60*sec + 10*ms: 0} {
		l := lendTen()
		if at > l.tickEnds {
			l.endTick(l.tickEnds)
		}
		if used := 100_000 - l.remaining(at); used != want {
			t.Errorf("at %v, %d calls count, want %d", time.Duration(at), used, want)
		}
	}

	l := lendTen()
	if l.Sweep(l.quota, 100*sec) {
		t.Error("a sweep dropped calls whose tick had not ended")
	}
	if l.endTick(100 * sec); l.Sweep(l.quota, 159*sec) || !l.Sweep(l.quota, 163*sec) {
		t.Error("a late tick's calls did not last one interval from its end")
	}

	l = lendTen()
	for tick := range int64(3 * len(l.Ticks.ends)) {
		l.endTick(10*ms + tick)
		l.Ticks.Begin()
	}
	if used := 100_000 - l.remaining(60*sec+9*ms); used != 11 {
		t.Errorf("%d calls count once their tick is forgotten, want 11", used)
	}
}

func TestCallsLentInTwoTicksEndApart(t *testing.T) {
	l := newLender(Spec{Count: 100_000, Interval: time.Second})
	for _, at := range []int64{0, 0, 0, 500 * ms} {
		l.take(at)
	}
	l.endTick(l.tickEnds)
	if used := 100_000 - l.remaining(1100*ms); l.unclocked != 3 || used != 1 {
		t.Errorf("%d calls were lent and %d count, want 3 and 1", l.unclocked, used)
	}
}

func TestAKeyWithAWaiterOrAHoldLendsNothing(t *testing.T) {
	for name, occupy := range map[string]func(*Cell){"pin": (*Cell).Pin, "hold": func(c *Cell) { c.Hold(1) }} {
		l := newLender(perSecond(SlidingWindow, 100_000))
		l.take(0)
		occupy(l.Cell(7, l.quota, l.quota.Base(), 0))
		if l.Lend(7, l.quota.Base()) {
			t.Errorf("a cell with a %s lent a call", name)
		}
	}
}

func TestAKeyLendsNothingUntilItHasFollowedAnEdit(t *testing.T) {
	l := newLender(perSecond(SlidingWindow, 100_000))
	l.take(0)
	edited := NewQuota(perSecond(SlidingWindow, 50_000), nil, 10, Edition{Number: 1})
	if l.Lend(7, edited.Base()) {
		t.Error("a call was lent from the old limit")
	}
}

func TestOnlyALargePlainLimitLends(t *testing.T) {
	warming := perSecond(SlidingWindow, 1e6)
	warming.WarmUp = time.Second
	for _, spec := range []Spec{perSecond(SlidingWindow, 255), bucket(1e6, 255), perSecond(LeakyBucket, 1e6), perSecond(Concurrency, 1e6), warming} {
		l := newLender(spec)
		for now := range int64(100) {
			l.take(now * ms)
		}
		if l.unclocked > 0 {
			t.Errorf("%+v lent %d calls", spec, l.unclocked)
		}
	}
}
