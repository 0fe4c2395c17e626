package page

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/hotlimit/hotlimit/monitor/internal/rulelabel"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

// A catalog is what follows from the rules alone. It is made once for each
// version, so that a refresh costs little more than reading the counters.
type catalog struct {
	rules       []*rules.Rule
	labels      []rulelabel.Labels
	fingerprint string
	searchTexts func() []string
}

type catalogCache struct {
	mu   sync.Mutex
	last *catalog
}

func (cache *catalogCache) of(statuses []registry.RuleStatus) *catalog {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	same := func(rule *rules.Rule, s registry.RuleStatus) bool { return rule == s.Rule }
	if cache.last == nil || !slices.EqualFunc(cache.last.rules, statuses, same) {
		cache.last = newCatalog(rulelabel.Rules(statuses))
	}
	return cache.last
}

func newCatalog(list []*rules.Rule) *catalog {
	c := &catalog{rules: list, labels: rulelabel.Of(list), fingerprint: fingerprint(list)}
	c.searchTexts = sync.OnceValue(func() []string {
		texts := make([]string, len(list))
		for i, rule := range list {
			texts[i] = strings.ToLower(strings.Join([]string{rule.Resource, rule.ID, c.labels[i].Rule, string(rule.Algorithm), words(rule)}, " "))
		}
		return texts
	})
	return c
}

// search returns the indexes of the rules that have every word.
func (c *catalog) search(words []string) []int {
	found := make([]int, 0, len(c.rules))
	for i := range c.rules {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(c.searchTexts()[i], word) }) {
			found = append(found, i)
		}
	}
	return found
}

// fingerprint is the same for the same rules, in any order and from any source.
func fingerprint(list []*rules.Rule) string {
	written := make([][]byte, len(list))
	for i, rule := range list {
		written[i], _ = rule.MarshalJSON() // a rule in force is always valid
	}
	slices.SortFunc(written, bytes.Compare)
	return watcher.Digest(bytes.Join(written, nil))
}
