// Package redisstore keeps the usage of cluster rules in Redis, so that all
// instances of a service share one limit. Give a [Store] to registry.WithStore.
//
// It works with a single server, Redis Cluster and Sentinel, and with a client
// at its default settings: a call waits for Redis only for a short timeout, and
// is never sent twice. While Redis is away, each instance judges calls by its
// own share of the limit. docs/cluster.md has the details.
package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/engine"
)

const defaultTimeout = 100 * time.Millisecond

// A Store is one instance's connection to the shared usage. It serves one
// registry, which calls its methods and closes it.
type Store struct {
	client   redis.UniversalClient
	hasty    redis.UniversalClient // the client with the store's timeout; nil if it cannot have one
	sharded  bool                  // keys may be on different servers
	location string
	scope    string
	timeout  time.Duration
	take     script
	beat     *redis.Script
	instance string
	epoch    time.Time

	// Start sets these.
	prefix   string
	logger   *slog.Logger
	mainLane *lane

	ctx      context.Context // ends with Close
	cancel   context.CancelFunc
	spawning sync.Mutex
	running  sync.WaitGroup
	closing  sync.Once

	editing   sync.Mutex
	rules     atomic.Pointer[ruleSet]
	backlog   backlog
	scan      *scan // the one that extend is waiting for, or making
	serials   atomic.Uint64
	refreshed int // the last rule that refresh read

	routed     atomic.Bool // a cluster client has its slot map
	addingLane sync.Mutex
	lanes      sync.Map // a cluster's, by address
	refusals   refusals
	judging    sync.Mutex // makes a local verdict on several claims one step

	instances      atomic.Int64
	beatLink       *link // of the last heartbeat
	holdCountUntil int64

	reached       atomic.Bool
	lanesDown     atomic.Int32
	fallbackCalls atomic.Uint64
	health        sync.Mutex
	since         time.Time
	lastError     error
}

var _ engine.Store = (*Store)(nil)

// An Option changes a default of [New].
type Option func(*Store)

// WithPrefix names the group of instances that share quotas. By default the name
// is the location of the registry's rule source or, with no source, the path of
// the main module. Set it when instances reach one source by different addresses.
func WithPrefix(prefix string) Option { return func(s *Store) { s.scope = prefix } }

// WithTimeout sets how long a round trip may take before Redis counts as away.
// The default, which a value of zero or less keeps, is 100 ms.
func WithTimeout(timeout time.Duration) Option {
	return func(s *Store) {
		if timeout > 0 {
			s.timeout = timeout
		}
	}
}

// New returns a store that uses client. It does not dial. The client stays the
// caller's: close it after the registry.
func New(client redis.UniversalClient, opts ...Option) *Store {
	s := &Store{
		client: client, sharded: true, location: locationOf(client), timeout: defaultTimeout,
		take: newScript(algorithmsLua + generalLua + takeLua), beat: redis.NewScript(heartbeatLua),
		instance: rand.Text(), epoch: time.Now(), backlog: backlog{since: map[string]int64{}},
	}
	for _, opt := range opts {
		opt(s)
	}
	if single, ok := client.(*redis.Client); ok {
		// The copies share the client's connections, and give up on a silent one.
		s.client, s.hasty, s.sharded = single.WithTimeout(s.patience()), single.WithTimeout(s.timeout), false
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.rules.Store(new(ruleSet))
	return s
}

// locationOf names the servers of client, as far as go-redis tells them.
func locationOf(client redis.UniversalClient) string {
	var addrs []string
	switch client := client.(type) {
	case *redis.Client:
		addrs = []string{client.Options().Addr}
	case *redis.ClusterClient:
		addrs = client.Options().Addrs
	case *redis.Ring:
		addrs = slices.Sorted(maps.Values(client.Options().Addrs))
	}
	switch {
	case len(addrs) == 0:
		return "Redis"
	case addrs[0] == "FailoverClient": // go-redis's placeholder; it keeps the Sentinels and the master to itself
		return "Redis behind Sentinel"
	}
	return "redis://" + strings.Join(addrs, ",")
}

// patience bounds work that no caller waits for, which may have to dial first.
func (s *Store) patience() time.Duration { return max(time.Second, 2*s.timeout) }

func (s *Store) now() int64 { return int64(time.Since(s.epoch)) }

// Start implements [engine.Store].
func (s *Store) Start(scope string, logger *slog.Logger) {
	if s.scope == "" {
		s.scope = scope
	}
	s.prefix, s.logger = keyPrefix(s.scope), logger
	s.mainLane = s.newLane()
	s.every(s.heartbeat)
	s.every(s.refresh)
	s.every(s.extend)
	s.every(s.sweep)
}

// spawn runs job in a goroutine that Close waits for. After Close it returns false.
func (s *Store) spawn(job func()) bool {
	s.spawning.Lock()
	defer s.spawning.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Go(job)
	return true
}

// Close implements [engine.Store]. If Redis hangs, a goroutine may stay inside a
// cluster client until that client times out or is closed.
func (s *Store) Close() error {
	s.closing.Do(func() {
		if s.mainLane == nil {
			return
		}
		s.leave()
		s.spawning.Lock()
		s.cancel()
		s.spawning.Unlock()

		closed := errors.New("the store is closed")
		s.mainLane.fail(s.mainLane.current(), "", closed)
		s.addingLane.Lock()
		for _, l := range s.lanes.Range {
			l.(*lane).fail(l.(*lane).current(), "", closed)
		}
		s.addingLane.Unlock()

		stopped := make(chan struct{})
		go func() {
			s.running.Wait()
			close(stopped)
		}()
		select {
		case <-stopped:
		case <-time.After(s.patience() + s.timeout):
		}
	})
	return nil
}
