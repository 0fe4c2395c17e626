// Package rulelabel names rules for metrics and the status page.
package rulelabel

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// Labels tell a rule from every other in force. They depend on the rules'
// content and not on their order, so all instances agree on them. An edit of a
// rule's count, algorithm or mode keeps them.
type Labels struct {
	Resource string
	ID       string
	// Rule says what is counted: "rate" or "concurrency key=ip". Only where that
	// is not enough it adds the interval, then a number: "rate interval=60s #2".
	Rule string
}

// Rules returns the rule of each status.
func Rules(statuses []registry.RuleStatus) []*rules.Rule {
	list := make([]*rules.Rule, len(statuses))
	for i := range statuses {
		list[i] = statuses[i].Rule
	}
	return list
}

// Of returns the labels of each rule in list.
func Of(list []*rules.Rule) []Labels {
	labels := make([]Labels, len(list))
	for i, rule := range list {
		labels[i] = Labels{Resource: rule.Resource, ID: rule.ID, Rule: kind(rule)}
	}
	for _, same := range clashes(labels) {
		if slices.ContainsFunc(same, func(i int) bool { return list[i].Interval != list[same[0]].Interval }) {
			for _, i := range same {
				labels[i].Rule += " interval=" + strconv.FormatFloat(list[i].Interval.Seconds(), 'f', -1, 64) + "s"
			}
		}
	}
	for _, same := range clashes(labels) {
		slices.SortFunc(same, func(a, b int) int { return compareTies(list[a], list[b]) })
		for n, i := range same[1:] {
			labels[i].Rule += " #" + strconv.Itoa(n+2)
		}
	}
	return labels
}

// Split reports whether rule has a quota for each key, caller or name.
func Split(rule *rules.Rule) bool {
	return rule.Key != "" || rule.Strategy != rules.Related && (rule.Regex || rule.LimitApp == rules.OtherCallers)
}

func kind(rule *rules.Rule) string {
	text := "rate"
	if rule.Grade == rules.Concurrency {
		text = "concurrency"
	}
	if rule.Regex {
		text += " regex"
	}
	if rule.LimitApp != rules.AllCallers {
		text += field("caller", rule.LimitApp)
	}
	if rule.Key != "" {
		text += field("key", rule.Key)
	}
	switch rule.Strategy {
	case rules.Related:
		text += field("related", rule.RefResource)
	case rules.Entrance:
		text += field("entrance", rule.RefResource)
	}
	return text
}

// field quotes a value that could pass for the next part of the label.
func field(name, value string) string {
	if strings.ContainsAny(value, ` "`) {
		value = strconv.Quote(value)
	}
	return " " + name + "=" + value
}

// clashes returns the indexes of each group of equal labels.
func clashes(labels []Labels) map[int][]int {
	first := make(map[Labels]int, len(labels))
	groups := map[int][]int{}
	for i, l := range labels {
		switch head, seen := first[l]; {
		case !seen:
			first[l] = i
		case groups[head] == nil:
			groups[head] = []int{head, i}
		default:
			groups[head] = append(groups[head], i)
		}
	}
	return groups
}

// compareTies follows the order in which tied rules hand on their counters
// across an edit, so that a series stays with its counter.
func compareTies(a, b *rules.Rule) int {
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	order := cmp.Or(
		last(a.Shadow)-last(b.Shadow),
		last(!a.Cluster.Enabled)-last(!b.Cluster.Enabled),
		cmp.Compare(a.Count, b.Count),
		cmp.Compare(a.Algorithm, b.Algorithm),
		cmp.Compare(a.Capacity, b.Capacity),
	)
	if order != 0 {
		return order
	}
	return strings.Compare(a.String(), b.String())
}
