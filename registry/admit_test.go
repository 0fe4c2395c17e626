package registry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

var rateAlgorithms = []string{"sliding-window", "fixed-window", "token-bucket", "leaky-bucket"}

func TestRefusals(t *testing.T) {
	// An unrelated regex keeps calls off the short paths, which must give the same answers.
	for _, other := range []string{"", `,{"resource":"x.*","regex":true,"count":1}`} {
		onFakeClock(t, "names the rule that holds longest and a true retry time",
			`[{"id":"fast","resource":"a","count":2},{"id":"slow","resource":"a","count":2,"intervalSec":60},{"id":"only","resource":"b","count":1}`+other+`]`,
			func(r *rig) {
				for resource, want := range map[string]string{"a": "slow", "b": "only"} {
					r.count(2, resource)
					refusal := r.refuses(registry.OverLimit, resource)
					if refusal.Rule.ID != want || !strings.Contains(refusal.Error(), "retry in") {
						r.t.Errorf("got %v, want a refusal by %s", &refusal, want)
					}
					time.Sleep(refusal.RetryAfter() - 1)
					r.admits(0, 1, resource)
					time.Sleep(time.Nanosecond)
					r.admits(1, 1, resource)
				}
			})
		onFakeClock(t, "bad costs take nothing", `[{"resource":"a","count":1,"algorithm":"token-bucket","capacity":5}`+other+`]`, func(r *rig) {
			for _, cost := range []int{0, -1, math.MinInt} {
				r.admits(0, 1, "a", registry.Cost(cost))
				r.refuses(registry.InvalidCost, "a", registry.Cost(cost))
			}
			for _, cost := range []int{6, math.MaxInt} {
				r.admits(0, 1, "a", registry.Cost(cost))
				_, err := r.Wait(r.t.Context(), "a", registry.Cost(cost))
				r.refusal(registry.CostTooLarge, err)
			}
			r.admits(1, 2, "a", registry.Cost(5))
		})
	}
	for _, algorithm := range rateAlgorithms {
		onFakeClock(t, "count 0 under "+algorithm, fmt.Sprintf(`{"resource":"a","count":0,"algorithm":%q}`, algorithm), func(r *rig) {
			r.admits(0, 3, "a")
			_, err := r.Wait(r.t.Context(), "a")
			if refusal := r.refusal(registry.OverLimit, err); !refusal.RetryAt.IsZero() {
				r.t.Errorf("a retry is promised at %v", refusal.RetryAt)
			}
		})
	}
	onFakeClock(t, "an ended context takes nothing", `{"resource":"a","count":1}`, func(r *rig) {
		ctx, cancel := context.WithCancel(r.t.Context())
		cancel()
		if _, err := r.Acquire(ctx, "a"); !errors.Is(err, context.Canceled) {
			r.t.Errorf("got %v", err)
		}
		r.admits(1, 2, "a")
	})
}

func TestARefusedCallCostsNothing(t *testing.T) {
	const total, each = `{"resource":"a","count":10,"intervalSec":60}`, `{"resource":"a","count":3,"intervalSec":60,"key":"user"}`
	for name, document := range map[string]string{
		"total first":   "[" + total + "," + each + "]",
		"total last":    "[" + each + "," + total + "]",
		"total is wide": `[{"resource":"*","count":10,"intervalSec":60},` + each + "]",
	} {
		onFakeClock(t, name, document, func(r *rig) {
			r.admits(3, 100, "a", user("A"))
			r.admits(3, 3, "a", user("B"))
			r.admits(3, 3, "a", user("C"))
			r.admits(1, 3, "a", user("D"))
		})
	}
	onFakeClock(t, "a full concurrency rule spares the rate", `[{"resource":"a","count":1,"grade":0},{"resource":"a","count":3}]`, func(r *rig) {
		permit := r.hold("a")
		r.admits(0, 10, "a")
		permit.Release()
		r.admits(2, 10, "a")
	})
}

func TestSlots(t *testing.T) {
	for name, rule := range map[string]string{
		"plain":   `{"resource":"a","count":1,"grade":0}`,
		"per key": `{"resource":"a","count":1,"grade":0,"key":"user"}`,
		"wide":    `[{"resource":"a","count":99},{"resource":"*","count":1,"grade":0}]`,
	} {
		onFakeClock(t, name+": a second release frees nobody", rule, func(r *rig) {
			first := r.hold("a")
			first.Release()
			second := r.hold("a")
			first.Release()
			registry.Permit{}.Release()
			r.refuses(registry.OverLimit, "a")
			second.Release()
			r.admits(2, 2, "a")
		})
		onFakeClock(t, name+": a panic frees the slot", rule, func(r *rig) {
			defer func() {
				if recover() == nil {
					r.t.Error("the panic was swallowed")
				}
				r.hold("a")
			}()
			_ = r.Do(r.t.Context(), "a", func(context.Context) error { panic("in fn") })
		})
	}
	onFakeClock(t, "permits end in any order, and any number of times", `{"resource":"a","count":1e6,"grade":0}`, func(r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		var permits []registry.Permit
		out := map[int]int64{}
		for step := range 20_000 {
			if random.IntN(5) < 2 || len(permits) == 0 {
				cost := 1 + random.IntN(10)/9
				out[len(permits)], permits = int64(cost), append(permits, r.hold("a", registry.Cost(cost)))
			} else {
				// Recent permits end soonest, so seats are reused while their old permits are still about.
				for range 10 {
					i := len(permits) - 1 - random.IntN(min(len(permits), 1<<random.IntN(9)))
					permits[i].Release()
					delete(out, i)
				}
			}
			var want int64
			for _, cost := range out {
				want += cost
			}
			if got := r.Status().Rules[0].InFlight; got != want {
				r.t.Fatalf("step %d: %d in flight, want %d", step, got, want)
			}
		}
	})
	onFakeClock(t, "a cost takes as many slots", `{"resource":"a","count":5,"grade":0}`, func(r *rig) {
		permit := r.hold("a", registry.Cost(4))
		r.refuses(registry.OverLimit, "a", registry.Cost(2))
		permit.Release()
		r.hold("a", registry.Cost(5))
	})
	onFakeClock(t, "a later rule sees calls in flight", `{"resource":"a","count":100}`, func(r *rig) {
		first, _ := r.hold("a"), r.hold("a")
		r.edit(`{"resource":"a","count":2,"grade":0}`)
		r.refuses(registry.OverLimit, "a")
		first.Release()
		r.hold("a")
	})
}

func TestShadowRules(t *testing.T) {
	const shadow = `{"resource":"a","count":5,"intervalSec":60,"shadow":true}`
	onFakeClock(t, "count, and keep their usage when enforced", shadow, func(r *rig) {
		r.admits(100, 100, "a")
		if s := r.Status().Rules[0]; s.ShadowRefused != 95 || s.Admitted != 5 || s.Refused != 0 {
			r.t.Errorf("status is %+v", s)
		}
		r.edit(`{"resource":"a","count":7,"intervalSec":60}`)
		r.admits(2, 10, "a")
	})
	onFakeClock(t, "delay nothing", `{"resource":"a","count":10,"controlBehavior":2,"shadow":true}`, func(r *rig) {
		r.crowd().send(r.t.Context(), 8, r.Acquire, "a").goAt(0, 0, 0, 0, 0, 0, 0, 0)
		if s := r.Status().Rules[0]; s.ShadowRefused != 2 {
			r.t.Errorf("%d would be refused, want the 2 beyond a queue of 500 ms", s.ShadowRefused)
		}
	})
	onFakeClock(t, "count every call in flight", `{"resource":"a","count":1,"grade":0,"key":"user","shadow":true}`, func(r *rig) {
		first, _ := r.hold("a", user("A")), r.hold("a", user("A"))
		r.edit(`{"resource":"a","count":1,"grade":0,"key":"user"}`)
		first.Release()
		r.admits(0, 1, "a", user("A"))
	})
}

func TestDecideReportsTheTightestQuota(t *testing.T) {
	onFakeClock(t, "bucket", `[{"resource":"/a","count":1,"algorithm":"token-bucket","capacity":6},{"resource":"*","count":99},{"resource":"/a","count":9,"grade":0}]`, func(r *rig) {
		for call := int64(1); call <= 7; call++ {
			got := r.Decide(r.t.Context(), registry.Call{Method: "GET", Resource: "/a"})
			want := registry.Decision{Permit: got.Permit, Rule: r.Status().Rules[0].Rule, Limit: 6, Window: 6 * time.Second, Remaining: 6 - call, Reset: time.Second}
			if call == 7 {
				want.Reason, want.Remaining, want.RetryAfter = registry.OverLimit, 0, time.Second
			}
			if got != want || (got.Err() == nil) != got.Admitted() {
				r.t.Errorf("call %d: got %+v, want %+v", call, got, want)
			}
		}
	})
}

func TestAFloodedRuleOpensOnTime(t *testing.T) {
	onFakeClock(t, "after a pause in the flood", `{"resource":"a","count":1}`, func(r *rig) {
		for range 3 {
			r.admits(1, 1000, "a")
			time.Sleep(time.Second)
		}
	})
	onFakeClock(t, "after Close has stopped the timers", `{"resource":"a","count":1}`, func(r *rig) {
		r.admits(1, 1000, "a")
		r.Close()
		r.admits(0, 1000, "a")
		time.Sleep(time.Second)
		r.admits(1, 1000, "a")
	})
}

func TestApplyNeedsASetAndAnOpenRegistry(t *testing.T) {
	r := newRig(t, `{"resource":"a","count":0}`)
	if r.Apply(nil) == nil {
		t.Error("a nil set was applied")
	}
	if err := errors.Join(r.Close(), r.Close()); err != nil {
		t.Error(err)
	}
	r.admits(0, 1, "a")
}
