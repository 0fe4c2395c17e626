package redisstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// A lengthening is an edit that has made a rule slower to recover.
type lengthening struct {
	rule *rule
	at   int64
	scan // only extend uses it
}

func (s *Store) ageOf(t int64) time.Duration { return time.Duration(s.now() - t) }

// extend puts off the expiry of the keys that were written before a lengthening,
// and marks them with its time. Otherwise a key that gets no call soon would expire
// with its usage, or look recovered to an instance that learns of the edit later.
func (s *Store) extend() {
	s.editing.Lock()
	edits := slices.Collect(maps.Values(s.lengthened))
	s.editing.Unlock()
	for _, edit := range edits {
		done, err := s.extendRule(edit)
		// During an outage Redis also refuses what it will take later.
		if _, refused := errors.AsType[redis.Error](err); refused && s.lanesDown.Load() == 0 {
			s.warnNotExtended(err)
		} else if err != nil || !done {
			continue
		}
		s.editing.Lock()
		if s.lengthened[edit.rule.prefix] == edit {
			delete(s.lengthened, edit.rule.prefix)
		}
		s.editing.Unlock()
	}
}

func (s *Store) extendRule(edit *lengthening) (done bool, err error) {
	life := s.lifeOf(edit.rule)
	if edit.rule.Keyed {
		return s.scanFor(edit, life)
	}
	return true, s.onServerOf(edit.rule.plainKey, func(ctx context.Context) error {
		return s.extendKeys(ctx, []string{edit.rule.plainKey}, life, edit.at)
	})
}

// extendStragglers extends the keys that calls have just written under a rule's
// old version. The scan for the edit may be over by now.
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
			if err := s.extendKeys(s.ctx, keys, s.lifeOf(r), r.successor.Load().born); err != nil && s.ctx.Err() == nil {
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

func (s *Store) extendKeys(ctx context.Context, keys []string, life time.Duration, edited int64) error {
	pipeline := s.client.Pipeline()
	for _, key := range keys {
		pipeline.Eval(ctx, s.extendKey.source, []string{key}, life.Milliseconds(), s.ageOf(edited).Microseconds())
	}
	_, err := pipeline.Exec(ctx)
	return err
}
