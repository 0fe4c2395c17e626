package redisstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const scanCount = 1000

// A lengthening is an edit that has made a rule slower to recover.
type lengthening struct {
	rule *rule
	at   int64
}

// extend puts off the expiry of the keys that were written before a lengthening.
// Otherwise a key that gets no call soon would expire with its usage.
func (s *Store) extend() {
	s.editing.Lock()
	edits := slices.Collect(maps.Values(s.lengthened))
	s.editing.Unlock()
	for _, edit := range edits {
		if s.lanesDown.Load() > 0 {
			return
		}
		done, err := s.extendRule(edit)
		if _, refused := errors.AsType[redis.Error](err); refused {
			s.warnNotExtended(err)
		} else if err != nil {
			return // It is tried again once Redis answers.
		} else if !done {
			continue
		}
		s.editing.Lock()
		if s.lengthened[edit.rule.prefix] == edit {
			delete(s.lengthened, edit.rule.prefix)
		}
		s.editing.Unlock()
	}
}

// extendStragglers puts off the expiry of the keys that calls have just written
// under a rule's old version. The scan for the edit may be over by now.
func (s *Store) extendStragglers(calls []*call) {
	var keys map[*rule][]string
	for _, c := range calls {
		for i := range c.terms {
			if t := &c.terms[i]; t.rule.successor.Load() != nil {
				if keys == nil {
					keys = map[*rule][]string{}
				}
				keys[t.rule] = append(keys[t.rule], t.key)
			}
		}
	}
	for r, keys := range keys {
		s.spawn(func() {
			if err := s.extendKeys(keys, s.lifeOf(r)); err != nil && s.ctx.Err() == nil {
				s.warnNotExtended(err)
			}
		})
	}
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

// extendRule reports false if it is too early for another scan.
func (s *Store) extendRule(edit lengthening) (done bool, err error) {
	life := s.lifeOf(edit.rule)
	if !edit.rule.Keyed {
		return true, s.extendKeys([]string{edit.rule.plainKey}, life)
	}
	outcome, err := s.elect(edit, life)
	if outcome == elected {
		return true, s.extendAll(edit.rule, life)
	}
	return outcome == covered, err
}

// An election is what elect.lua tells an instance that needs a scan.
type election string

const (
	elected election = "elected" // it scans for all
	covered election = "covered" // a scan began after its edit, and so finds the keys that it wrote
	later   election = "later"   // a scan began before its edit, and only just
)

func (s *Store) elect(edit lengthening, life time.Duration) (election, error) {
	key, age := scannerKey(edit.rule.prefix, life), time.Duration(s.now()-edit.at)
	outcome, err := s.client.Eval(s.ctx, electLua, []string{key},
		s.instance, age.Milliseconds(), lease.Milliseconds(), heartbeatEvery.Milliseconds()).Text()
	return election(outcome), err
}

func (s *Store) extendAll(r *rule, life time.Duration) error {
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
