package redisstore

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const scanCount = 1000

// What elect.lua returns to an instance that is not to scan.
const (
	askAgain = 0
	covered  = -1
)

var errAway = errors.New("the server is away")

// A scan extends the keys of a keyed rule. One instance makes it for all, and
// another takes over if that one stops.
type scan struct {
	began int64 // in Redis's milliseconds; zero until this instance is elected

	mu     sync.Mutex
	places map[string]scanPlace // by address, so that a lost one holds up no other
}

type scanPlace struct {
	cursor uint64
	done   bool
}

// scanFor reports whether this instance or another has extended the keys of edit.
func (s *Store) scanFor(edit *lengthening, life time.Duration) (done bool, err error) {
	key := scansKey(edit.rule.prefix, life)
	if edit.began == 0 {
		began, err := s.elect(key, edit)
		switch {
		case err != nil && s.sharded:
			// Only the election's server may be lost, so each instance sees to the others itself.
			return false, errors.Join(err, s.scanServers(edit, life, func() {}))
		case err != nil || began == askAgain:
			return false, err
		case began == covered:
			return true, nil
		}
		edit.began, edit.places = began, map[string]scanPlace{}
	}
	// If a renewal is lost, another instance scans too.
	renew := func() {
		_ = s.onServerOf(key, func(ctx context.Context) error { return s.client.PExpire(ctx, key, lease).Err() })
	}
	if err := s.scanServers(edit, life, renew); err != nil {
		renew()
		return false, err
	}
	began := edit.began
	return true, s.onServerOf(key, func(ctx context.Context) error {
		const finish = `redis.call('HSET', KEYS[1], 'finished', ARGV[1]) return redis.call('PEXPIRE', KEYS[1], ARGV[2])`
		return s.client.Eval(ctx, finish, []string{key}, began, lease.Milliseconds()).Err()
	})
}

func (s *Store) elect(key string, edit *lengthening) (int64, error) {
	var began int64
	if err := s.onServerOf(key, func(ctx context.Context) (err error) {
		began, err = s.client.Eval(ctx, electLua, []string{key},
			s.instance, s.ageOf(edit.at).Milliseconds(), lease.Milliseconds(), heartbeatEvery.Milliseconds()).Int64()
		return err
	}); err != nil {
		return 0, err
	}
	return began, nil
}

// onServerOf runs a job patiently, unless the server of key is known to be away.
func (s *Store) onServerOf(key string, job func(context.Context) error) error {
	if s.laneOf(key).current() == nil {
		return errAway
	}
	return s.patiently(job)
}

func (s *Store) scanServers(edit *lengthening, life time.Duration, afterPage func()) error {
	scanShard := func(_ context.Context, shard *redis.Client) error {
		return s.scanServer(shard.Options().Addr, shard, edit, life, afterPage)
	}
	switch client := s.client.(type) {
	case *redis.ClusterClient:
		return client.ForEachMaster(s.ctx, scanShard)
	case *redis.Ring:
		return client.ForEachShard(s.ctx, scanShard)
	}
	return s.scanServer("", s.client, edit, life, afterPage)
}

// scanServer goes on from where the last try on this server stopped.
func (s *Store) scanServer(addr string, server redis.Cmdable, edit *lengthening, life time.Duration, afterPage func()) error {
	for place := edit.placeOn(addr); !place.done; afterPage() {
		if l, ok := s.lanes.Load(addr); ok && l.(*lane).current() == nil {
			return errAway
		}
		var keys []string
		var next uint64
		cursor := place.cursor
		if err := s.patiently(func(ctx context.Context) (err error) {
			keys, next, err = server.Scan(ctx, cursor, edit.rule.prefix+"{*", scanCount).Result()
			return err
		}); err != nil {
			return err
		}
		if err := s.extendKeys(s.ctx, keys, life, edit.at); err != nil {
			return err
		}
		place = scanPlace{cursor: next, done: next == 0}
		edit.moveTo(addr, place)
	}
	return nil
}

func (c *scan) placeOn(addr string) scanPlace {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.places[addr]
}

func (c *scan) moveTo(addr string, place scanPlace) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.places[addr] = place
}
