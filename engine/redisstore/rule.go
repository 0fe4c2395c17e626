package redisstore

import (
	"cmp"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotlimit/hotlimit/engine"
)

// A rule is what the store keeps for one shared rule.
type rule struct {
	*engine.SharedRule
	prefix   string
	plainKey string // of the quota that has no name, origin or key
	usage    *usage

	born      int64
	lengthens bool                 // it may be slower to recover than a rule that its lineage had before
	successor atomic.Pointer[rule] // the version that an edit put in its place

	planning sync.Mutex
	plan     atomic.Pointer[plan]
}

// A plan is a rule's limits for one number of instances. It is immutable.
type plan struct {
	instances int64
	serial    uint64 // changes with the limits in Redis
	since     int64  // when those came into force
	base      *limit
	overrides map[string]*limit
	share     *engine.Quota // this instance's limits while Redis is away
}

// A limit is one that Redis enforces.
type limit struct {
	spec    engine.Spec
	size    int64
	version string
}

// A ruleSet is the rules of one document. It is immutable.
type ruleSet struct {
	list     []*rule
	current  map[*engine.SharedRule]*rule
	retired  map[*engine.SharedRule]*rule // those of the document before, for calls in progress
	lineages map[string][]*rule
}

// SetRules implements [engine.Store].
func (s *Store) SetRules(shared []*engine.SharedRule) {
	s.editing.Lock()
	defer s.editing.Unlock()
	old := s.rules.Load()
	set := &ruleSet{current: make(map[*engine.SharedRule]*rule, len(shared)), retired: old.current, lineages: map[string][]*rule{}}

	// The most alike are matched first, and the rest take what is left.
	inherited := map[*rule]bool{}
	for alike := sameRule; alike <= sameLineage; alike++ {
		for _, sr := range shared {
			if set.current[sr] != nil {
				continue
			}
			before := old.predecessor(sr, alike, inherited)
			if before == nil && alike < sameLineage {
				continue
			}
			inherited[before] = true
			r := before
			if r == nil || r.SharedRule != sr {
				r = s.newRule(sr, before)
				s.succeed(before, r, old.lineages[sr.Lineage])
			}
			set.list, set.current[sr] = append(set.list, r), r
			set.lineages[sr.Lineage] = append(set.lineages[sr.Lineage], r)
		}
	}
	s.rules.Store(set)
}

// succeed puts r in the place of old, which is nil if r is added. In Redis, r may
// take over the usage of any rule that its lineage had, so with several it counts as longer.
func (s *Store) succeed(old, r *rule, lineage []*rule) {
	r.lengthens = len(lineage) > 1 || len(lineage) == 1 && r.outlasts(lineage[0])
	if old != nil {
		old.successor.Store(r)
		old.plan.Load().share.Precede(r.plan.Load().share)
	}
	if r.lengthens {
		s.backlog.add(r.Lineage, s.now())
	}
}

// outlasted reports whether an edit since r has made the rule slower to recover.
func (r *rule) outlasted() bool {
	for r = r.successor.Load(); r != nil; r = r.successor.Load() {
		if r.lengthens {
			return true
		}
	}
	return false
}

// A likeness is what two rules of one lineage have in common, from most to least.
// A tie says little: adding or removing a rule renumbers the others.
type likeness int

const (
	sameRule likeness = iota
	sameLimits
	sameInterval
	sameLineage
)

func likenessOf(a, b *engine.SharedRule) likeness {
	switch {
	case a == b:
		return sameRule
	case a.Spec == b.Spec && a.Shadow == b.Shadow && maps.Equal(a.Overrides, b.Overrides):
		return sameLimits
	case a.Spec.Interval == b.Spec.Interval:
		return sameInterval
	}
	return sameLineage
}

func (set *ruleSet) predecessor(sr *engine.SharedRule, alike likeness, inherited map[*rule]bool) *rule {
	if alike == sameRule {
		return set.current[sr]
	}
	var first *rule
	for _, r := range set.lineages[sr.Lineage] {
		if inherited[r] || likenessOf(r.SharedRule, sr) > alike {
			continue
		}
		if r.Tie == sr.Tie {
			return r
		}
		first = cmp.Or(first, r)
	}
	return first
}

func (s *Store) newRule(sr *engine.SharedRule, predecessor *rule) *rule {
	r := &rule{SharedRule: sr, prefix: lineagePrefix(s.prefix, sr.Lineage), usage: new(usage), born: s.now()}
	r.plainKey = quotaKey(r.prefix, "", "", "")
	if predecessor != nil {
		r.usage = predecessor.usage
	}
	s.planOf(r)
	return r
}

func (s *Store) ruleOf(sr *engine.SharedRule) *rule {
	set := s.rules.Load()
	if r := set.current[sr]; r != nil {
		return r
	}
	if r := set.retired[sr]; r != nil {
		return r
	}
	return s.newRule(sr, set.predecessor(sr, sameLineage, nil))
}

// planOf returns r's plan for the instances last seen.
func (s *Store) planOf(r *rule) *plan {
	instances := max(1, s.instances.Load())
	if p := r.plan.Load(); p != nil && p.instances == instances {
		return p
	}
	r.planning.Lock()
	defer r.planning.Unlock()
	old := r.plan.Load()
	if old != nil && old.instances == instances {
		return old
	}
	edition := engine.Edition{Number: s.serials.Add(1), Since: s.now(), UnixEpoch: s.epoch.UnixNano()}
	p := &plan{instances: instances, serial: edition.Number, since: edition.Since, share: r.share(instances, edition)}
	if old != nil && !r.PerInstance {
		p.serial, p.since, p.base, p.overrides = old.serial, old.since, old.base, old.overrides
	} else {
		p.base, p.overrides = r.total(r.Spec, instances), make(map[string]*limit, len(r.Overrides))
		for value, count := range r.Overrides {
			p.overrides[value] = r.total(r.Spec.WithCount(count), instances)
		}
	}
	r.plan.Store(p)
	return p
}

func (p *plan) limitFor(key string) *limit {
	if l, ok := p.overrides[key]; ok {
		return l
	}
	return p.base
}

// total returns the limit of all instances together.
func (r *rule) total(spec engine.Spec, instances int64) *limit {
	if r.PerInstance {
		spec.Count *= float64(instances)
		spec.Capacity *= instances
	}
	return &limit{spec: spec, size: spec.Size(), version: encodeVersion(spec, r.Tie)}
}

// share returns one instance's limits. A capacity and the overrides shrink as the count does.
func (r *rule) share(instances int64, edition engine.Edition) *engine.Quota {
	part, whole := 1.0, float64(instances)
	switch {
	case r.HasFallbackCount && r.Spec.Count > 0:
		part, whole = r.FallbackCount, r.Spec.Count
	case r.PerInstance:
		whole = 1
	}
	scale := func(n float64) float64 {
		if n == whole {
			return part // free of rounding
		}
		return n * part / whole
	}
	spec := r.Spec
	spec.Count, spec.Capacity = scale(spec.Count), int64(math.Ceil(scale(float64(spec.Capacity))))
	overrides := make(map[string]float64, len(r.Overrides))
	for value, count := range r.Overrides {
		overrides[value] = scale(count)
	}
	return engine.NewQuota(spec, overrides, r.MaxKeys, edition)
}

// outlasts reports whether some key may take longer to recover under r than under old.
func (r *rule) outlasts(old *rule) bool {
	now, before := r.plan.Load(), old.plan.Load()
	longer := now.base.outlasts(before.base)
	for _, overrides := range []map[string]*limit{now.overrides, before.overrides} {
		for value := range overrides {
			longer = longer || now.limitFor(value).outlasts(before.limitFor(value))
		}
	}
	return longer
}

// outlasts reports whether some usage may take longer to lapse under l than under old.
func (l *limit) outlasts(old *limit) bool {
	a, b := l.spec, old.spec
	switch {
	case l.size == 0:
		return false
	case old.size == 0 || a.Algorithm != b.Algorithm:
		return true
	case a.Algorithm == engine.SlidingWindow:
		return a.Span() > b.Span()
	case a.Algorithm == engine.FixedWindow:
		return a.Span() != b.Span() // A shorter window can end later.
	}
	slower := a.Interval.Seconds()/a.Count > b.Interval.Seconds()/b.Count
	if a.Algorithm == engine.TokenBucket {
		return slower || l.size > old.size
	}
	return slower || a.Span() > b.Span()
}

// recovery returns how long a spent quota takes to equal a fresh one.
func (l *limit) recovery() time.Duration {
	if l.size == 0 {
		return 0
	}
	return engine.NewLimit(l.spec, engine.Edition{}).Window()
}
