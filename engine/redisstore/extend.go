package redisstore

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// A key expires once it has recovered, and takes on an edit at its next call. So
// after an edit that makes a rule slower to recover, an idle key would expire with
// its usage, or look recovered to an instance that learns of the edit later. The
// store therefore extends each key, by a call that charges nothing.

// extendedAtOnce keeps the batches that callers wait behind short.
const extendedAtOnce = 64

// A backlog is the lineages whose keys are yet to be extended, each with the last
// time that this instance can have written one under a faster rule.
type backlog struct {
	mu    sync.Mutex
	since map[string]int64
}

func (b *backlog) add(lineage string, now int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.since[lineage] = now
}

func (b *backlog) snapshot() map[string]int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.since)
}

// remove keeps a lineage that has been added again since the given time.
func (b *backlog) remove(lineage string, since int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.since[lineage] == since {
		delete(b.since, lineage)
	}
}

// noteStragglers adds the lineages that calls have just written under a version
// that an edit outlasts. The scan for that edit may be over by now.
func (s *Store) noteStragglers(calls []*call) {
	for _, c := range calls {
		for i := range c.terms {
			if t := &c.terms[i]; t.rule.outlasted() && t.action&(charges|extends) != 0 {
				s.backlog.add(t.rule.Lineage, s.now())
			}
		}
	}
}

// extend works off the backlog. What fails is tried again at the next turn.
func (s *Store) extend() {
	s.editing.Lock() // An edit adds its lineages one by one, and then its rules.
	keyed, set := s.backlog.snapshot(), s.rules.Load()
	s.editing.Unlock()
	for lineage, since := range keyed {
		siblings := set.lineages[lineage]
		if len(siblings) > 0 && siblings[0].Keyed {
			continue
		}
		if len(siblings) == 0 || s.extendKeys(s.newExtension(siblings), []string{siblings[0].plainKey}) == nil {
			s.backlog.remove(lineage, since)
		}
		delete(keyed, lineage)
	}
	if len(keyed) == 0 {
		s.scan = nil
		return
	}
	if s.scan == nil || !s.scan.serves(set, keyed) {
		s.scan = s.newScan(set, keyed)
	}
	done, err := s.scan.advance()
	if _, refused := errors.AsType[redis.Error](err); refused && s.lanesDown.Load() == 0 && !s.scan.warned {
		s.scan.warned = true
		s.logger.Warn("Redis refuses the scan after an edit: until it succeeds, idle keys may lose their usage",
			"redis", s.location, "error", err)
	}
	if done {
		for lineage, since := range keyed {
			s.backlog.remove(lineage, since)
		}
		s.scan = nil
	}
}

// An extension brings the keys of one lineage under its rules.
type extension struct {
	siblings   []*rule
	overridden map[string]string // key values, by their key in Redis
	// If the rules have overrides and their keys also hash a name or an origin, a
	// key's limit is not known. It then only gets this life, the longest of any.
	life time.Duration
}

func (s *Store) newExtension(siblings []*rule) *extension {
	e := &extension{siblings: siblings, overridden: map[string]string{}}
	if siblings[0].ByNameOrOrigin && slices.ContainsFunc(siblings, func(r *rule) bool { return len(r.Overrides) > 0 }) {
		e.life = s.longestRecovery(siblings) + heartbeatEvery
		return e
	}
	for _, r := range siblings {
		for value := range r.Overrides {
			e.overridden[quotaKey(r.prefix, "", "", value)] = value
		}
	}
	return e
}

func (s *Store) longestRecovery(siblings []*rule) (longest time.Duration) {
	for _, r := range siblings {
		p := s.planOf(r)
		longest = max(longest, p.base.recovery())
		for _, l := range p.overrides {
			longest = max(longest, l.recovery())
		}
	}
	return longest
}

func (s *Store) extendKeys(e *extension, keys []string) error {
	if e.life > 0 {
		return s.putOffExpiry(keys, e.life)
	}
	for some := range slices.Chunk(keys, extendedAtOnce) {
		var batches []*batch
		for _, key := range some {
			if c := s.look(e.siblings, key, e.overridden[key], extends); c != nil {
				batches = append(batches, s.laneOf(key).submit(c))
			}
		}
		if slices.ContainsFunc(batches, func(b *batch) bool { return !b.succeeds() }) {
			return errAway
		}
	}
	return nil
}

func (s *Store) putOffExpiry(keys []string, life time.Duration) error {
	// PEXPIRE's own GT option needs Redis 7.
	const source = `if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end return 0`
	pipeline := s.client.Pipeline()
	for _, key := range keys {
		pipeline.Eval(s.ctx, source, []string{key}, life.Milliseconds())
	}
	_, err := pipeline.Exec(s.ctx)
	return err
}
