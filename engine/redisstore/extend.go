package redisstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const scanCount = 1000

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
			s.warnNotExtended(err)
		}
		s.editing.Lock()
		if s.lengthened[r.prefix] == r {
			delete(s.lengthened, r.prefix)
		}
		s.editing.Unlock()
	}
}

// extendReported puts off the expiry of the keys that b reports to an edited
// rule's old version, once Redis has them. Another instance's scan may be over by
// then. The caller holds the lane's lock, and b has only reports.
func (s *Store) extendReported(b *batch) {
	keys := map[*rule][]string{}
	for _, c := range b.calls {
		if t := &c.terms[0]; slices.ContainsFunc(c.terms, func(t term) bool { return t.rule.successor.Load() != nil }) {
			keys[t.rule] = append(keys[t.rule], t.key)
		}
	}
	if len(keys) == 0 {
		return
	}
	s.spawn(func() {
		if !b.succeeds() {
			return
		}
		for r := range keys {
			if err := s.extendKeys(keys[r], s.lifeOf(r)); err != nil && s.ctx.Err() == nil {
				s.warnNotExtended(err)
			}
		}
	})
}

func (s *Store) warnNotExtended(err error) {
	s.logger.Warn("could not extend the keys of an edited rule: idle keys may lose their usage",
		"redis", s.location, "error", err)
}

// lifeOf returns how long r's keys must last under the rules now in force.
func (s *Store) lifeOf(r *rule) (life time.Duration) {
	for _, sibling := range s.rules.Load().lineages[r.Lineage] { // They share their keys.
		p := s.planOf(sibling)
		life = max(life, p.base.recovery())
		for _, l := range p.overrides {
			life = max(life, l.recovery())
		}
	}
	return life + heartbeatEvery
}

func (s *Store) extendRule(r *rule) error {
	life := s.lifeOf(r)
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
