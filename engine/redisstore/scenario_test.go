package redisstore_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
)

// A scenario must end the same whether its rules are local or in Redis. Redis
// keeps the real time, so scenarios use long intervals or bound by what elapsed.
type scenario struct {
	name, rules string
	run         func(t *testing.T, in instance)
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	backends := map[string]func(*testing.T) dialer{
		"local":    func(*testing.T) dialer { return nil },
		"single":   func(t *testing.T) dialer { return single(redistest.Start(t).Addr()) },
		"cluster":  func(t *testing.T) dialer { return clustered(redistest.StartCluster(t)) },
		"sentinel": func(t *testing.T) dialer { return failover(redistest.StartFailover(t, time.Minute)) },
	}
	for name, start := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dial := start(t)
			for _, s := range append(append(limitScenarios(), editScenarios()...), waitScenarios()...) {
				t.Run(s.name, func(t *testing.T) {
					in := join(t, dial, s.rules)
					s.run(t, in)
					if store := in.Status().Store; store != nil && store.FallbackCalls > 0 {
						t.Errorf("some calls were judged locally: %+v", store)
					}
				})
			}
		})
	}
}

// monthly is a rule on "r" whose window is unlikely to turn during a test, even a fixed one.
func monthly(algorithm string, count float64, more ...string) string {
	return fmt.Sprintf(`{"resource":"r","count":%v,"intervalSec":2592000,"algorithm":%q%s}`, count, algorithm, strings.Join(more, ""))
}

const (
	sliding = "sliding-window"
	fixed   = "fixed-window"
	bucket  = "token-bucket"
	paced   = "leaky-bucket"

	perUser = `,"key":"user"`
)

func limitScenarios() []scenario {
	const global, own = `{"resource":"r","count":10,"intervalSec":600}`, `{"resource":"r","count":3,"intervalSec":600,"key":"user"}`
	shareOut := func(_ *testing.T, in instance) {
		in.want(3, 100, "r", user("A"))
		in.want(3, 3, "r", user("B"))
		in.want(3, 3, "r", user("C"))
		in.want(1, 3, "r", user("D"))
		in.push(own)
		in.want(2, 5, "r", user("D"))
	}
	scenarios := []scenario{
		{"global then per user", global + "," + own, shareOut},
		{"per user then global", own + "," + global, shareOut},
		{"a flood by one user takes only its own", global + "," + own, func(t *testing.T, in instance) {
			if got := together(50, func(int) int { return in.admits(2, "r", user("A")) }); got != 3 {
				t.Fatalf("admitted %d", got)
			}
			in.push(global)
			in.want(7, 20, "r")
		}},
		{"a local rule's refusal charges no other", global + `,{ "resource":"r","count":3,"intervalSec":600,"key":"user"}`, func(_ *testing.T, in instance) {
			in.want(3, 100, "r", user("A"))
			in.push(global)
			in.want(7, 20, "r")
		}},
		{"a refusal charges no local rule", own + `,{ "resource":"r","count":10,"intervalSec":600},{ "resource":"r","count":1,"grade":0}`, func(_ *testing.T, in instance) {
			in.want(3, 100, "r", user("A"))
			in.refusal(registry.OverLimit, user("A"))
			in.push(`{ "resource":"r","count":10,"intervalSec":600},{ "resource":"r","count":1,"grade":0}`)
			in.want(7, 20, "r")
		}},
		{"a wide rule and a narrow one", `{"resource":"*","count":1000,"intervalSec":600},` + global, func(_ *testing.T, in instance) {
			in.want(10, 50, "r")
			in.want(1, 2, "other", registry.Cost(990))
			in.want(0, 1, "other")
		}},
		{"two intervals on one resource", `{"resource":"r","count":2,"intervalSec":0.05},{"resource":"r","count":5,"intervalSec":600}`, func(t *testing.T, in instance) {
			admitted := 0
			testenv.Eventually(t, patience, "five calls", func() bool { admitted += in.admits(1, "r"); return admitted == 5 })
			if after := in.refusal(registry.OverLimit); after < 500*time.Second {
				t.Errorf("retry after %v", after)
			}
		}},
		{"parts of a key stay apart", `{"resource":"r","count":1,"intervalSec":600,"key":"user","limitApp":"other"}`, func(_ *testing.T, in instance) {
			long := strings.Repeat("k", 1<<20)
			for _, parts := range [][2]string{{"a_b", "c"}, {"a", "b_c"}, {"a:b", "c"}, {"a", "b:c"}, {"{a}", "\x00"}, {"a", long}, {"a", long + "x"}, {"a", ""}} {
				in.want(1, 2, "r", registry.Origin(parts[0]), user(parts[1]))
			}
		}},
		{"each name of a regex has a quota", `{"resource":"job-.*","regex":true,"count":2,"intervalSec":600}`, func(_ *testing.T, in instance) {
			in.want(2, 5, "job-1")
			in.want(2, 5, "job-2")
		}},
		{"shadow", monthly(sliding, 5, `,"shadow":true`), func(t *testing.T, in instance) {
			in.want(100, 100, "r")
			if got := in.Status().Rules[0].ShadowRefused; got != 95 {
				t.Errorf("%d would be refused", got)
			}
			in.push(monthly(sliding, 7))
			in.want(2, 5, "r")
		}},
		{"a fraction", `{"resource":"r","count":0.5,"intervalSec":100}`, func(t *testing.T, in instance) {
			in.want(1, 3, "r")
			if after := in.refusal(registry.OverLimit); after <= 170*time.Second || after > 200*time.Second {
				t.Errorf("retry after %v", after)
			}
		}},
		{"a decision says what remains", `{"resource":"r","count":1,"intervalSec":100,"algorithm":"token-bucket","capacity":6}`, func(t *testing.T, in instance) {
			for i := range int64(7) {
				d := in.Decide(t.Context(), registry.Call{Resource: "r"})
				d.Permit.Release()
				if d.Admitted() != (i < 6) || d.Limit != 6 || d.Remaining != max(0, 5-i) || d.Reset < 70*time.Second || d.Reset > 100*time.Second {
					t.Fatalf("call %d: %+v", i, d)
				}
			}
		}},
	}
	for _, algorithm := range []string{sliding, fixed, bucket} {
		scenarios = append(scenarios,
			scenario{algorithm + " under 200 callers", monthly(algorithm, 1000), func(t *testing.T, in instance) {
				if got := together(200, func(int) int { return in.admits(6, "r") }); got != 1000 {
					t.Errorf("admitted %d", got)
				}
			}},
			scenario{algorithm + " costs", monthly(algorithm, 5), func(_ *testing.T, in instance) {
				in.refusal(registry.CostTooLarge, registry.Cost(6))
				in.refusal(registry.InvalidCost, registry.Cost(0))
				in.want(1, 3, "r", registry.Cost(3))
				in.refusal(registry.InvalidCost, registry.Cost(-1))
				in.want(2, 5, "r")
			}},
			scenario{algorithm + " overrides", monthly(algorithm, 5, perUser, `,"overrides":{"vip":10,"banned":0}`), func(_ *testing.T, in instance) {
				in.want(10, 20, "r", user("vip"))
				in.want(0, 20, "r", user("banned"))
				in.want(5, 20, "r", user("other"))
				in.want(5, 20, "r")
			}})
	}
	for _, algorithm := range []string{sliding, fixed, bucket, paced} {
		scenarios = append(scenarios,
			scenario{algorithm + " extremes", monthly(algorithm, 0), func(_ *testing.T, in instance) {
				in.refusal(registry.OverLimit)
				for _, count := range []float64{1, 1e-6} {
					in.push(monthly(algorithm, count, perUser))
					in.want(1, 3, "r", user(fmt.Sprint(count)))
				}
				in.push(fmt.Sprintf(`{"resource":"fast","count":1e9,"algorithm":%q},{"resource":"vast","count":1e12,"algorithm":%[1]q}`, algorithm))
				in.want(20, 20, "fast")
				in.want(1, 1, "vast", registry.Cost(1e12))
			}},
			scenario{algorithm + " keeps its retry time", fmt.Sprintf(`{"resource":"r","count":3,"intervalSec":0.15,"algorithm":%q}`, algorithm), func(t *testing.T, in instance) {
				for refusals := 0; refusals < 2; {
					if d := in.Decide(t.Context(), registry.Call{Resource: "r"}); !d.Admitted() {
						refusals++
						time.Sleep(d.RetryAfter + time.Millisecond)
						in.want(1, 1, "r")
					} else if algorithm == paced && !in.Allow("r") {
						refusals++ // Decide has queued for the pace.
					}
				}
			}})
	}
	return scenarios
}

func editScenarios() []scenario {
	scenarios := []scenario{
		{"a raise keeps what each key used", monthly(sliding, 10, perUser), func(_ *testing.T, in instance) {
			in.want(10, 12, "r", user("A"))
			in.push(monthly(sliding, 20, perUser))
			in.want(10, 30, "r", user("A"))
			in.want(20, 30, "r", user("B"))
		}},
		{"a raise ends a refusal at once", monthly(fixed, 1), func(_ *testing.T, in instance) {
			in.want(1, 3, "r")
			in.push(monthly(fixed, 100))
			in.want(99, 120, "r")
		}},
		{"a new interval keeps usage", `{"resource":"r","count":5,"intervalSec":600}`, func(_ *testing.T, in instance) {
			in.want(5, 6, "r")
			in.push(`{"resource":"r","count":8,"intervalSec":3600}`)
			in.want(3, 9, "r")
			in.push(`{"resource":"r","count":9,"intervalSec":60}`)
			in.want(1, 9, "r")
		}},
		{"a kill switch keeps usage", monthly(bucket, 5), func(_ *testing.T, in instance) {
			in.want(3, 3, "r")
			in.push(`{"resource":"r","count":0}`)
			in.want(0, 3, "r")
			in.push(monthly(bucket, 5))
			in.want(2, 9, "r")
		}},
		{"a kill switch beside a rule keeps its usage", monthly(sliding, 5), func(_ *testing.T, in instance) {
			in.want(3, 3, "r")
			in.push(monthly(sliding, 5) + "," + monthly(sliding, 0))
			in.want(0, 3, "r")
			in.push(monthly(sliding, 5))
			in.want(2, 9, "r")
		}},
		{"an added rule of the same interval starts fresh", monthly(sliding, 10), func(_ *testing.T, in instance) {
			in.want(6, 6, "r")
			in.push(monthly(sliding, 10) + "," + monthly(sliding, 3))
			in.want(3, 9, "r")
			in.push(monthly(sliding, 10))
			in.want(1, 9, "r")
		}},
		{"a removed rule of the same interval leaves nothing", monthly(sliding, 10) + "," + monthly(bucket, 5, `,"capacity":50`), func(_ *testing.T, in instance) {
			in.want(10, 20, "r")
			in.push(monthly(sliding, 10))
			in.want(0, 9, "r")
		}},
		{"a raise past a rule of the same interval keeps usage", monthly(sliding, 5) + "," + monthly(sliding, 10), func(_ *testing.T, in instance) {
			in.want(4, 4, "r")
			in.push(monthly(sliding, 12) + "," + monthly(sliding, 10))
			in.want(1, 1, "r")
			in.push(monthly(sliding, 12))
			in.want(7, 20, "r")
		}},
		{"an added interval starts fresh", monthly(sliding, 10), func(_ *testing.T, in instance) {
			in.want(4, 4, "r")
			in.push(monthly(sliding, 10) + `,{"resource":"r","count":5,"intervalSec":600}`)
			in.want(5, 9, "r")
			in.push(monthly(sliding, 10))
			in.want(1, 9, "r")
		}},
		{"an override applies to a used key", monthly(sliding, 5, perUser), func(_ *testing.T, in instance) {
			in.want(5, 9, "r", user("1"))
			in.push(monthly(sliding, 5, perUser, `,"overrides":{"1":8}`))
			in.want(3, 9, "r", user("1"))
			in.push(monthly(sliding, 5, perUser))
			in.want(0, 9, "r", user("1"))
		}},
		{"a drained bucket refills at its new rate", monthly(bucket, 5), func(_ *testing.T, in instance) {
			in.want(5, 6, "r")
			in.push(`{"resource":"r","count":10,"intervalSec":0.2,"algorithm":"token-bucket"}`)
			time.Sleep(210 * time.Millisecond)
			in.want(1, 1, "r", registry.Cost(10))
		}},
		{"a rule that becomes shared, then local again", `{ "resource":"r","count":5,"intervalSec":600}`, func(_ *testing.T, in instance) {
			in.want(2, 2, "r")
			in.push(`{"resource":"r","count":5,"intervalSec":600}`)
			in.want(3, 9, "r")
			in.push(`{ "resource":"r","count":6,"intervalSec":600}`)
			in.want(1, 9, "r")
		}},
	}
	for _, from := range []string{sliding, fixed, bucket} {
		scenarios = append(scenarios, scenario{"toggling a " + from, monthly(from, 1000), func(_ *testing.T, in instance) {
			in.want(1, 1, "r", registry.Cost(998))
			in.push(monthly(from, 10))
			in.admits(1, "r", registry.Cost(3))
			in.push(monthly(from, 1000))
			in.want(2, 9, "r")
		}})
		for _, to := range []string{sliding, fixed, bucket} {
			if to != from {
				scenarios = append(scenarios, scenario{from + " becomes " + to, monthly(from, 10), func(_ *testing.T, in instance) {
					in.want(6, 6, "r")
					in.push(monthly(to, 50))
					in.want(4, 60, "r")
				}})
			}
		}
	}
	return scenarios
}

func waitScenarios() []scenario {
	waits := func(t *testing.T, in instance) int {
		ctx, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(patience, cancel).Stop()
		permit, err := in.Wait(ctx, "r")
		if err != nil {
			t.Error(err)
			return 0
		}
		permit.Release()
		return 1
	}
	freedBy := func(edit string) func(*testing.T, instance) {
		return func(t *testing.T, in instance) {
			in.want(1, 2, "r")
			went := make(chan int)
			go func() { went <- together(5, func(int) int { return waits(t, in) }) }()
			testenv.Eventually(t, patience, "five waiters", func() bool { return in.Status().Rules[0].Waiters == 5 })
			in.push(edit)
			<-went
		}
	}
	return []scenario{
		{"each waiter is charged", `{"resource":"r","count":5,"intervalSec":0.05}`, func(t *testing.T, in instance) {
			began := time.Now()
			together(50, func(int) int { return waits(t, in) })
			if took := time.Since(began); took < 9*50*time.Millisecond {
				t.Errorf("ten windows of calls went in %v", took)
			}
		}},
		{"a pace spaces its queue", `{"resource":"r","count":50,"controlBehavior":2,"maxQueueingTimeMs":20000}`, func(t *testing.T, in instance) {
			began := time.Now()
			together(11, func(int) int {
				if err := in.Do(t.Context(), "r", func(context.Context) error { return nil }); err != nil {
					t.Error(err)
				}
				return 0
			})
			if took := time.Since(began); took < 10*20*time.Millisecond-time.Millisecond {
				t.Errorf("eleven calls went in %v", took)
			}
		}},
		{"a pace refuses past its longest wait", monthly(paced, 10), func(_ *testing.T, in instance) {
			in.want(1, 3, "r")
			in.refusal(registry.QueueFull)
		}},
		{"a raise frees waiters", monthly(sliding, 1), freedBy(`{"resource":"r","count":1000}`)},
		{"a raise frees paced waiters", monthly(paced, 1), freedBy(`{"resource":"r","count":1000,"controlBehavior":2}`)},
		{"a removal frees waiters", monthly(sliding, 1), freedBy(``)},
		{"a wait that cannot end fails at once", monthly(sliding, 5), func(t *testing.T, in instance) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			_, err := in.Wait(ctx, "r", registry.Cost(6))
			wantRefusal(t, err, registry.CostTooLarge)
			in.want(1, 1, "r", registry.Cost(5))
			_, err = in.Wait(ctx, "r")
			wantRefusal(t, err, registry.DeadlineUnmet)
		}},
	}
}
