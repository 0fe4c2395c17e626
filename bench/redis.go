package main

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	redisrate "github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/registry"
)

const redisCallers = 64

// A redisJob is a load on a limit that Redis keeps for each key.
type redisJob struct {
	name          string
	callers, keys int
	quota         quota
	want          harness.Want
	times         float64 // the target
}

// redisRows count the calls a second that a limit in a real Redis judges.
func redisRows() (rows []harness.Row) {
	roomy, tight := quota{100_000_000, time.Minute}, quota{100, time.Second}
	for _, job := range []redisJob{
		{"64 callers, one key", redisCallers, 1, roomy, harness.AllAdmitted, 5},
		{"64 callers, 1,000 keys", redisCallers, 1000, roomy, harness.AllAdmitted, 2},
		{"one caller", 1, 1, roomy, harness.AllAdmitted, 0.9},
		{"64 callers far over the limit", redisCallers, 1, tight, harness.HeldTo(tight.perSecond()), 50},
	} {
		for _, algorithm := range bucketAndDefault() {
			rows = append(rows, job.row(algorithm))
		}
	}
	return rows
}

func (job redisJob) row(algorithm variant) harness.Row {
	load := harness.Load{Callers: job.callers, Span: job.keys, Want: job.want, Unit: harness.PerSecond}
	keys := numbered("user-%d", job.keys)
	var addr string // ours is set up first, and starts the server for both
	return harness.Row{
		Name:    "Redis, " + job.name + ", " + algorithm.name,
		Needs:   "redis-server",
		Figures: []harness.Figure{{Unit: harness.PerSecond, Target: harness.Target{harness.Times(job.times)}}},
		Ours: oursCalling(load, func(t testing.TB) harness.Call {
			addr = redistest.Start(t).Addr()
			reg := sharing(t, addr, rule(orders, job.quota.fields(), algorithm.fields, perUser, `"clusterMode":true`))
			return func(i int) bool { return reg.Allow(orders, user(keys[i])) }
		}),
		Peers: []harness.Contender{calling("redis_rate", load, func(t testing.TB) harness.Call {
			return redisRate(t, addr, job.quota, keys)
		})},
	}
}

// dialRedis returns a client with a connection for each caller, so none waits for the pool.
func dialRedis(t testing.TB, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, PoolSize: redisCallers})
	t.Cleanup(func() { harness.Check(t, client.Close()) })
	return client
}

// sharing returns a registry none of whose calls may be judged without Redis.
func sharing(t testing.TB, addr, written string) *registry.Registry {
	store := redisstore.New(dialRedis(t, addr), redisstore.WithTimeout(5*time.Second))
	reg := guarding(t, []string{written}, registry.WithStore(store))
	t.Cleanup(func() {
		if status := reg.Status().Store; !status.Reached || status.FallbackCalls > 0 {
			t.Fatalf("calls were judged without Redis: %+v", *status)
		}
	})
	return reg
}

func redisRate(t testing.TB, addr string, q quota, keys []string) harness.Call {
	gcra := redisrate.NewLimiter(dialRedis(t, addr))
	limit := redisrate.Limit{Rate: q.count, Burst: q.count, Period: q.interval}
	var failures atomic.Int64
	t.Cleanup(func() {
		if n := failures.Load(); n > 0 {
			t.Fatalf("%d calls failed", n)
		}
	})
	return func(i int) bool {
		result, err := gcra.Allow(context.Background(), keys[i], limit)
		if err != nil {
			failures.Add(1)
			return false
		}
		return result.Allowed == 1
	}
}
