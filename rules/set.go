package rules

import (
	"iter"
	"slices"
)

const (
	tooManyRules   = "more than %v rules"
	tooManyRegexes = "more than %v regex rules"
)

// A Set is the rules of a document, in its order, with identical rules once.
// It is immutable and always valid. A nil or zero *Set has no rules.
type Set struct {
	entries  []entry
	warnings []Problem

	// The entries of one resource are a chain through entry.next, in the order
	// of compareEntries. heads holds the index of each chain's first.
	heads map[string]int32
}

// An entry is a rule with its identity.
type entry struct {
	Rule
	canonical, reference string // Resource and RefResource, each in its one spelling
	tie                  int32
	next                 int32 // or endOfChain
	isHead               bool
}

const endOfChain = -1

// Len returns the number of rules.
func (s *Set) Len() int { return len(s.list()) }

// At returns rule i, for i from 0 to Len()-1. The rule is shared: the caller must not change it.
func (s *Set) At(i int) *Rule { return &s.entries[i].Rule }

// All yields a copy of each rule, in order.
func (s *Set) All() iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		for i := range s.Len() {
			if !yield(*s.At(i)) {
				return
			}
		}
	}
}

// Warnings returns what was accepted but may not be what its author meant: the
// first 20 of each document, then one entry that says if there were others.
func (s *Set) Warnings() []Problem {
	if s == nil {
		return nil
	}
	return slices.Clone(s.warnings)
}

func (s *Set) list() []entry {
	if s == nil {
		return nil
	}
	return s.entries
}

// Merge returns the rules and warnings of all the sets, in order, with
// identical rules once. It fails if together they pass a limit of one document.
func Merge(sets ...*Set) (*Set, error) {
	if len(sets) == 1 && sets[0] != nil {
		return sets[0], nil
	}
	var lists [][]entry
	var warnings []Problem
	for _, set := range sets {
		lists, warnings = append(lists, set.list()), append(warnings, set.Warnings()...)
	}
	return newSet(slices.Concat(lists...), warnings)
}

// newSet takes over entries.
func newSet(entries []entry, warnings []Problem) (*Set, error) {
	s := index(entries)
	s.warnings = warnings
	if err := s.checkLimits(); err != nil {
		return nil, err
	}
	return s, nil
}

// index takes over entries, drops the repeated ones, and chains and numbers the rest.
func index(entries []entry) *Set {
	s := &Set{entries: entries, heads: make(map[string]int32, len(entries))}
	var shared []string // the resources that have several rules
	for i := len(entries) - 1; i >= 0; i-- {
		e := &entries[i]
		e.tie, e.next, e.isHead = 0, endOfChain, true
		if head, ok := s.heads[e.canonical]; ok {
			if e.next, entries[head].isHead = head, false; entries[head].next == endOfChain {
				shared = append(shared, e.canonical)
			}
		}
		s.heads[e.canonical] = int32(i)
	}
	const repeated = -1
	var chain []int32
	anyRepeated := false
	for _, name := range shared {
		chain = s.appendChain(chain[:0], s.heads[name])
		entries[chain[0]].isHead = false
		slices.SortFunc(chain, func(a, b int32) int {
			if order := compareEntries(&entries[a], &entries[b]); order != 0 {
				return order
			}
			return int(a - b) // the first of identical rules stays
		})
		s.heads[name], entries[chain[0]].isHead = chain[0], true
		for k := 1; k < len(chain); k++ {
			previous, e := &entries[chain[k-1]], &entries[chain[k]]
			previous.next, e.next = chain[k], endOfChain
			if compareEntries(previous, e) == 0 {
				e.tie, anyRepeated = repeated, true
			} else if compareWindow(previous, e) == 0 {
				e.tie = previous.tie + 1
			}
		}
	}
	if anyRepeated {
		return index(slices.Clone(slices.DeleteFunc(entries, func(e entry) bool { return e.tie == repeated })))
	}
	return s
}

func (s *Set) appendChain(dst []int32, head int32) []int32 {
	for i := head; i != endOfChain; i = s.entries[i].next {
		dst = append(dst, i)
	}
	return dst
}

// chainsBeside yields, for each resource of s, the chain of other (which may
// be empty) and its own. The caller may overwrite them, but not keep them.
func (s *Set) chainsBeside(other *Set) iter.Seq2[[]int32, []int32] {
	return func(yield func(others, own []int32) bool) {
		var others, own []int32
		shift := 0 // an edit leaves most rules in order, so looking in the same place saves a look-up
		for i := range s.Len() {
			e := &s.entries[i]
			if !e.isHead {
				continue
			}
			head := int32(endOfChain)
			if guess := i + shift; guess < other.Len() && other.entries[guess].isHead && other.entries[guess].canonical == e.canonical {
				head = int32(guess)
			} else if found, ok := other.heads[e.canonical]; ok {
				head, shift = found, int(found)-i
			}
			others, own = other.appendChain(others[:0], head), s.appendChain(own[:0], int32(i))
			if !yield(others, own) {
				return
			}
		}
	}
}

func (s *Set) checkLimits() *Error {
	if len(s.entries) > maxRules {
		return refusal(tooManyRules, grouped(maxRules))
	}
	regexes := 0
	sharing := make(map[string]int) // rules on a resource, less the last of its chain
	for i := range s.entries {
		e := &s.entries[i]
		if e.Regex {
			if regexes++; regexes > maxRegexRules {
				return refusal(tooManyRegexes, grouped(maxRegexRules))
			}
		}
		if e.next != endOfChain {
			if sharing[e.canonical]++; sharing[e.canonical] >= maxPerResource {
				return refusal("more than %v rules on the resource %s", grouped(maxPerResource), quoted(e.Resource))
			}
		}
	}
	return nil
}
