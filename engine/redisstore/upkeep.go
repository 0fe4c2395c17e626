package redisstore

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/engine"
)

const (
	heartbeatEvery = time.Second
	// lease is how long an instance counts as live after a heartbeat.
	lease = 3500 * time.Millisecond
	// refreshedRules is the most rules whose remainder is read in one second.
	refreshedRules = 256
)

// every runs job now and then once a second, until Close.
func (s *Store) every(job func()) {
	s.spawn(func() {
		ticker := time.NewTicker(heartbeatEvery)
		defer ticker.Stop()
		for s.ctx.Err() == nil {
			job()
			select {
			case <-s.ctx.Done():
			case <-ticker.C:
			}
		}
	})
}

// patiently runs a job that uses the client, and stops waiting for it after a
// while, whatever the client's own timeouts are.
func (s *Store) patiently(job func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(s.ctx, s.patience(), fmt.Errorf("no answer within %v", s.patience()))
	defer cancel()
	result := make(chan error, 1)
	s.spawn(func() { result <- job(ctx) })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// heartbeat renews this instance's lease, and learns how many instances there are.
func (s *Store) heartbeat() {
	key := instancesKey(s.prefix)
	if cluster, ok := s.client.(*redis.ClusterClient); ok && !s.routed.Load() {
		s.routed.Store(s.patiently(func(ctx context.Context) error {
			_, err := cluster.MasterForKey(ctx, key)
			return err
		}) == nil)
	}
	l := s.laneOf(key)
	k := l.current()
	if k == nil {
		return
	}
	var reply []int64
	err := s.patiently(func(ctx context.Context) (err error) {
		reply, err = s.beat.Run(ctx, s.client, []string{key}, s.instance, lease.Milliseconds()).Int64Slice()
		return err
	})
	if err != nil {
		l.fail(k, key, err)
		return
	}
	live, rejoined := reply[0], reply[1] == 1
	// After an outage the others are late, not gone: wait until each has had its turn.
	if rejoined || k != s.beatLink {
		s.beatLink, s.holdCountUntil = k, s.now()+int64(lease)
	}
	if live > s.instances.Load() || s.now() >= s.holdCountUntil {
		s.instances.Store(live)
	}
	s.markReached()
}

// leave ends this instance's lease at once.
func (s *Store) leave() {
	key := instancesKey(s.prefix)
	if s.instances.Load() > 0 && s.laneOf(key).current() != nil {
		// If this fails, the lease runs out.
		_ = s.patiently(func(ctx context.Context) error { return s.client.ZRem(ctx, key, s.instance).Err() })
	}
}

// refresh reads what remains of rules that have one quota, so that an instance
// which gets no calls still knows of a quota that others have spent.
func (s *Store) refresh() {
	set := s.rules.Load()
	asked := map[*call]*batch{}
	for range min(len(set.list), refreshedRules) {
		s.refreshed = (s.refreshed + 1) % len(set.list)
		r := set.list[s.refreshed]
		siblings := set.lineages[r.Lineage]
		if r.Keyed || r != siblings[0] {
			continue
		}
		if c := s.look(siblings, r.plainKey, "", 0); c != nil {
			asked[c] = s.laneOf(r.plainKey).submit(c)
		}
	}
	for c, b := range asked {
		if b.succeeds() {
			for i := range c.terms {
				c.terms[i].seedShare(s.now())
			}
		}
	}
}

// look returns a call that charges nothing to the quota of a key value, or nil if
// Redis enforces no limit on it. The script tells a rule's siblings from its old
// versions by their coming in one call.
func (s *Store) look(siblings []*rule, key, value string, a action) *call {
	c := &call{began: s.now()}
	for _, sibling := range siblings {
		if t := s.termOf(sibling, &engine.Claim{Key: value, Cost: 1}); t.limit.size > 0 {
			t.key, t.action = key, a
			c.terms = append(c.terms, t)
		}
	}
	if len(c.terms) == 0 {
		return nil
	}
	return c
}
