package redisstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/engine"
)

const (
	firstProbePause = 50 * time.Millisecond
	lastProbePause  = 500 * time.Millisecond
)

// watch fails k if its oldest batch is late. One timer serves many batches.
func (l *lane) watch(k *link) {
	l.mu.Lock()
	if len(k.flying) == 0 {
		k.watchdog = nil
	} else if b, left := k.flying[0], time.Duration(k.flying[0].late-l.store.now()); left > 0 {
		k.watchdog.Reset(left)
	} else if left < -l.store.timeout/4 && !b.excused {
		// The timer is late too, so this process was held up, and the answer may be waiting.
		b.excused = true
		k.watchdog.Reset(l.store.timeout / 4)
	} else {
		defer l.fail(k, b.key, l.store.timedOut())
	}
	l.mu.Unlock()
}

// current returns the link in use, or nil.
func (l *lane) current() *link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.link
}

// fail ends link k, if it is still in use, and probes the server of key until it is back.
func (l *lane) fail(k *link, key string, cause error) {
	s := l.store
	l.mu.Lock()
	if k == nil || l.link != k {
		l.mu.Unlock()
		return
	}
	l.link, l.debts = nil, map[string][]debt{}
	first := s.markDown(cause)
	k.cancel()
	k.work.Broadcast()
	for _, b := range slices.Concat(k.flying, k.queue) {
		b.end()
	}
	k.flying, k.queue = nil, nil
	if k.watchdog != nil {
		k.watchdog.Stop()
	}
	l.mu.Unlock()

	s.spawn(func() {
		if first {
			s.logger.Warn("Redis is away: cluster rules are judged by this instance's share",
				"redis", s.location, "instances", s.instances.Load(), "error", cause)
		}
		l.recover(probeKey(s.prefix, key))
	})
}

func (l *lane) recover(key string) {
	s := l.store
	for pause := firstProbePause; !s.probe(key); pause = min(2*pause, lastProbePause) {
		if cluster, ok := s.client.(*redis.ClusterClient); ok && s.ctx.Err() == nil {
			cluster.ReloadState(s.ctx) // A replica may have taken over.
		}
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(pause):
		}
	}
	l.open()
	s.markReached()
	if s.markUp() {
		s.logger.Info("Redis is back: cluster rules are shared again", "redis", s.location)
	}
}

// probe reports whether the server of key can do in time what calls need: run a
// script that reads the clock and writes.
func (s *Store) probe(key string) bool {
	const source = `redis.call('TIME') return redis.call('SET', KEYS[1], '', 'PX', 1)`
	began := time.Now()
	err := s.patiently(func(ctx context.Context) error { return s.client.Eval(ctx, source, []string{key}).Err() })
	if err == nil && time.Since(began) > s.timeout {
		err = s.timedOut()
	}
	if err != nil {
		s.noteError(err)
	}
	return err == nil
}

func (s *Store) timedOut() error { return fmt.Errorf("no answer within %v", s.timeout) }

// Status implements [engine.Store].
func (s *Store) Status() engine.StoreStatus {
	s.health.Lock()
	defer s.health.Unlock()
	status := engine.StoreStatus{
		Location: s.location, Prefix: s.prefix, Fallback: s.lanesDown.Load() > 0, Reached: s.reached.Load(), Since: s.since,
		Instances: int(s.instances.Load()), FallbackCalls: s.fallbackCalls.Load(),
	}
	if status.Fallback {
		status.LastError = s.lastError.Error()
	}
	return status
}

func (s *Store) markReached() {
	if !s.reached.Load() {
		s.reached.Store(true)
	}
}

// markDown counts a lane as down, and reports whether that begins an outage.
func (s *Store) markDown(cause error) (first bool) {
	s.health.Lock()
	defer s.health.Unlock()
	if s.lastError, first = cause, s.lanesDown.Add(1) == 1; first {
		s.since = time.Now()
	}
	return first
}

// markUp undoes one markDown, and reports whether that ends the outage.
func (s *Store) markUp() (last bool) {
	s.health.Lock()
	defer s.health.Unlock()
	if last = s.lanesDown.Add(-1) == 0; last {
		s.since = time.Now()
	}
	return last
}

func (s *Store) noteError(err error) {
	s.health.Lock()
	defer s.health.Unlock()
	s.lastError = err
}
