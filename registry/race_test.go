package registry_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

// together runs fn on n goroutines that start at a barrier.
func together(n int, fn func(i int)) {
	var done sync.WaitGroup
	barrier := make(chan struct{})
	for i := range n {
		done.Go(func() { <-barrier; fn(i) })
	}
	close(barrier)
	done.Wait()
}

func TestRacingCallersGetExactlyTheSlots(t *testing.T) {
	for _, tc := range []struct {
		document              string
		callers, rounds, want int
	}{
		{`[{"resource":"a","count":10,"grade":0},{"resource":"a","count":1e9}]`, 1000, 1000, 10},
		{`{"resource":"a","count":10,"grade":0}`, 100, 200, 10},
		{`{"resource":"a","count":2,"grade":0,"key":"user"}`, 100, 200, 2},
		{`{"resource":"a","count":0,"grade":0,"key":"user"}`, 100, 10, 0},
	} {
		r := newRig(t, tc.document)
		permits := make([]registry.Permit, tc.callers)
		for round := range tc.rounds {
			var admitted atomic.Int64
			together(tc.callers, func(i int) {
				var err error
				if permits[i], err = r.Acquire(t.Context(), "a", user(strconv.Itoa(round))); err == nil {
					admitted.Add(1)
				}
			})
			if admitted.Load() != int64(tc.want) {
				t.Fatalf("%s, round %d: admitted %d", tc.document, round, admitted.Load())
			}
			for _, permit := range permits {
				permit.Release()
			}
		}
	}
}

func TestRacingCallersGetExactlyTheWindow(t *testing.T) {
	for _, algorithm := range rateAlgorithms[:2] {
		for _, count := range []int{20, 300_000} {
			onFakeClock(t, fmt.Sprint(algorithm, count), fmt.Sprintf(`{"resource":"a","count":%d,"algorithm":%q}`, count, algorithm), func(r *rig) {
				for range 2 {
					var admitted atomic.Int64
					together(64, func(int) { admitted.Add(int64(r.count(10_000, "a"))) })
					if admitted.Load() != int64(count) {
						r.t.Fatalf("admitted %d", admitted.Load())
					}
					time.Sleep(time.Second)
				}
			})
		}
	}
}

func TestOneKeysSlotStaysExactWhileTheSweeperRuns(t *testing.T) {
	onFakeClock(t, "one slot", `{"resource":"a","count":1,"grade":0,"key":"user"}`, func(r *rig) {
		var gauge atomic.Int64
		together(32, func(int) {
			for i := range 1_000_000 / 32 {
				if permit, err := r.Acquire(r.t.Context(), "a", user("A")); err == nil {
					if gauge.Add(1) > 1 {
						r.t.Error("two calls hold the slot")
					}
					gauge.Add(-1)
					permit.Release()
				}
				if i%100 == 0 {
					time.Sleep(6 * time.Second) // wakes at the same instant as a sweep
				}
			}
		})
		if s := r.Status().Rules[0]; s.InFlight != 0 || s.Admitted == 0 {
			r.t.Errorf("status is %+v", s)
		}
	})
}

func TestABucketHoldsOnTheRealClock(t *testing.T) {
	r := newRig(t, `{"resource":"a","count":200000,"algorithm":"token-bucket","capacity":100}`)
	var admitted atomic.Int64
	together(64, func(int) {
		for time.Since(r.start) < 3*time.Second {
			admitted.Add(int64(r.count(100, "a")))
		}
	})
	if most := 100 + 200000*time.Since(r.start).Seconds(); admitted.Load() == 0 || float64(admitted.Load()) > most {
		t.Errorf("admitted %d, want at most %.0f", admitted.Load(), most)
	}
}

// Every version allows at most 1,000 calls in half a second and 5 in flight, so no sequence of them may allow more.
func TestHundredsOfEditsUnderTrafficMintNothing(t *testing.T) {
	const most, interval, slots = 1000, 500 * time.Millisecond, 5
	for _, key := range []string{"", `,"key":"user"`} {
		random := rand.New(rand.NewPCG(3, 4))
		version := func() string {
			rate := fmt.Sprintf(`{"resource":"a","count":%d,"intervalSec":%v%s}`, []int{10, 900, most, most}[random.IntN(4)], []float64{0.5, 0.51, 0.55}[random.IntN(3)], key)
			concurrency := fmt.Sprintf(`{"resource":"b","count":%d,"grade":0%s}`, 1+random.IntN(slots), key)
			other := []string{`{"resource":"c","count":1}`, `{"resource":"*","count":1e9}`, `{"resource":"a","count":99,"grade":0}`}[random.IntN(3)]
			all := []string{rate, concurrency, other}
			random.Shuffle(3, func(i, j int) { all[i], all[j] = all[j], all[i] })
			return fmt.Sprintf("[%s,%s,%s]", all[0], all[1], all[2])
		}
		r := newRig(t, version())
		ctx, stop := context.WithCancel(t.Context())
		type call struct{ began, ended time.Duration }
		calls := make([][]call, 64)
		var gauge, made atomic.Int64
		var traffic sync.WaitGroup
		traffic.Go(func() {
			together(64, func(i int) {
				for ; ctx.Err() == nil; made.Add(1) {
					if began := time.Since(r.start); r.Allow("a", user("A")) {
						calls[i] = append(calls[i], call{began, time.Since(r.start)})
					}
					if permit, err := r.Wait(ctx, "b", user("A")); err == nil {
						if gauge.Add(1) > slots {
							t.Error("too many calls are in flight")
						}
						runtime.Gosched()
						gauge.Add(-1)
						permit.Release()
					}
				}
			})
		})
		for edits := 0; edits < 500 || time.Since(r.start) < 3*interval; edits++ {
			for target := made.Load() + 20; made.Load() < target; {
				runtime.Gosched()
			}
			r.edit(version())
		}
		stop()
		traffic.Wait()

		all := slices.Concat(calls...)
		if len(all) < most {
			t.Errorf("only %d calls were admitted", len(all))
		}
		for _, first := range all {
			within := 0
			for _, c := range all {
				if c.began >= first.began && c.ended < first.began+interval {
					within++
				}
			}
			if within > most {
				t.Fatalf("%d calls were admitted in the half second from %v", within, first.began)
			}
		}
		for _, s := range r.Status().Rules {
			if s.InFlight != 0 || s.Waiters != 0 {
				t.Errorf("left behind: %+v", s)
			}
		}
	}
}

// Two rules swap between "refuse all" and "admit all" together, so only a call judged by two versions passes.
func TestEachCallIsJudgedByOneVersion(t *testing.T) {
	versions := []string{`[{"resource":"a","count":0},{"resource":"*","count":1e9}]`, `[{"resource":"a","count":1e9},{"resource":"*","count":0}]`, `{"resource":"a","count":0}`}
	r := newRig(t, versions[0])
	together(8, func(i int) {
		for n := range 3000 {
			if i == 0 {
				r.edit(versions[n%3])
			} else if r.count(20, "a") > 0 {
				t.Error("a call was admitted")
			}
		}
	})
}
