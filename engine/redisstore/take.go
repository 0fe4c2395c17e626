package redisstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hotlimit/hotlimit/engine"
)

// A term is a claim on its way to Redis. It holds none of the caller's memory,
// since it may outlive Take.
type term struct {
	claim     int // its index among the call's claims
	rule      *rule
	plan      *plan
	limit     *limit
	share     *engine.Limit
	id        uint64
	key       string
	keyNumber uint16 // in its request, from 1
	action    action
	cost      int64
	waited    time.Duration

	answer answer
	later  int64 // the cost that later calls of the same request took
}

// A call is terms that Redis judges together.
type call struct {
	terms    []term
	began    int64
	admitted bool
	single   [1]term // saves most calls an allocation
}

// charged returns copies of the terms that Redis says it has charged.
func (c *call) charged() (terms []term) {
	for _, t := range c.terms {
		if c.admitted && t.action&charges != 0 && t.answer.fit {
			terms = append(terms, t)
		}
	}
	return terms
}

// plainID stands for the one quota of a rule that has no name, origin or key.
const plainID = 0

func quotaID(claim *engine.Claim) uint64 {
	if claim.Name == "" && claim.Origin == "" && claim.Key == "" {
		return plainID
	}
	return max(claim.ID, plainID+1)
}

// Take implements [engine.Store].
func (s *Store) Take(ctx context.Context, claims []engine.Claim) bool {
	now := s.now()
	if s.refuseAtOnce(claims, now) {
		return false
	}
	// Shadow rules refuse nothing, not even a call whose context has ended.
	shadows := !slices.ContainsFunc(claims, func(claim engine.Claim) bool { return !claim.Rule.Shadow })
	if ctx.Err() != nil {
		return shadows
	}
	c := &call{began: now}
	c.terms = c.single[:0]
	for i := range claims {
		if !claims[i].Impossible {
			c.terms = append(c.terms, s.termOf(s.ruleOf(claims[i].Rule), &claims[i]))
			c.terms[len(c.terms)-1].claim = i
		}
	}
	switch {
	case len(c.terms) == 0:
		return true
	case s.sharded && len(c.terms) > 1:
		return s.takeInSteps(ctx, c.terms, claims) || shadows
	}
	local, err := s.ask(ctx, c, claims)
	if local != nil {
		return s.judgeLocally(local, claims)
	}
	return err == nil && c.admitted || shadows
}

// Refuses implements [engine.Store].
func (s *Store) Refuses(claims []engine.Claim) bool { return s.refuseAtOnce(claims, s.now()) }

// refuseAtOnce clears the answers, then gives those that need no round trip: a
// cost that can never fit, and a refusal that stands.
func (s *Store) refuseAtOnce(claims []engine.Claim, now int64) (refused bool) {
	for i := range claims {
		claim := &claims[i]
		claim.Refused, claim.Impossible = false, false
		claim.RetryAfter, claim.Size, claim.Remaining, claim.Grows = 0, 0, 0, 0
		p := s.planOf(s.ruleOf(claim.Rule))
		size := p.limitFor(claim.Key).size
		switch {
		case claim.Cost < 1 || claim.Cost > size:
			claim.Refused, claim.Impossible = true, true
		case claim.Rule.Shadow, claim.Rule.FailOpen && s.lanesDown.Load() > 0, !s.refusals.repeat(claim, p, now):
			continue
		}
		claim.Size = size
		refused = refused || !claim.Rule.Shadow
	}
	return refused
}

func (s *Store) termOf(r *rule, claim *engine.Claim) term {
	p := s.planOf(r)
	t := term{
		rule: r, plan: p, limit: p.limitFor(claim.Key), share: p.share.For(claim.Key),
		id: quotaID(claim), key: r.plainKey, action: charges, cost: claim.Cost, waited: claim.Waited,
	}
	if !r.Shadow {
		t.action |= refuses
	}
	if t.id != plainID {
		t.key = quotaKey(r.prefix, claim.Name, claim.Origin, claim.Key)
	}
	return t
}

// ask has Redis judge c, and fills in the claims. If Redis is away it returns
// instead the terms to judge locally. The error is that of ctx.
func (s *Store) ask(ctx context.Context, c *call, claims []engine.Claim) (local []localTerm, err error) {
	l := s.laneOf(c.terms[0].key)
	// Once c is queued, its terms are the lane's until Redis has answered.
	var few [2]localTerm
	spare := few[:0]
	for i := range c.terms {
		spare = append(spare, localTerm{term: c.terms[i], lane: l})
	}
	var b *batch
	if ctx.Done() == nil {
		b = l.sendAlone(c)
	}
	if b == nil {
		if b = l.submit(c); b == nil {
			return slices.Clone(spare), nil
		}
		if err := b.wait(ctx); err != nil {
			if !l.withdraw(b, c) {
				s.spawn(func() {
					if b.succeeds() {
						s.refund(c.charged(), nil)
					}
				})
			}
			return nil, err
		}
	}
	if !b.answered {
		for i := range spare {
			spare[i].maybeCharged = b.sent
		}
		return slices.Clone(spare), nil
	}
	now := s.now()
	for i := range c.terms {
		t := &c.terms[i]
		t.seedShare(now)
		claim := &claims[t.claim]
		claim.Size, claim.Remaining, claim.Grows = t.limit.size, t.answer.remaining+t.later, t.answer.grows
		if !t.answer.fit {
			claim.Refused, claim.RetryAfter = true, t.answer.retry
		}
		// A pace will refuse the next call even if it admitted this one.
		if !t.answer.fit || t.limit.spec.Algorithm == engine.LeakyBucket && !t.answer.provisional {
			s.refusals.remember(t, c.began, now)
		}
	}
	return nil, nil
}

// takeInSteps judges terms whose keys may be on different servers, one key at a
// time, and refunds the earlier charges if a later key refuses. Narrow quotas go
// first, so that a caller who is over its own never holds any of a common one.
func (s *Store) takeInSteps(ctx context.Context, terms []term, claims []engine.Claim) bool {
	steps := splitByKey(terms)
	var charged []term
	var local []localTerm
	admitted := true
	for i, step := range steps {
		for j := range step {
			if t := &step[j]; !admitted {
				t.action = 0 // It is asked only for its retry time.
			} else if i < len(steps)-1 || local != nil {
				t.action |= provisional
			}
		}
		c := &call{terms: step, began: s.now()}
		away, err := s.ask(ctx, c, claims)
		if err != nil {
			for i := range claims {
				claims[i].Refused = false
			}
			s.refund(charged, nil)
			return false
		}
		if local = append(local, away...); away != nil {
			continue
		}
		admitted = admitted && c.admitted
		charged = append(charged, c.charged()...)
	}
	if admitted && (local == nil || s.judgeLocally(local, claims)) {
		return true
	}
	s.refund(charged, claims)
	return false
}

func splitByKey(terms []term) (steps [][]term) {
	breadth := func(t term) int {
		switch {
		case t.action&refuses == 0:
			return 2
		case t.id == plainID:
			return 1
		}
		return 0
	}
	slices.SortFunc(terms, func(a, b term) int {
		return cmp.Or(cmp.Compare(breadth(a), breadth(b)), cmp.Compare(a.limit.size, b.limit.size))
	})
	for _, t := range terms {
		if i := slices.IndexFunc(steps, func(step []term) bool { return step[0].key == t.key }); i >= 0 {
			steps[i] = append(steps[i], t)
		} else {
			steps = append(steps, []term{t})
		}
	}
	return steps
}

// refund undoes charges. With claims it waits, and corrects what they say remains.
func (s *Store) refund(charged []term, claims []engine.Claim) {
	for _, step := range splitByKey(charged) {
		for i := range step {
			step[i].action = refunds
		}
		c := &call{terms: step}
		if b := s.laneOf(step[0].key).submit(c); claims == nil || !b.succeeds() {
			continue
		}
		for i := range step {
			t := &step[i]
			t.seedShare(s.now())
			claims[t.claim].Remaining, claims[t.claim].Grows = t.answer.remaining, t.answer.grows
		}
	}
}
