package redisstore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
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

// A scan extends the keys of some keyed lineages, in one pass over each server.
// One instance makes it for all, and another takes over if that one stops.
type scan struct {
	store    *Store
	lineages map[string]int64 // as in the backlog

	extensions map[string]*extension // by the prefix of their keys
	pattern    string
	key        string // of the election; the same for instances that want the same done

	began   int64    // in Redis's milliseconds; zero until this instance is elected
	scanned sync.Map // the addresses of the servers that are done
	warned  bool
}

func (s *Store) newScan(set *ruleSet, lineages map[string]int64) *scan {
	c := &scan{store: s, lineages: lineages, extensions: map[string]*extension{}, pattern: s.prefix + "*:{*"}
	digest := sha256.New()
	for _, lineage := range slices.Sorted(maps.Keys(lineages)) {
		siblings := set.lineages[lineage]
		c.extensions[siblings[0].prefix] = s.newExtension(siblings)
		if len(lineages) == 1 {
			c.pattern = siblings[0].prefix + "{*"
		}
		for _, r := range siblings {
			fmt.Fprintln(digest, r.prefix, r.Spec, r.Overrides)
		}
	}
	c.key = scansKey(s.prefix, digest.Sum(nil))
	return c
}

// serves reports whether c is the scan for this backlog and these rules.
func (c *scan) serves(set *ruleSet, lineages map[string]int64) bool {
	for _, e := range c.extensions {
		if !slices.Equal(e.siblings, set.lineages[e.siblings[0].Lineage]) {
			return false
		}
	}
	return maps.Equal(c.lineages, lineages)
}

// advance reports whether this instance or another has finished the scan.
func (c *scan) advance() (done bool, err error) {
	if c.began == 0 {
		began, err := c.elect()
		switch {
		case err != nil && c.store.sharded:
			// Only the election's server may be lost, so each instance sees to the others itself.
			return false, errors.Join(err, c.scanServers())
		case err != nil || began == askAgain:
			return false, err
		case began == covered:
			return true, nil
		}
		c.began = began
		c.scanned.Clear()
	}
	if err := c.scanServers(); err != nil {
		c.report(false)
		return false, err
	}
	c.report(true)
	return true, nil
}

func (c *scan) elect() (int64, error) {
	s := c.store
	age := time.Duration(s.now() - slices.Max(slices.Collect(maps.Values(c.lineages))))
	return c.evaluate(electLua, s.instance, age.Milliseconds(), lease.Milliseconds(), heartbeatEvery.Milliseconds())
}

// report tells the other instances that the scan goes on, or has finished.
func (c *scan) report(finished bool) {
	const source = `if ARGV[1] == '1' then redis.call('HSET', KEYS[1], 'finished', ARGV[2]) end return redis.call('PEXPIRE', KEYS[1], ARGV[3])`
	if c.began != 0 {
		_, _ = c.evaluate(source, finished, c.began, lease.Milliseconds()) // If it fails, another instance scans too.
	}
}

// evaluate runs a script on the election's key, unless its server is known to be away.
func (c *scan) evaluate(source string, args ...any) (int64, error) {
	s := c.store
	if s.laneOf(c.key).current() == nil {
		return 0, errAway
	}
	var result int64
	if err := s.patiently(func(ctx context.Context) (err error) {
		result, err = s.client.Eval(ctx, source, []string{c.key}, args...).Int64()
		return err
	}); err != nil {
		return 0, err
	}
	return result, nil
}

func (c *scan) scanServers() error {
	scanShard := func(_ context.Context, shard *redis.Client) error { return c.scanServer(shard.Options().Addr, shard) }
	switch client := c.store.client.(type) {
	case *redis.ClusterClient:
		return client.ForEachMaster(c.store.ctx, scanShard)
	case *redis.Ring:
		return client.ForEachShard(c.store.ctx, scanShard)
	}
	return c.scanServer("", c.store.client)
}

// scanServer starts over after an error, since a cursor means nothing to a server that has restarted.
func (c *scan) scanServer(addr string, server redis.Cmdable) error {
	s := c.store
	if _, done := c.scanned.Load(addr); done {
		return nil
	}
	if l, ok := s.lanes.Load(addr); ok && l.(*lane).current() == nil {
		return errAway
	}
	for cursor := uint64(0); ; c.report(false) {
		var keys []string
		if err := s.patiently(func(ctx context.Context) (err error) {
			keys, cursor, err = server.Scan(ctx, cursor, c.pattern, scanCount).Result()
			return err
		}); err != nil {
			return err
		}
		if err := c.extend(keys); err != nil {
			return err
		}
		if cursor == 0 {
			c.scanned.Store(addr, true)
			return nil
		}
	}
}

func (c *scan) extend(keys []string) error {
	found := map[*extension][]string{}
	for _, key := range keys {
		prefix, _, _ := strings.Cut(key, "{")
		if e := c.extensions[prefix]; e != nil {
			found[e] = append(found[e], key)
		}
	}
	for e, keys := range found {
		if err := c.store.extendKeys(e, keys); err != nil {
			return err
		}
	}
	return nil
}
