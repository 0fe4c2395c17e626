package main

import (
	"fmt"
	"sync"
	"testing"
	"time"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/config"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/hotspot"
	"github.com/alibaba/sentinel-golang/core/isolation"
	"github.com/alibaba/sentinel-golang/core/stat"
	"github.com/alibaba/sentinel-golang/logging"
	"github.com/juju/ratelimit"
	"github.com/sethvargo/go-limiter/memorystore"
	"golang.org/x/time/rate"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
)

// A quota is a limit in the terms that every peer understands.
type quota struct {
	count    int
	interval time.Duration
}

func (q quota) perSecond() float64 { return float64(q.count) / q.interval.Seconds() }

// fields writes the quota as a rule does.
func (q quota) fields() string {
	return fmt.Sprintf(`"count":%d,"intervalSec":%g`, q.count, q.interval.Seconds())
}

// A limiter reports whether a call with this name or key may go.
type limiter func(name string) bool

// byName gives a lookup by name to a peer that has none: a map and an RWMutex.
type byName[L any] struct {
	mu       sync.RWMutex
	limiters map[string]*L
	create   func() *L
}

func newByName[L any](create func() *L) *byName[L] {
	return &byName[L]{limiters: map[string]*L{}, create: create}
}

func (b *byName[L]) get(name string) *L {
	b.mu.RLock()
	found := b.limiters[name]
	b.mu.RUnlock()
	if found != nil {
		return found
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limiters[name] == nil {
		b.limiters[name] = b.create()
	}
	return b.limiters[name]
}

// A peer sets a library up, and returns a call for each of its names.
type peer func(testing.TB) harness.Call

func xTimeRate(q quota, names []string) peer {
	return func(testing.TB) harness.Call {
		buckets := newByName(func() *rate.Limiter { return rate.NewLimiter(rate.Limit(q.perSecond()), q.count) })
		return func(i int) bool { return buckets.get(names[i]).Allow() }
	}
}

func jujuRatelimit(q quota, names []string) peer {
	return func(testing.TB) harness.Call {
		buckets := newByName(func() *ratelimit.Bucket { return ratelimit.NewBucketWithRate(q.perSecond(), int64(q.count)) })
		return func(i int) bool { return buckets.get(names[i]).TakeAvailable(1) == 1 }
	}
}

func goLimiter(t testing.TB, q quota) limiter {
	ctx := t.Context()
	store, err := memorystore.New(&memorystore.Config{Tokens: uint64(q.count), Interval: q.interval})
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, store.Close(ctx)) })
	return func(key string) bool {
		_, _, _, ok, err := store.Take(ctx, key)
		return ok && err == nil
	}
}

// startSentinel sets sentinel-golang up with no files and no background work.
func startSentinel(t testing.TB) {
	logging.ResetGlobalLoggerLevel(logging.ErrorLevel)
	settings := config.NewDefaultConfig()
	settings.Sentinel.Log.Logger = logging.NewConsoleLogger()
	settings.Sentinel.Log.Metric.FlushIntervalSec = 0
	settings.Sentinel.Stat.System = config.SystemStatConfig{}
	harness.Check(t, sentinel.InitWithConfig(settings))
	t.Cleanup(func() { resetSentinel(t) })
}

// resetSentinel empties sentinel-golang's process-wide state.
func resetSentinel(t testing.TB) {
	harness.Check(t, flow.ClearRules())
	harness.Check(t, isolation.ClearRules())
	harness.Check(t, hotspot.ClearRules())
	stat.ResetResourceNodeMap()
}

// enter is a sentinel-golang call that ends as soon as it is admitted.
func enter(resource string, opts ...sentinel.EntryOption) bool {
	entry, blocked := sentinel.Entry(resource, opts...)
	if blocked != nil {
		return false
	}
	entry.Exit()
	return true
}
