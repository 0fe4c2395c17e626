package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustParse(t tester, document string) *Set {
	t.Helper()
	set, err := Parse([]byte(document))
	if err != nil {
		t.Fatalf("%.300s\nrefused: %v", document, err)
	}
	return set
}

func mustRefuse(t tester, document string) *Error {
	t.Helper()
	set, err := Parse([]byte(document))
	refused, ok := errors.AsType[*Error](err)
	if !ok || set != nil {
		t.Fatalf("%.300s\ngave %d rules and the error %v, want an *Error", document, set.Len(), err)
	}
	return refused
}

func mustMarshal(t tester, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return string(text)
}

func wantRules(t tester, got *Set, want ...Rule) {
	t.Helper()
	if diff := cmp.Diff(want, slices.Collect(got.All()), cmp.AllowUnexported(Overrides{})); diff != "" {
		t.Fatalf("rules (-want +got):\n%s", diff)
	}
}

func wantSameRules(t tester, got, want *Set) {
	t.Helper()
	wantRules(t, got, slices.Collect(want.All())...)
}

// on returns a rule on the resource "a" with more fields.
func on(fields string) string { return `{"resource": "a", ` + fields + `}` }

func array(rules ...string) string { return "[" + strings.Join(rules, ",\n") + "]" }

// numbered returns a document of n rules, each made from its position.
func numbered(n int, format string) string {
	rules := make([]string, n)
	for i := range rules {
		rules[i] = fmt.Sprintf(format, i)
	}
	return array(rules...)
}

// sampleValues are a few valid values for each field of our own format.
var sampleValues = []struct {
	field  string
	values []string
}{
	{"grade", []string{`0`, `1`}},
	{"limitApp", []string{`"default"`, `"other"`, `"billing"`}},
	{"controlBehavior", []string{`0`, `1`, `2`, `3`}},
	{"warmUpPeriodSec", []string{`0.5`, `20`}},
	{"maxQueueingTimeMs", []string{`0`, `800`}},
	{"strategy", []string{`0`, `1`, `2`}},
	{"refResource", []string{`"a"`, `"/b/"`}},
	{"regex", []string{`true`, `false`}},
	{"clusterMode", []string{`true`, `false`}},
	{"clusterConfig", []string{`{}`, `{"thresholdType": 1}`, `{"fallbackToLocalWhenFail": false}`}},
	{"id", []string{`7`, `"<\u001b>"`}},
	{"intervalSec", []string{`0.001`, `1`, `60`, `2678399.999999`}},
	{"algorithm", []string{`"sliding-window"`, `"fixed-window"`, `"token-bucket"`, `"leaky-bucket"`}},
	{"capacity", []string{`1`, `50`}},
	{"key", []string{`"host"`, `"header:x-user"`, `"user"`}},
	{"overrides", []string{`{}`, `{"vip": 9}`, `{"vip": 0.5, "Banned": 0}`}},
	{"skipMissingKey", []string{`true`, `false`}},
	{"maxKeys", []string{`1`, `250000`}},
	{"shadow", []string{`true`, `false`}},
	{"fallbackCount", []string{`0`, `2.5`}},
}

// anyRule draws a rule whose fields are each valid, though perhaps not together.
var anyRule = rapid.Custom(func(t *rapid.T) string {
	fields := []string{
		`"resource": ` + rapid.SampledFrom([]string{`"a"`, `"/b"`, `"/b/"`, `"GET /u/:id"`}).Draw(t, "resource"),
		`"count": ` + rapid.SampledFrom([]string{`0`, `0.000001`, `2.5`, `5`, `1e12`}).Draw(t, "count"),
	}
	for _, sample := range sampleValues {
		if rapid.IntRange(0, 3).Draw(t, "has "+sample.field) == 3 {
			fields = append(fields, fmt.Sprintf("%q: %s", sample.field, rapid.SampledFrom(sample.values).Draw(t, sample.field)))
		}
	}
	return "{" + strings.Join(fields, ", ") + "}"
})

// validRules draws the rules of a valid document.
var validRules = rapid.Map(rapid.SliceOfN(anyRule, 0, 30), func(rules []string) []string {
	return slices.DeleteFunc(rules, func(rule string) bool {
		_, err := Parse([]byte(rule))
		return err != nil
	})
})
