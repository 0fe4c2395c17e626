package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPair(t *testing.T) {
	var (
		five      = on(`"count": 5`)
		ten       = on(`"count": 10`)
		shadow    = on(`"count": 1, "shadow": true`)
		perMinute = on(`"count": 5, "intervalSec": 60`)
		perHour   = on(`"count": 5, "intervalSec": 3600`)
		other     = `{"resource": "b", "count": 5}`
	)
	for _, test := range []struct {
		name      string
		old, next string
		want      []int
	}{
		{"new count, algorithm and id", five, on(`"count": 9, "algorithm": "token-bucket", "id": 3`), []int{0}},
		{"shadow switched on", five, shadow, []int{0}},
		{"reordered", array(five, other, ten), array(ten, five, other), []int{2, 0, 1}},
		{"respelt", `{"resource": "GET /u/{id}/", "count": 1}`, `{"resource": "get:/u/:name", "count": 1}`, []int{0}},
		{"a stricter shadow takes nothing", five, array(shadow, five), []int{-1, 0}},
		{"an untouched rule keeps its own", ten, array(five, ten), []int{-1, 0}},
		{"new interval", five, perMinute, []int{0}},
		{"the same interval comes first", array(five, perMinute), array(perMinute, perHour), []int{1, 0}},
		{"the longest leftover is kept", array(five, perMinute), perHour, []int{1}},
		{"one heir only", five, array(perMinute, perHour), []int{-1, 0}},
		{"an entrance is not respelt", on(`"count": 5, "strategy": 2, "refResource": "/b"`), on(`"count": 5, "strategy": 2, "refResource": "/b/"`), []int{-1}},
		{"another resource", five, other, []int{-1}},
		{
			"another lineage", five,
			array(on(`"count": 5, "grade": 0`), on(`"count": 5, "key": "ip"`), on(`"count": 5, "limitApp": "x"`),
				on(`"count": 5, "regex": true`), on(`"count": 5, "strategy": 2, "refResource": "b"`)),
			[]int{-1, -1, -1, -1, -1},
		},
	} {
		if got := Pair(mustParse(t, test.old), mustParse(t, test.next)); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func identityOf(s *Set, i int) string {
	lineage, tie := s.Identity(i)
	return fmt.Sprint(lineage, s.At(i).Interval, " ", tie)
}

func TestIdentityIsUniqueAndIgnoresOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := validRules.Draw(t, "rules")
		set, shuffled := mustParse(t, array(rules...)), mustParse(t, array(rapid.Permutation(rules).Draw(t, "shuffled")...))
		if changes := Diff(set, shuffled); changes != nil {
			t.Fatalf("reordering changed %v", changes)
		}
		seen := map[string]bool{}
		for i, from := range Pair(set, shuffled) {
			identity := identityOf(shuffled, i)
			if from < 0 || seen[identity] || identity != identityOf(set, from) || compareEntries(&set.entries[from], &shuffled.entries[i]) != 0 {
				t.Fatalf("rule %d (%s) is paired with %d", i, identity, from)
			}
			seen[identity] = true
		}
	})
}

func TestPairInheritsAllItCan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old, next := mustParse(t, array(validRules.Draw(t, "old")...)), mustParse(t, array(validRules.Draw(t, "next")...))
		pairs := Pair(old, next)
		for i, from := range pairs {
			if from >= 0 && slices.Index(pairs, from) != i {
				t.Fatalf("old rule %d has two heirs: %v", from, pairs)
			}
			for j := range old.Len() {
				oldLineage, _ := old.Identity(j)
				lineage, _ := next.Identity(i)
				switch {
				case from == j && lineage != oldLineage:
					t.Fatalf("%s inherits from %s", lineage, oldLineage)
				case from != j && lineage == oldLineage && compareEntries(&old.entries[j], &next.entries[i]) == 0:
					t.Fatalf("rule %d does not inherit from %d, which is identical", i, j)
				case lineage == oldLineage && old.At(j).Interval == next.At(i).Interval && !slices.Contains(pairs, j) &&
					(from < 0 || old.At(from).Interval != next.At(i).Interval):
					t.Fatalf("rule %d does not inherit from %d, which is left over and has its interval", i, j)
				case from < 0 && lineage == oldLineage && !slices.Contains(pairs, j):
					t.Fatalf("rule %d starts afresh though %d is left over", i, j)
				}
			}
		}
	})
}

func TestEmptySets(t *testing.T) {
	one := mustParse(t, on(`"count": 1`))
	for _, empty := range []*Set{nil, {}, mustParse(t, "[]")} {
		wantRules(t, empty)
		text, err := empty.MarshalJSON()
		if string(text) != "[]" || err != nil || empty.Warnings() != nil {
			t.Errorf("got %s, %v, %v", text, err, empty.Warnings())
		}
		if !slices.Equal(Pair(empty, one), []int{-1}) || len(Pair(one, empty)) != 0 || len(Diff(empty, one)) != 1 || len(Diff(one, empty)) != 1 {
			t.Error("an empty set does not pair and diff as having no rules")
		}
	}
}

func TestMerge(t *testing.T) {
	five, ten, warned := on(`"count": 5`), on(`"count": 10`), on(`"count": 1, "maxKeys": 1`)
	first, second := mustParse(t, array(ten, five)), mustParse(t, array(five, warned))
	merged, err := Merge(first, nil, second)
	if err != nil {
		t.Fatal(err)
	}
	wantSameRules(t, merged, mustParse(t, array(ten, five, warned)))
	if _, tie := merged.Identity(0); tie != 2 || len(merged.Warnings()) != 1 {
		t.Errorf("tie %d and warnings %v, want 2 and one warning", tie, merged.Warnings())
	}
	if _, tie := first.Identity(0); tie != 1 {
		t.Errorf("Merge changed a tie of its input to %d", tie)
	}
	if same, _ := Merge(first); same != first {
		t.Error("one set is not returned as it is")
	}
}

func TestMergeKeepsTheLimits(t *testing.T) {
	for message, full := range map[string]string{
		"more than 100,000 rules":               numbered(100_000, `{"resource": "r%d", "count": 1}`),
		"more than 1,000 rules on the resource": numbered(1000, `{"resource": "a", "count": %d}`),
		"more than 1,000 regex rules":           numbered(1000, `{"resource": "r%d", "regex": true, "count": 1}`),
	} {
		_, err := Merge(mustParse(t, full), mustParse(t, on(`"count": 0.5, "regex": true`)))
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %s", err, message)
		}
	}
}
