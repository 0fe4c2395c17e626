package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Identity says which state rule i owns, as a pure function of the document.
// The lineage is an unambiguous text of the rule's resource, grade, caller, key
// and strategy. Rules of one lineage and one interval are numbered from 0 by
// their content, enforced before shadow; tie is that number.
func (s *Set) Identity(i int) (lineage string, tie int) {
	e := &s.entries[i]
	return fmt.Sprintf("%q %t %d %q %q %d %q", e.canonical, e.Regex, e.Grade, e.LimitApp, e.Key, e.Strategy, e.reference), int(e.tie)
}

// Pair returns, for each rule of next, the index of the rule of old whose state
// it inherits, or -1. No index appears twice. A rule inherits from an identical
// one, or else from one of its lineage: with the same interval if there is one.
func Pair(old, next *Set) []int {
	from := make([]int, next.Len())
	for i := range from {
		from[i] = -1
	}
	if old.Len() == 0 {
		return from
	}
	p := pairing{old: old.entries, next: next.list(), from: from}
	for olds, nexts := range next.chainsBeside(old) {
		p.pairResource(olds, nexts)
	}
	return from
}

type pairing struct {
	old, next []entry
	from      []int
}

// pairResource pairs the two chains of one resource, which it overwrites.
func (p *pairing) pairResource(olds, nexts []int32) {
	olds, nexts = p.match(olds, nexts, compareEntries)
	olds, nexts = p.match(olds, nexts, compareWindow)
	if len(olds) == 0 || len(nexts) == 0 {
		return
	}
	slices.SortFunc(olds, func(a, b int32) int { return compareLeftovers(&p.old[a], &p.old[b]) })
	slices.SortFunc(nexts, func(a, b int32) int { return compareLeftovers(&p.next[a], &p.next[b]) })
	p.match(olds, nexts, compareLineage)
}

// match pairs the equal entries of two sorted lists, and returns the others in the lists' own memory.
func (p *pairing) match(olds, nexts []int32, compare func(a, b *entry) int) (oldsLeft, nextsLeft []int32) {
	oldsLeft, nextsLeft = olds[:0], nexts[:0]
	for len(olds) > 0 && len(nexts) > 0 {
		switch order := compare(&p.old[olds[0]], &p.next[nexts[0]]); {
		case order < 0:
			oldsLeft, olds = append(oldsLeft, olds[0]), olds[1:]
		case order > 0:
			nextsLeft, nexts = append(nextsLeft, nexts[0]), nexts[1:]
		default:
			p.from[nexts[0]] = int(olds[0])
			olds, nexts = olds[1:], nexts[1:]
		}
	}
	return append(oldsLeft, olds...), append(nextsLeft, nexts...)
}

// The comparisons below order the rules of one resource.

func compareLineage(a, b *entry) int {
	return cmp.Or(
		compareBool(a.Regex, b.Regex),
		cmp.Compare(a.Grade, b.Grade),
		strings.Compare(a.LimitApp, b.LimitApp),
		strings.Compare(a.Key, b.Key),
		cmp.Compare(a.Strategy, b.Strategy),
		strings.Compare(a.reference, b.reference),
	)
}

func compareWindow(a, b *entry) int {
	return cmp.Or(compareLineage(a, b), cmp.Compare(a.Interval, b.Interval))
}

// compareLeftovers puts the longest interval first, because it remembers the most usage.
func compareLeftovers(a, b *entry) int {
	return cmp.Or(compareLineage(a, b), compareBool(a.Shadow, b.Shadow), cmp.Compare(b.Interval, a.Interval), cmp.Compare(a.tie, b.tie))
}

// compareEntries is zero only for identical rules. Tie numbers follow it, and
// they name state in Redis, so instances of different versions must agree on it.
func compareEntries(a, b *entry) int {
	if order := cmp.Or(compareWindow(a, b), compareBool(a.Shadow, b.Shadow),
		compareBool(b.Cluster.Enabled, a.Cluster.Enabled), cmp.Compare(a.Count, b.Count)); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.Algorithm, b.Algorithm),
		cmp.Compare(a.Capacity, b.Capacity),
		cmp.Compare(a.WarmUp, b.WarmUp),
		cmp.Compare(a.MaxQueueing, b.MaxQueueing),
		slices.Compare(a.Overrides.digest[:], b.Overrides.digest[:]),
		compareBool(a.SkipMissingKey, b.SkipMissingKey),
		cmp.Compare(a.MaxKeys, b.MaxKeys),
		compareBool(a.Cluster.PerInstance, b.Cluster.PerInstance),
		compareBool(a.Cluster.FailOpen, b.Cluster.FailOpen),
		compareBool(a.Cluster.HasFallbackCount, b.Cluster.HasFallbackCount),
		cmp.Compare(a.Cluster.FallbackCount, b.Cluster.FallbackCount),
		strings.Compare(a.ID, b.ID),
	)
}

// compareBool puts false first.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
