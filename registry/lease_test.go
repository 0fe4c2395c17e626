package registry_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

// oneUser is a call's only key.
type oneUser string

func (u oneUser) Key(string) string { return string(u) }

// busyRules runs a story for each rule that lends calls. Its argument writes the rule with a count.
func busyRules(t *testing.T, count int, story func(r *rig, withCount func(int) string)) {
	for _, algorithm := range rateAlgorithms[:3] {
		for _, key := range []string{"", `,"key":"user"`} {
			withCount := func(count int) string {
				return fmt.Sprintf(`{"resource":"a","count":%d,"algorithm":%q%s}`, count, algorithm, key)
			}
			onFakeClock(t, withCount(count), withCount(count), func(r *rig) { story(r, withCount) })
		}
	}
}

func (r *rig) decide() registry.Decision {
	decision := r.Decide(r.t.Context(), registry.Call{Resource: "a", Keys: oneUser("A")})
	decision.Permit.Release()
	return decision
}

func TestABusyRuleCountsEveryCall(t *testing.T) {
	busyRules(t, 65535, func(r *rig, withCount func(int) string) {
		for range 3 {
			r.admits(65535, 70000, "a", user("A"))
			time.Sleep(time.Second)
		}
		r.admits(1000, 1000, "a", user("A"))
		if s := r.Status().Rules[0]; s.Admitted != 3*65535+1000 || s.Refused != 3*(70000-65535) {
			r.t.Errorf("status is %+v", s)
		}
		// The last calls are charged soon after they were made, not at the next call.
		r.admits(1000, 1000, "a", user("A"))
		time.Sleep(2 * time.Second)
		r.edit(withCount(5))
		r.admits(5, 10, "a", user("A"))
	})
}

func TestABusyRuleTellsEachCallWhatRemains(t *testing.T) {
	const count = 20_000
	busyRules(t, count, func(r *rig, _ func(int) string) {
		random := rand.New(rand.NewPCG(1, 2))
		for left := int64(count); left > 0; {
			verb := random.IntN(4)
			for range min(left, 1+random.Int64N(200)) {
				switch left--; verb {
				case 0:
					r.admits(1, 1, "a", user("A"))
				case 1:
					r.hold("a", user("A")).Release()
				default:
					if d := r.decide(); !d.Admitted() || d.Remaining != left || d.Limit != count || d.Window != time.Second || d.Reset <= 0 || d.Reset > time.Second {
						r.t.Fatalf("with %d left, the decision is %+v", left, d)
					}
				}
			}
		}
		if d, s := r.decide(), r.Status().Rules[0]; d.Admitted() || s.Admitted != count || s.InFlight != 0 {
			r.t.Errorf("past the limit, the decision is %+v and the status %+v", d, s)
		}
	})
}

func TestAnEditOfABusyRuleHoldsFromTheNextCall(t *testing.T) {
	busyRules(t, 100_000, func(r *rig, withCount func(int) string) {
		for range 1000 {
			r.hold("a", user("A")).Release()
		}
		r.edit(withCount(0))
		r.refuses(registry.OverLimit, "a", user("A"))
		r.edit(withCount(100_000))
		r.admits(99_000, 100_000, "a", user("A"))
	})
}

func TestAnEditOfABusyRuleMintsNothing(t *testing.T) {
	for _, key := range []string{"", `,"key":"user"`} {
		for _, algorithm := range rateAlgorithms[:2] {
			every := func(seconds int) string {
				return fmt.Sprintf(`{"resource":"a","count":10000,"intervalSec":%d,"algorithm":%q%s}`, seconds, algorithm, key)
			}
			onFakeClock(t, every(1), every(1), func(r *rig) {
				r.admits(9000, 9000, "a", user("A"))
				time.Sleep(995 * time.Millisecond)
				r.admits(200, 200, "a", user("A"))
				r.edit(every(3600))
				time.Sleep(20 * time.Millisecond)
				r.admits(800, 20_000, "a", user("A"))
			})
		}
		refilling := func(count int) string {
			return fmt.Sprintf(`{"resource":"a","count":%d,"capacity":100000,"algorithm":"token-bucket"%s}`, count, key)
		}
		onFakeClock(t, refilling(1_000_000), refilling(1_000_000), func(r *rig) {
			r.admits(99_000, 99_000, "a", user("A"))
			r.edit(refilling(1))
			time.Sleep(20 * time.Millisecond)
			r.admits(1000, 20_000, "a", user("A"))
		})
	}
}

func TestABusyRuleChargesACostInFull(t *testing.T) {
	const count, cost = 100_000, 7
	for name, call := range map[string]func(r *rig, cost int){
		"Allow":   func(r *rig, cost int) { r.admits(1, 1, "a", user("A"), registry.Cost(cost)) },
		"Acquire": func(r *rig, cost int) { r.hold("a", user("A"), registry.Cost(cost)).Release() },
		"Decide": func(r *rig, cost int) {
			r.Decide(r.t.Context(), registry.Call{Resource: "a", Keys: oneUser("A"), Cost: cost}).Permit.Release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			busyRules(t, count, func(r *rig, _ func(int) string) {
				for range 1000 {
					call(r, 1)
					call(r, cost)
				}
				r.admits(count-1000*(1+cost), count, "a", user("A"))
			})
		})
	}
}

// That a key is lent calls shows only in when they stop counting.
func TestABusyKeysLastCallsCountUntilTheirTickEnds(t *testing.T) {
	onFakeClock(t, "sliding window", `{"resource":"a","count":100000,"key":"user"}`, func(r *rig) {
		r.admits(100, 100, "a", user("A"))
		time.Sleep(1005 * time.Millisecond)
		if left := r.decide().Remaining; left >= 99_999 || left < 99_899 {
			r.t.Errorf("%d calls remain before the tick is a second old", left)
		}
		time.Sleep(5 * time.Millisecond)
		if left := r.decide().Remaining; left != 99_998 {
			r.t.Errorf("%d calls remain once it is, want 99998", left)
		}
	})
}

func TestAClosedRegistryLendsNothing(t *testing.T) {
	busyRules(t, 100_000, func(r *rig, _ func(int) string) {
		r.admits(1000, 1000, "a", user("A"))
		r.Close()
		r.admits(1000, 1000, "a", user("A"))
		time.Sleep(time.Second)
		r.admits(100_000, 100_001, "a", user("A"))
	})
}

func TestRacingCallersGetExactlyEachKeysCount(t *testing.T) {
	const keys, count = 8, 3000
	onFakeClock(t, "while other keys come and go", fmt.Sprintf(`{"resource":"a","count":%d,"intervalSec":4,"key":"user"}`, count), func(r *rig) {
		for round := range 3 {
			var admitted [keys]atomic.Int64
			together(16, func(caller int) {
				for i := range 2 * count {
					key := (caller + i) % keys
					admitted[key].Add(int64(r.count(1, "a", user(strconv.Itoa(key)))))
					if r.Allow("a", user(fmt.Sprint(round, caller, i/4))); i%500 == 0 {
						time.Sleep(10 * time.Millisecond) // wakes at the same instant as a tick ends
					}
				}
			})
			for key := range admitted {
				if got := admitted[key].Load(); got != count {
					r.t.Fatalf("round %d: key %d had %d calls", round, key, got)
				}
			}
			time.Sleep(7780 * time.Millisecond) // so that a sweep falls within the next round
		}
	})
}
