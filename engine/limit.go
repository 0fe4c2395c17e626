// Package engine holds the limiting algorithms and the key table. Services use
// it through package registry.
//
// The engine reads no clock: every time is an argument, in monotonic
// nanoseconds from an epoch that the caller picks. A [Limit] is immutable, a
// [Cell] is the state that calls change, and a [Table] keeps one cell per key.
package engine

import (
	"math"
	"sync/atomic"
	"time"
)

// Algorithm is a way to limit calls.
type Algorithm uint8

// The algorithms.
const (
	SlidingWindow Algorithm = iota
	FixedWindow
	TokenBucket
	LeakyBucket
	Concurrency
)

// Due times that no clock reaches. Both are later than every real one.
const (
	OnRelease int64 = math.MaxInt64 - 1 // the cost fits when enough holds end
	Never     int64 = math.MaxInt64     // the cost cannot fit under this limit
)

const (
	// longest caps every computed duration, so that sums of times cannot overflow.
	longest = int64(50 * 365 * 24 * time.Hour)
	// exactUpTo is the largest sliding window that records each call's own time.
	exactUpTo = 100
)

// A Spec describes a limit.
type Spec struct {
	Algorithm Algorithm
	Count     float64
	Interval  time.Duration
	WarmUp    time.Duration // zero: none
	Capacity  int64         // the size of a token bucket
}

// Size returns the largest cost that can ever fit.
func (s Spec) Size() int64 {
	if s.Algorithm == TokenBucket && s.Count > 0 {
		return s.Capacity
	}
	return int64(math.Ceil(s.Count))
}

// Span returns the time in which Count, rounded up, is earned. It is longer
// than Interval when Count has a fraction.
func (s Spec) Span() time.Duration {
	if whole := math.Ceil(s.Count); whole != s.Count {
		return time.Duration(nanos(math.Round(float64(s.Interval) * whole / s.Count)))
	}
	return s.Interval
}

// WithCount returns the spec of a key whose count is overridden. A bucket keeps
// the burst that it has beyond its count.
func (s Spec) WithCount(count float64) Spec {
	if s.Algorithm == TokenBucket {
		s.Capacity = max(1, int64(math.Ceil(count))+s.Capacity-int64(math.Ceil(s.Count)))
	}
	s.Count = count
	return s
}

// An Edition says when a limit came into force.
type Edition struct {
	Number    uint64 // rises with each edit
	Since     int64
	UnixEpoch int64 // the Unix time, in nanoseconds, of time zero; fixed windows align to it
}

// A Limit is a Spec in force. It is immutable.
type Limit struct {
	spec    Spec
	size    int64
	span    int64
	gap     float64 // nanoseconds per call
	rate    float64 // calls per nanosecond
	noise   float64 // the rounding error, in nanoseconds, that a due time forgives
	slice   int64   // a large sliding window merges the calls of one slice
	lends   int64
	edition Edition

	quota    *Quota // nil for a limit on its own
	override bool   // the limit belongs to one key value,
	value    string // this one
}

// NewLimit puts spec in force.
func NewLimit(spec Spec, edition Edition) *Limit { return new(limitOf(spec, edition)) }

func limitOf(spec Spec, edition Edition) Limit {
	l := Limit{spec: spec, size: spec.Size(), span: max(1, int64(spec.Span())), edition: edition}
	l.slice, l.lends = max(1, l.span/exactUpTo), lendable(spec)
	if spec.Count > 0 && spec.Interval > 0 {
		l.gap = float64(spec.Interval) / spec.Count
		l.rate = spec.Count / float64(spec.Interval)
		l.noise = min(0.01, l.gap/1000)
	}
	return l
}

// Spec returns what l enforces.
func (l *Limit) Spec() Spec { return l.spec }

// Size is [Spec.Size].
func (l *Limit) Size() int64 { return l.size }

// Span is [Spec.Span].
func (l *Limit) Span() time.Duration { return time.Duration(l.span) }

// Window returns the time in which l earns its whole size, or zero for a
// Concurrency limit. Only a token bucket's differs from its span.
func (l *Limit) Window() time.Duration {
	switch {
	case l.spec.Algorithm == Concurrency:
		return 0
	case l.spec.Algorithm == TokenBucket && l.size > 0:
		return time.Duration(l.timeFor(float64(l.size)))
	default:
		return l.Span()
	}
}

// timeFor returns how long l takes to earn calls, rounded up.
func (l *Limit) timeFor(calls float64) int64 {
	return nanos(math.Ceil(calls*l.gap - l.noise))
}

func nanos(duration float64) int64 {
	if duration >= float64(longest) {
		return longest
	}
	return int64(duration)
}

// A Quota is the limits of one rule: one for each overridden key value, and one
// for all others.
type Quota struct {
	base      Limit
	overrides map[string]*Limit
	maxKeys   int64
	next      atomic.Pointer[Quota]
}

// NewQuota puts spec in force, with other counts for some key values, for a
// table of at most maxKeys keys beside those.
func NewQuota(spec Spec, overrides map[string]float64, maxKeys int, edition Edition) *Quota {
	q := &Quota{base: limitOf(spec, edition), maxKeys: int64(maxKeys)}
	q.base.quota = q
	if len(overrides) > 0 {
		q.overrides = make(map[string]*Limit, len(overrides))
	}
	for value, count := range overrides {
		limit := NewLimit(spec.WithCount(count), edition)
		limit.quota, limit.override, limit.value = q, true, value
		q.overrides[value] = limit
	}
	return q
}

// Precede records that next replaces q, so that a key which is not used during
// next's time still passes through it.
func (q *Quota) Precede(next *Quota) { q.next.Store(next) }

// Base returns the limit of a key that has no override.
func (q *Quota) Base() *Limit { return &q.base }

// For returns the limit of one key value.
func (q *Quota) For(value string) *Limit {
	if q.overrides != nil {
		if limit, ok := q.overrides[value]; ok {
			return limit
		}
	}
	return &q.base
}

// successor returns the limit that takes over from old, a limit of an earlier edition.
func (q *Quota) successor(old *Limit) *Limit {
	if old.override {
		return q.For(old.value)
	}
	return &q.base
}
