package redisstore_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// patience is the longest that a test waits for anything. As a store's timeout,
// it keeps a busy machine from looking like an outage.
const patience = 20 * time.Second

// A dialer makes clients with go-redis's default settings.
type dialer func() redis.UniversalClient

func single(addr string) dialer {
	return func() redis.UniversalClient { return redis.NewClient(&redis.Options{Addr: addr}) }
}

func clustered(cluster redistest.Cluster) dialer {
	return func() redis.UniversalClient {
		return redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs()})
	}
}

func failover(f redistest.Failover) dialer {
	return func() redis.UniversalClient {
		return redis.NewFailoverClient(&redis.FailoverOptions{MasterName: redistest.MasterName, SentinelAddrs: []string{f.Sentinel.Addr()}})
	}
}

// An instance is one registry. All instances of one test share their quotas.
type instance struct {
	*registry.Registry
	t      *testing.T
	shared bool
}

// join starts an instance whose rules are all cluster rules or, with no dialer, all local.
func join(t *testing.T, dial dialer, document string, opts ...redisstore.Option) instance {
	t.Helper()
	options := []registry.Option{registry.WithLogger(slog.New(slog.DiscardHandler))}
	if dial != nil {
		client := dial()
		t.Cleanup(func() { client.Close() })
		opts = append([]redisstore.Option{redisstore.WithPrefix(t.Name()), redisstore.WithTimeout(patience)}, opts...)
		options = append(options, registry.WithStore(redisstore.New(client, opts...)))
	}
	in := instance{registry.New(options...), t, dial != nil}
	t.Cleanup(func() { in.Close() })
	in.push(document)
	return in
}

// joinAll starts n instances, and waits until each has counted the others.
func joinAll(t *testing.T, n int, dial dialer, document string, opts ...redisstore.Option) []instance {
	t.Helper()
	fleet := make([]instance, n)
	for i := range fleet {
		fleet[i] = join(t, dial, document, opts...)
	}
	for _, in := range fleet {
		in.await("all instances", func(s engine.StoreStatus) bool { return s.Instances == n && !s.Fallback })
	}
	return fleet
}

// push applies the rules of an array without its brackets. A rule that starts
// with "{ " stays local.
func (in instance) push(document string) {
	in.t.Helper()
	if in.shared {
		document = strings.ReplaceAll(document, `{"resource"`, `{"clusterMode":true,"resource"`)
	}
	apply(in.t, in.Registry, "["+document+"]")
}

func apply(t *testing.T, reg *registry.Registry, document string) {
	t.Helper()
	set, err := rules.Parse([]byte(document))
	if err == nil {
		err = reg.Apply(set)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (in instance) admits(calls int, resource string, attrs ...registry.Attr) (admitted int) {
	for range calls {
		if in.Allow(resource, attrs...) {
			admitted++
		}
	}
	return admitted
}

func (in instance) want(want, calls int, resource string, attrs ...registry.Attr) {
	in.t.Helper()
	if got := in.admits(calls, resource, attrs...); got != want {
		in.t.Fatalf("%s: admitted %d of %d, want %d (store: %+v)", resource, got, calls, want, in.Status().Store)
	}
}

// refusal makes a call to "r" that must be refused for the given reason, and returns its retry time.
func (in instance) refusal(reason registry.Reason, attrs ...registry.Attr) time.Duration {
	in.t.Helper()
	_, err := in.Acquire(context.Background(), "r", attrs...)
	return wantRefusal(in.t, err, reason)
}

func wantRefusal(t *testing.T, err error, reason registry.Reason) time.Duration {
	t.Helper()
	refusal, ok := errors.AsType[*registry.Refusal](err)
	if !ok || refusal.Reason != reason {
		t.Fatalf("got %v, want a refusal: %v", err, reason)
	}
	return refusal.RetryAfter()
}

func (in instance) store() engine.StoreStatus { return *in.Status().Store }

func (in instance) await(what string, done func(engine.StoreStatus) bool) {
	in.t.Helper()
	testenv.Eventually(in.t, patience, what, func() bool { return done(in.store()) })
}

func (in instance) awaitFallback() {
	in.t.Helper()
	in.await("the fallback", func(s engine.StoreStatus) bool { return s.Fallback })
}

func (in instance) awaitRedis() {
	in.t.Helper()
	in.await("Redis", func(s engine.StoreStatus) bool { return !s.Fallback && s.Instances > 0 })
}

func user(name string) registry.Attr { return registry.Key("user", name) }

// together runs job in n goroutines that start at once, and sums what they return.
func together(n int, job func(i int) int) int {
	var sum atomic.Int64
	var all sync.WaitGroup
	start := make(chan struct{})
	for i := range n {
		all.Go(func() {
			<-start
			sum.Add(int64(job(i)))
		})
	}
	close(start)
	all.Wait()
	return int(sum.Load())
}
