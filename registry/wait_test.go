package registry_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

func TestWaitersGoInOrder(t *testing.T) {
	onFakeClock(t, "after a burst", `{"resource":"a","count":1,"algorithm":"token-bucket","capacity":2}`, func(r *rig) {
		r.admits(1, 1, "a")
		time.Sleep(30 * time.Second)
		r.crowd().send(r.t.Context(), 5, r.Wait, "a").goAt(30000, 30000, 31000, 32000, 33000)
	})
	onFakeClock(t, "a small call does not overtake a large one", `{"resource":"a","count":4,"algorithm":"token-bucket"}`, func(r *rig) {
		r.admits(3, 3, "a")
		c := r.crowd().send(r.t.Context(), 1, r.Wait, "a", registry.Cost(4)).send(r.t.Context(), 1, r.Wait, "a")
		time.Sleep(500 * time.Millisecond)
		r.admits(0, 1, "a")
		c.goAt(750, 1000)
	})
	onFakeClock(t, "nor for a slot", `{"resource":"a","count":4,"grade":0}`, func(r *rig) {
		permit := r.hold("a", registry.Cost(2))
		c := r.crowd().send(r.t.Context(), 1, r.Wait, "a", registry.Cost(4)).send(r.t.Context(), 1, r.Wait, "a")
		time.Sleep(time.Second)
		permit.Release()
		c.goAt(1000, 1000)
	})
	onFakeClock(t, "one key does not hold up another", `[{"resource":"a","count":1,"key":"user"},{"resource":"*","count":100}]`, func(r *rig) {
		r.crowd().send(r.t.Context(), 3, r.Wait, "a", user("A")).send(r.t.Context(), 2, r.Wait, "a", user("B")).goAt(0, 1000, 2000, 0, 1000)
	})
	onFakeClock(t, "through two rules", `[{"resource":"a","count":2},{"resource":"*","count":3,"intervalSec":10}]`, func(r *rig) {
		r.crowd().send(r.t.Context(), 7, r.Wait, "a").goAt(0, 0, 1000, 10000, 10000, 11000, 20000)
	})
	onFakeClock(t, "when a slot is freed", `{"resource":"a","count":1,"grade":0,"key":"user"}`, func(r *rig) {
		permit := r.hold("a", user("A"))
		c := r.crowd().send(r.t.Context(), 2, r.Wait, "a", user("A")).send(r.t.Context(), 1, r.Wait, "a", user("B"))
		time.Sleep(time.Minute)
		permit.Release()
		c.goAt(60000, 60000, 0)
	})
	onFakeClock(t, "when related traffic ends", `{"resource":"read","count":1,"grade":0,"strategy":1,"refResource":"write"}`, func(r *rig) {
		permit := r.hold("write")
		c := r.crowd().send(r.t.Context(), 2, r.Wait, "read").send(r.t.Context(), 1, r.Wait, "write")
		time.Sleep(time.Second)
		permit.Release()
		c.goAt(1000, 1000, 0)
	})
	onFakeClock(t, "a pace gives no burst to those who waited for a slot", `[{"resource":"a","count":3,"grade":0},{"resource":"a","count":100,"controlBehavior":2}]`, func(r *rig) {
		permit := r.hold("a", registry.Cost(3))
		time.Sleep(time.Second)
		c := r.crowd().send(r.t.Context(), 3, r.Wait, "a")
		time.Sleep(time.Second)
		permit.Release()
		c.goAt(2000, 2010, 2020)
	})
}

func TestOneKeysBacklogHarmsNoOtherKey(t *testing.T) {
	onFakeClock(t, "it does not count against a deadline", `[{"resource":"a","count":10,"intervalSec":60},{"resource":"a","count":1,"intervalSec":60,"key":"user"}]`, func(r *rig) {
		for i := range 10 {
			r.admits(1, 1, "a", user(strconv.Itoa(i)))
		}
		backlog := r.crowd().send(context.Background(), 100, r.Wait, "a", user("A"))
		ctx, cancel := context.WithTimeout(r.t.Context(), 90*time.Second)
		defer cancel()
		r.crowd().send(ctx, 1, r.Wait, "a", user("B")).goAt(60000)
		backlog.done.Wait()
	})
	onFakeClock(t, "each pace has its own longest wait", `[{"resource":"a","count":100,"controlBehavior":2},{"resource":"a","count":1,"controlBehavior":2,"maxQueueingTimeMs":5000,"key":"user"}]`, func(r *rig) {
		c := r.crowd().send(r.t.Context(), 3, r.Acquire, "a", user("A"))
		time.Sleep(995 * time.Millisecond)
		c.send(r.t.Context(), 1, r.Acquire, "a", user("B")).goAt(0, 1005, 2005, 995)
	})
}

func TestACallThatNeedsTwoBusyRulesDoesNotStarve(t *testing.T) {
	onFakeClock(t, "a resource's slot and a user's", `[{"resource":"a","count":1,"grade":0},{"resource":"*","count":1,"grade":0,"key":"user"}]`, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
		var others sync.WaitGroup
		for _, call := range [][2]string{{"a", "B"}, {"a", "C"}, {"b", "A"}, {"b", "A"}} {
			others.Go(func() {
				for ctx.Err() == nil {
					if permit, err := r.Wait(ctx, call[0], user(call[1])); err == nil {
						time.Sleep(time.Second)
						permit.Release()
					}
				}
			})
			time.Sleep(250 * time.Millisecond)
		}
		if _, err := r.Wait(ctx, "a", user("A")); err != nil || time.Since(r.start) > 6*time.Second {
			r.t.Errorf("ended at %v with error %v", time.Since(r.start), err)
		}
		cancel()
		others.Wait()
	})
}

// Whatever the mix of rules, keys, cancellations and edits, every waiter ends and nothing is left held.
func TestRandomCrowdsAlwaysDrain(t *testing.T) {
	shapes := []string{
		`"resource":"a","grade":0`, `"resource":"*","grade":0,"key":"user"`, `"resource":"a","key":"user"`, `"resource":"*"`,
		`"resource":"b","controlBehavior":2`, `"resource":"b","controlBehavior":2,"key":"team"`, `"resource":"a","key":"team","algorithm":"token-bucket"`,
	}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		version := func() string {
			var chosen []string
			for _, shape := range shapes {
				if random.IntN(3) > 0 {
					chosen = append(chosen, fmt.Sprintf(`{%s,"count":%d}`, shape, 2+random.IntN(3)))
				}
			}
			return "[" + strings.Join(chosen, ",") + "]"
		}
		onFakeClock(t, fmt.Sprint("seed ", seed), version(), func(r *rig) {
			var callers sync.WaitGroup
			for range 150 {
				name, work, impatient := []string{"a", "b"}[random.IntN(2)], time.Duration(random.IntN(300))*time.Millisecond, random.IntN(4) == 0
				attrs := []registry.Attr{user(strconv.Itoa(random.IntN(4))), registry.Key("team", strconv.Itoa(random.IntN(2))), registry.Cost(1 + random.IntN(2))}
				callers.Go(func() {
					// With no deadline, a waiter that is never woken deadlocks the bubble.
					ctx, cancel := context.WithCancel(context.Background())
					defer cancel()
					if impatient {
						defer time.AfterFunc(work, cancel).Stop()
					}
					permit, err := r.Wait(ctx, name, attrs...)
					if err != nil && !impatient {
						r.t.Error(err)
					}
					time.Sleep(work)
					permit.Release()
				})
				if time.Sleep(time.Duration(random.IntN(3)) * 10 * time.Millisecond); random.IntN(20) == 0 {
					r.edit(version())
				}
			}
			callers.Wait()
			time.Sleep(time.Minute)
			for _, s := range r.Status().Rules {
				if s.InFlight != 0 || s.Waiters != 0 || s.Keys != 0 {
					r.t.Errorf("%v: left behind %+v", s.Rule, s)
				}
			}
		})
	}
}

func TestWaitersFollowTheRuleInForce(t *testing.T) {
	const perMinute = `{"resource":"a","count":1,"intervalSec":60}`
	for name, tc := range map[string]struct {
		before, after string
		want          []int
	}{
		"raised":       {perMinute, `{"resource":"a","count":1000}`, []int{0, 100, 100, 100}},
		"removed":      {perMinute, `[]`, []int{0, 100, 100, 100}},
		"made shadow":  {perMinute, `{"resource":"a","count":1,"intervalSec":60,"shadow":true}`, []int{0, 100, 100, 100}},
		"replaced":     {perMinute, `{"resource":"*","count":1}`, []int{0, 100, 1100, 2100}},
		"cut":          {`{"resource":"a","count":1}`, `{"resource":"a","count":1,"intervalSec":5}`, []int{0, 5000, 10000, 15000}},
		"cut to zero":  {perMinute, `{"resource":"a","count":0}`, []int{0, turnedAway, turnedAway, turnedAway}},
		"pace raised":  {`{"resource":"a","count":1,"controlBehavior":2}`, `{"resource":"a","count":10,"controlBehavior":2}`, []int{0, 190, 290, 390}},
		"another rule": {`{"resource":"a","count":1,"controlBehavior":2}`, `[{"resource":"b","count":1},{"resource":"a","count":1,"controlBehavior":2}]`, []int{0, 1000, 2000, 3000}},
	} {
		onFakeClock(t, name, tc.before, func(r *rig) {
			c := r.crowd().send(r.t.Context(), 4, r.Wait, "a")
			time.Sleep(100 * time.Millisecond)
			r.edit(tc.after)
			c.goAt(tc.want...)
		})
	}
	onFakeClock(t, "an edit frees a caller behind the head", `{"resource":"a","count":1,"limitApp":"default","key":"user"}`, func(r *rig) {
		c := r.crowd().send(r.t.Context(), 3, r.Wait, "a").send(r.t.Context(), 1, r.Wait, "a", registry.Origin("vip"))
		r.edit(`[{"resource":"a","count":1,"key":"user"},{"resource":"a","count":0,"limitApp":"vip"}]`)
		synctest.Wait()
		if waiters := r.Status().Rules[0].Waiters; waiters != 2 {
			r.t.Errorf("%d callers wait, want 2", waiters)
		}
		c.goAt(0, 1000, 2000, turnedAway)
	})
}

func TestQueuesAreBounded(t *testing.T) {
	onFakeClock(t, "by the longest wait", `{"resource":"a","count":10,"controlBehavior":2,"maxQueueingTimeMs":200}`, func(r *rig) {
		c := r.crowd().send(r.t.Context(), 3, r.Acquire, "a")
		if refusal := r.refuses(registry.QueueFull, "a"); refusal.RetryAfter() != 300*time.Millisecond {
			r.t.Errorf("retry after %v", refusal.RetryAfter())
		}
		c.send(r.t.Context(), 1, r.Wait, "a").goAt(0, 100, 200, 300)
	})
	onFakeClock(t, "by the longest wait after a cut", `{"resource":"a","count":10,"controlBehavior":2}`, func(r *rig) {
		c := r.crowd().send(r.t.Context(), 2, r.Wait, "a").send(r.t.Context(), 1, r.Acquire, "a")
		r.edit(`{"resource":"a","count":0.1,"controlBehavior":2}`)
		c.goAt(0, 10000, turnedAway)
		if at := c.ends[2].at; at > time.Second {
			r.t.Errorf("the paced call waited %v", at)
		}
	})
	onFakeClock(t, "by capacity", `{"resource":"a","count":10,"algorithm":"leaky-bucket","capacity":2}`, func(r *rig) {
		r.crowd().send(r.t.Context(), 4, r.Wait, "a").goAt(0, 100, 200, turnedAway)
	})
	onFakeClock(t, "to nothing", `{"resource":"a","count":10,"controlBehavior":2,"maxQueueingTimeMs":0}`, func(r *rig) {
		r.crowd().send(r.t.Context(), 2, r.Acquire, "a").goAt(0, turnedAway)
	})
	for _, algorithm := range []string{"fixed-window", "sliding-window"} {
		onFakeClock(t, "by a deadline under "+algorithm, `{"resource":"a","count":3,"intervalSec":10,"algorithm":"`+algorithm+`"}`, func(r *rig) {
			ctx, cancel := context.WithTimeout(r.t.Context(), 12*time.Second)
			defer cancel()
			c := r.crowd().send(ctx, 9, r.Wait, "a")
			c.goAt(0, 0, 0, 10000, 10000, 10000, turnedAway, turnedAway, turnedAway)
			if last := c.ends[8]; last.at != 0 || !errors.Is(last.err, context.DeadlineExceeded) {
				r.t.Errorf("the last caller ended at %v with %v", last.at, last.err)
			}
		})
	}
}

func TestWaitersLeaveNothingBehind(t *testing.T) {
	onFakeClock(t, "when cancelled", `{"resource":"a","count":1,"intervalSec":3600}`, func(r *rig) {
		r.admits(1, 1, "a")
		ctx, cancel := context.WithCancel(r.t.Context())
		c := r.crowd().send(ctx, 1000, r.Wait, "a")
		cancel()
		c.done.Wait()
		for _, end := range c.ends {
			if end.at != 0 || !errors.Is(end.err, context.Canceled) {
				r.t.Fatalf("a caller ended at %v with %v", end.at, end.err)
			}
		}
		if waiters := r.Status().Rules[0].Waiters; waiters != 0 {
			r.t.Errorf("%d callers still wait", waiters)
		}
		time.Sleep(time.Hour)
		r.admits(1, 2, "a")
	})
	onFakeClock(t, "when a timeout races a release", `{"resource":"a","count":8,"grade":0}`, func(r *rig) {
		for round := range 200 {
			all := r.hold("a", registry.Cost(8))
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
			c := r.crowd().send(ctx, 8, r.Wait, "a")
			time.Sleep(time.Second + time.Duration(round%2))
			all.Release()
			c.done.Wait()
			cancel()
		}
		r.hold("a", registry.Cost(8))
	})
	onFakeClock(t, "when the registry closes", `{"resource":"a","count":1,"intervalSec":3600,"key":"user"}`, func(r *rig) {
		c := r.crowd().send(context.Background(), 3, r.Wait, "a")
		r.Close()
		c.goAt(0, turnedAway, turnedAway)
		r.refusal(registry.Closed, c.ends[2].err)
	})
}
