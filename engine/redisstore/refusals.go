package redisstore

import (
	"sync/atomic"
	"time"

	"github.com/hotlimit/hotlimit/engine"
)

const (
	refusalBits = 14
	// provisionalStands is how long a refusal is repeated when a refund may overturn it.
	provisionalStands = 2 * time.Millisecond
)

// refusals remembers what Redis refused, for as long as it would refuse again.
// Its size is fixed: a refusal that another displaces costs one round trip.
type refusals [1 << refusalBits]atomic.Pointer[refusal]

// A question is a cost asked of one quota under one plan, so an edit asks anew.
type question struct {
	plan, id uint64
	cost     int64
}

type refusal struct {
	question
	remaining          int64
	stands, due, grows int64
}

func (r *refusals) slot(q question) *atomic.Pointer[refusal] {
	const golden = 0x9e3779b97f4a7c15
	return &r[((q.id+q.plan)*golden+uint64(q.cost))*golden>>(64-refusalBits)]
}

// remember records the refusal of t. Redis judged it at some time between asked and now.
func (r *refusals) remember(t *term, asked, now int64) {
	stands := t.answer.retry
	if t.answer.provisional {
		stands = min(stands, provisionalStands)
	}
	if until := asked + int64(stands); until > now {
		q := question{t.plan.serial, t.id, t.cost}
		r.slot(q).Store(&refusal{q, t.answer.remaining, until, now + int64(t.answer.retry), now + int64(t.answer.grows)})
	}
}

// repeat answers claim, and returns true, if a refusal of it stands.
func (r *refusals) repeat(claim *engine.Claim, p *plan, now int64) bool {
	q := question{p.serial, quotaID(claim), claim.Cost}
	known := r.slot(q).Load()
	if known == nil || known.question != q || known.stands <= now {
		return false
	}
	claim.Refused, claim.RetryAfter = true, time.Duration(known.due-now)
	claim.Remaining, claim.Grows = known.remaining, time.Duration(max(0, known.grows-now))
	return true
}
