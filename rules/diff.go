package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hotlimit/hotlimit/internal/printable"
)

// A Change is one rule added (Old is nil), removed (New is nil) or changed.
// The rules are shared with their sets: the caller must not change them.
type Change struct{ Old, New *Rule }

// Diff returns the rules added and changed, in the order of next, then those
// removed. A rule counts as changed when [Pair] finds it an old self. Order,
// comments and spelling are no change.
func Diff(old, next *Set) []Change {
	old, next = old.without(next), next.without(old)
	var changes []Change
	kept := make([]bool, old.Len())
	for i, from := range Pair(old, next) {
		change := Change{New: next.At(i)}
		if from >= 0 {
			change.Old, kept[from] = old.At(from), true
		}
		changes = append(changes, change)
	}
	for i := range kept {
		if !kept[i] {
			changes = append(changes, Change{Old: old.At(i)})
		}
	}
	return changes
}

// without returns the rules of s that are not in other.
func (s *Set) without(other *Set) *Set {
	if s.Len() == 0 || other.Len() == 0 {
		return s
	}
	p := pairing{old: other.entries, next: s.entries, from: make([]int, s.Len())}
	var left []int32
	for others, own := range s.chainsBeside(other) {
		_, unmatched := p.match(others, own, compareEntries)
		left = append(left, unmatched...)
	}
	slices.Sort(left)
	entries := make([]entry, len(left))
	for i, at := range left {
		entries[i] = s.entries[at]
	}
	return index(entries)
}

// String returns the change in plain words, such as "/api/order: 100 → 5 per second". It is safe to log.
func (c Change) String() string {
	switch {
	case c.Old == nil && c.New == nil:
		return "no change"
	case c.Old == nil:
		return "added " + c.New.String()
	case c.New == nil:
		return "removed " + c.Old.String()
	}
	parts := []string{c.limit()}
	old := *c.Old
	if old.hasDefaultCapacity() && c.New.hasDefaultCapacity() {
		old.Capacity = c.New.Capacity // it only follows the count
	}
	for _, describe := range clauses {
		switch before, after := describe(&old), describe(c.New); {
		case before == after:
		case before == "":
			parts = append(parts, "now "+after)
		case after == "":
			parts = append(parts, "no longer "+before)
		default:
			parts = append(parts, before+" → "+after)
		}
	}
	if c.Old.Overrides.digest != c.New.Overrides.digest {
		parts = append(parts, c.overrides())
	}
	if c.Old.ID != c.New.ID {
		parts = append(parts, fmt.Sprintf("id %s → %s", printable.Text(c.Old.ID), printable.Text(c.New.ID)))
	}
	return c.New.subject() + ": " + strings.Join(parts, "; ")
}

// limit describes the count and interval, which tell the rule from others on its resource even when they stay.
func (c Change) limit() string {
	before, after := formatNumber(c.Old.Count), formatNumber(c.New.Count)+" "+c.New.unit()+c.New.scope()
	if c.New.Strategy == Related {
		after += " on " + printable.Text(c.New.RefResource)
	}
	switch {
	case c.Old.Interval != c.New.Interval:
		return before + " " + c.Old.unit() + " → " + after
	case c.Old.Count != c.New.Count:
		return before + " → " + after
	}
	return "still " + after
}

func (c Change) overrides() string {
	before, after := c.Old.Overrides, c.New.Overrides
	count := func(o Overrides, value string) string {
		if n, ok := o.counts[value]; ok {
			return formatNumber(n)
		}
		return "none"
	}
	values := slices.Concat(before.values(), after.values())
	slices.Sort(values)
	values = slices.DeleteFunc(slices.Compact(values), func(v string) bool { return count(before, v) == count(after, v) })
	return listOverrides(values, func(v string) string { return count(before, v) + " → " + count(after, v) })
}
