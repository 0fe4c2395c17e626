package main

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/store/memory"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
)

// The resource and the key of most per-key rules.
const (
	orders  = "/api/order"
	userKey = "user"
	perUser = `"key":"user"`
)

func user(value string) registry.Attr { return registry.Key(userKey, value) }

// keyRows time one call among many known keys.
func keyRows(s scale) []harness.Row {
	count := s.of(131_072)
	name := harness.Thousands(count) + " keys"
	// Keys that always come in one order lie in that order in every contender's memory.
	var shuffled []string
	for round := range uint64(8) {
		for _, i := range rand.New(rand.NewPCG(round, 0)).Perm(count) {
			shuffled = append(shuffled, "user-"+strconv.Itoa(i))
		}
	}
	// The count is too small to be lent from. The interval is short enough for every call to pass.
	small := quota{250 * int(s), time.Second / time.Duration(runtime.GOMAXPROCS(0))}
	return slices.Concat(
		keyRowsFor(name, quota{1_000_000, time.Minute}, numbered("user-%d", count)),
		keyRowsFor(name+" in random order, a small count", small, shuffled),
	)
}

func keyRowsFor(name string, q quota, keys []string) (rows []harness.Row) {
	for _, algorithm := range bucketAndDefault() {
		rows = append(rows, oneAndAll(len(keys), harness.AllAdmitted, func(load harness.Load) harness.Row {
			return harness.Row{
				Name:    name + ", " + algorithm.name,
				Figures: timed(harness.Times(2), harness.NoAllocs),
				Ours: oursCalling(load, func(t testing.TB) harness.Call {
					reg := keyed(t, q.fields(), algorithm.fields)
					return func(i int) bool { return reg.Allow(orders, user(keys[i])) }
				}),
				Peers: []harness.Contender{
					calling("go-limiter", load, goLimiterStore(q, keys)),
					calling("throttled", load, throttledGCRA(q, keys)),
					calling("ulule/limiter", load, ululeLimiter(q, keys)),
					calling("juju/ratelimit", load, jujuRatelimit(q, keys)),
					calling("x/time/rate", load, xTimeRate(q, keys)),
				},
			}
		})...)
	}
	return rows
}

func goLimiterStore(q quota, keys []string) peer {
	return func(t testing.TB) harness.Call {
		take := goLimiter(t, q)
		return func(i int) bool { return take(keys[i]) }
	}
}

// keyed returns a registry with one per-user rule, whose table must not overflow.
func keyed(t testing.TB, fields ...string) *registry.Registry {
	reg := guarding(t, []string{rule(orders, append(fields, perUser)...)})
	t.Cleanup(func() {
		if shared := totals(reg).Overflowed; shared > 0 {
			t.Fatalf("%d calls had no quota of their own", shared)
		}
	})
	return reg
}

func throttledGCRA(q quota, keys []string) peer {
	return func(t testing.TB) harness.Call {
		store, err := memstore.NewCtx(0) // with no cap it is a plain map, its faster form
		harness.Check(t, err)
		gcra, err := throttled.NewGCRARateLimiterCtx(store,
			throttled.RateQuota{MaxRate: throttled.PerDuration(q.count, q.interval), MaxBurst: q.count - 1})
		harness.Check(t, err)
		ctx := t.Context()
		return func(i int) bool {
			limited, _, err := gcra.RateLimitCtx(ctx, keys[i], 1)
			return !limited && err == nil
		}
	}
}

func ululeLimiter(q quota, keys []string) peer {
	return func(t testing.TB) harness.Call {
		windows := ulule.New(memory.NewStore(), ulule.Rate{Limit: int64(q.count), Period: q.interval})
		ctx := t.Context()
		return func(i int) bool {
			state, err := windows.Get(ctx, keys[i])
			return !state.Reached && err == nil
		}
	}
}
