package redisstore

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotlimit/hotlimit/engine"
)

// usage is this instance's share of a rule's quotas. It outlives edits.
type usage struct {
	mu    sync.Mutex
	plain engine.Cell
	keyed atomic.Pointer[engine.Table]
}

// A localTerm is a term that Redis did not answer.
type localTerm struct {
	term
	lane         *lane
	maybeCharged bool // it was sent
}

// lockShare returns the cell of t's share, and the lock that it has taken.
func (t *term) lockShare(now int64) (*engine.Cell, *sync.Mutex) {
	u := t.rule.usage
	if t.id == plainID {
		u.mu.Lock()
		u.plain.Follow(t.share)
		return &u.plain, &u.mu
	}
	if u.keyed.Load() == nil {
		u.keyed.CompareAndSwap(nil, new(engine.Table))
	}
	table := u.keyed.Load()
	shard := table.Shard(t.id)
	shard.Lock()
	return table.Cell(t.id, t.plan.share, t.share, now), &shard.Mutex
}

// seedShare leaves this instance its part of what Redis says remains, in case Redis goes away.
func (t *term) seedShare(now int64) {
	left := t.answer.remaining / t.plan.instances
	if t.answer.remaining == t.limit.size || t.limit.spec.Algorithm == engine.LeakyBucket && t.answer.remaining > 0 {
		left = t.share.Size()
	}
	cell, lock := t.lockShare(now)
	defer lock.Unlock()
	if !cell.Owns(t.id) {
		// Other keys share this cell, and may have less left.
		if shared, _ := cell.Remaining(now); shared <= left {
			return
		}
	}
	cell.Restart(t.share, now, left)
}

// judgeLocally charges every term to this instance's share, or none.
func (s *Store) judgeLocally(terms []localTerm, claims []engine.Claim) bool {
	s.fallbackCalls.Add(1)
	s.judging.Lock()
	defer s.judging.Unlock()
	now, admitted := s.now(), true
	for i := range terms {
		t, claim := &terms[i], &claims[terms[i].claim]
		if t.rule.FailOpen {
			continue
		}
		cell, lock := t.lockShare(now)
		due := cell.Due(now, 0, t.cost)
		lock.Unlock()
		if due > now {
			claim.Refused, claim.RetryAfter = true, time.Duration(due-now)
			if due == engine.Never {
				claim.RetryAfter = heartbeatEvery // It fits the total, once Redis is back.
			}
			admitted = admitted && t.action&refuses == 0
		}
	}
	for i := range terms {
		t, claim := &terms[i], &claims[terms[i].claim]
		if t.rule.FailOpen {
			claim.Size, claim.Remaining = t.limit.size, t.limit.size
			continue
		}
		charge := admitted && !claim.Refused && t.action&charges != 0
		cell, lock := t.lockShare(now)
		if charge {
			cell.ChargeWaiter(now, now-int64(t.waited), t.cost)
		}
		remaining, grows := cell.Remaining(now)
		lock.Unlock()
		claim.Size, claim.Remaining, claim.Grows = t.share.Size(), remaining, time.Duration(grows-now)
		if charge && !t.maybeCharged && t.limit.spec.Algorithm != engine.LeakyBucket {
			t.lane.owe(&t.term, claim, now)
		}
	}
	if admitted && len(terms) > 1 {
		for i := range terms {
			terms[i].lane.mention(&terms[i].term)
		}
	}
	return admitted
}

// sweep gives back the memory of keys whose share equals a fresh one.
func (s *Store) sweep() {
	for _, r := range s.rules.Load().list {
		if table := r.usage.keyed.Load(); table != nil {
			table.Sweep(s.planOf(r).share, s.now())
		}
	}
}
