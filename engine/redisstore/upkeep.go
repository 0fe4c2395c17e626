package redisstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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
	scanCount      = 1000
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
		// The script tells a rule's siblings from its old versions by their coming in one call.
		c := &call{began: s.now()}
		for _, sibling := range siblings {
			if t := s.newTerm(&engine.Claim{Rule: sibling.SharedRule, Cost: 1}); t.limit.size > 0 {
				t.action = 0
				c.terms = append(c.terms, t)
			}
		}
		if len(c.terms) > 0 {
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

// extend puts off the expiry of keys whose rule an edit has made slower to
// recover. Otherwise a key that gets no call soon would expire with its usage.
func (s *Store) extend() {
	s.editing.Lock()
	rules := slices.Collect(maps.Values(s.lengthened))
	s.editing.Unlock()
	for _, r := range rules {
		if s.lanesDown.Load() > 0 {
			return
		}
		if err := s.extendRule(r); err != nil {
			if _, refused := errors.AsType[redis.Error](err); !refused {
				return // It is tried again once Redis answers.
			}
			s.logger.Warn("could not extend the keys of an edited rule: idle keys may lose their usage",
				"redis", s.location, "error", err)
		}
		s.editing.Lock()
		if s.lengthened[r.prefix] == r {
			delete(s.lengthened, r.prefix)
		}
		s.editing.Unlock()
	}
}

func (s *Store) extendRule(r *rule) error {
	var life time.Duration
	for _, sibling := range s.rules.Load().lineages[r.Lineage] { // They share their keys.
		p := s.planOf(sibling)
		life = max(life, p.base.recovery())
		for _, l := range p.overrides {
			life = max(life, l.recovery())
		}
	}
	life += heartbeatEvery
	if !r.Keyed {
		return s.extendKeys([]string{r.plainKey}, life)
	}
	// One instance scans for all.
	const elect = `redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) return redis.call('GET', KEYS[1])`
	election := fmt.Sprintf("%sextend:%d", r.prefix, life.Milliseconds())
	elected, err := s.client.Eval(s.ctx, elect, []string{election}, s.instance, lease.Milliseconds()).Text()
	if err != nil || elected != s.instance {
		return err
	}
	scan := func(ctx context.Context, server redis.Cmdable) error {
		for cursor := uint64(0); ; {
			keys, next, err := server.Scan(ctx, cursor, r.prefix+"{*", scanCount).Result()
			if err == nil {
				err = s.extendKeys(keys, life)
			}
			if cursor = next; err != nil || cursor == 0 {
				return err
			}
		}
	}
	scanShard := func(ctx context.Context, shard *redis.Client) error { return scan(ctx, shard) }
	switch client := s.client.(type) {
	case *redis.ClusterClient:
		return client.ForEachMaster(s.ctx, scanShard)
	case *redis.Ring:
		return client.ForEachShard(s.ctx, scanShard)
	}
	return scan(s.ctx, s.client)
}

func (s *Store) extendKeys(keys []string, life time.Duration) error {
	// PEXPIRE's own GT option needs Redis 7.
	const source = `if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end return 0`
	pipeline := s.client.Pipeline()
	for _, key := range keys {
		pipeline.Eval(s.ctx, source, []string{key}, life.Milliseconds())
	}
	_, err := pipeline.Exec(s.ctx)
	return err
}
