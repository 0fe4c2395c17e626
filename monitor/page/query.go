package page

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hotlimit/hotlimit/registry"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
	maxSearch    = 1024 // bytes
)

// A query says which rules and documents a report holds.
type query struct {
	words         []string                          // in lower case; a rule must have them all
	rank          func(*registry.RuleStatus) uint64 // highest first; nil keeps the documents' order
	offset, limit int
	documents     int
}

func parseQuery(values url.Values) (query, error) {
	q := query{limit: defaultLimit, documents: math.MaxInt32}
	number := func(name string, into *int, most int) error {
		if !values.Has(name) {
			return nil
		}
		var err error
		if *into, err = strconv.Atoi(values.Get(name)); err != nil || *into < 0 || *into > most {
			return fmt.Errorf("%s must be a whole number from 0 to %d", name, most)
		}
		return nil
	}
	switch values.Get("sort") {
	case "":
	case "admitted":
		q.rank = func(s *registry.RuleStatus) uint64 { return s.Admitted }
	case "refused":
		q.rank = func(s *registry.RuleStatus) uint64 { return s.Refused + s.ShadowRefused }
	default:
		return q, errors.New("sort must be admitted or refused")
	}
	search := values.Get("q")
	if len(search) > maxSearch {
		return q, fmt.Errorf("q must be at most %d bytes", maxSearch)
	}
	q.words = slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(search))))
	err := errors.Join(
		number("offset", &q.offset, math.MaxInt32),
		number("limit", &q.limit, maxLimit),
		number("documents", &q.documents, math.MaxInt32),
	)
	return q, err
}

// choose returns the indexes of the rules to show, and how many match in all.
func (q query) choose(c *catalog, statuses []registry.RuleStatus) (chosen []int, matched int) {
	found := c.search(q.words)
	if q.rank != nil {
		// Most rules of a large set are idle, and keep their order without a sort.
		var ranked []int
		idle := make([]int, 0, len(found))
		for _, i := range found {
			if q.rank(&statuses[i]) > 0 {
				ranked = append(ranked, i)
			} else {
				idle = append(idle, i)
			}
		}
		slices.SortFunc(ranked, func(a, b int) int { return cmp.Or(cmp.Compare(q.rank(&statuses[b]), q.rank(&statuses[a])), a-b) })
		found = slices.Concat(ranked, idle)
	}
	chosen = found[min(q.offset, len(found)):]
	return chosen[:min(q.limit, len(chosen))], len(found)
}
