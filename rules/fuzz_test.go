package rules

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"pgregory.net/rapid"

	"github.com/hotlimit/hotlimit/internal/bom"
)

func TestWrittenRulesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := mustParse(t, array(validRules.Draw(t, "rules")...))
		wantSameRules(t, mustParse(t, mustMarshal(t, set)), set)
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"\ufeff// note\n[" + on(`"count": "5", /* , */ "IimitApp": "default",`) + "," + on(`"count": 1, "grade": 0, "id": 7`) + ",]",
		`{"resource": "GET /u/{id}", "count": 0.5, "key": "ip", "overrides": {"2001:db8::1": 3}, "algorithm": "token-bucket", "capacity": 9}`,
		`{"resource": "r.+", "regex": true, "count": 9, "controlBehavior": 3, "strategy": 2, "refResource": "b", "intervalSec": 0.25}`,
		on(`"count": 5, "clusterMode": true, "clusterConfig": {"thresholdType": 1}, "fallbackCount": 1, "limitApp": "other"`),
		`{"app": "s", "ip": "x", "rule": ` + on(`"paramIdx": 1, "count": 2, "burstCount": 1, "paramFlowItemList": [{"object": "7", "count": 3}]`) + `}`,
		on(`"count": 6, "interval": 2, "intervalUnit": 1, "burst": 3, "paramItem": {"parseStrategy": 2, "fieldName": "x-id"}`),
		on(`"threshold": 7, "tokenCalculateStrategy": 1, "relationStrategy": 1, "refResource": "b", "statIntervalInMs": 500`),
		on(`"threshold": 4, "metricType": 1, "paramKey": "k", "specificItems": [{"valStr": "a", "threshold": 1}]`),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := Parse(data)
		if err != nil {
			for _, problem := range err.(*Error).Problems { //nolint:errorlint // Parse promises this very type
				wantPrintable(t, problem.String())
			}
			return
		}
		// Parse reads a document in pieces, which must not hide a syntax error between them.
		text, _ := bom.Decode(data)
		if _, err := hujson.Parse(append(bytes.Clone(text), '\n')); err != nil {
			t.Fatalf("accepted, but: %v", err)
		}
		for _, warning := range set.Warnings() {
			wantPrintable(t, warning.String())
		}
		for _, change := range Diff(nil, set) {
			wantPrintable(t, change.String())
		}
		again := mustParse(t, mustMarshal(t, set))
		wantSameRules(t, again, set)
		if changes := Diff(set, again); changes != nil || slices.Contains(Pair(set, again), -1) {
			t.Fatalf("read again, the rules changed: %v", changes)
		}
	})
}

func FuzzFlatReaderAgreesWithHujson(f *testing.F) {
	f.Add([]byte(`[{"a": 1, "b": "x"}]`), []byte(`[ {"a":-1.5e3,"b" : "x\"" , "c":null} ]`))
	f.Add([]byte(`[{"a": true}]`), []byte(`[{"a": true, true: [1]}]`))
	f.Add([]byte(`[{"a": {"b": 1, "c": {"d": "x"}}, "e": 2}]`), []byte(`[{"a": {"b": 1}, "e": {"f": 2}}]`))
	f.Add([]byte(`[{"a": {"b": 1}}]`), []byte(`[{"a": 1, "e": {"f": 2},}]`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var flat flatReader
		for _, piece := range [][]byte{first, second} {
			rule, ok := flat.read(piece)
			if !ok {
				continue
			}
			parsed, err := hujson.Parse(piece)
			if err != nil {
				t.Fatalf("read %q, but: %v", piece, err)
			}
			if got, want := outlineValue(rule), outlineValue(&parsed)[1:]; !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

// outlineValue lists the place and the text of each value in a tree.
func outlineValue(tree *hujson.Value) (values []string) {
	for value := range tree.All() {
		text, _ := value.Value.(hujson.Literal)
		values = append(values, strconv.Itoa(value.StartOffset)+" "+string(text))
	}
	return values
}

func wantPrintable(t *testing.T, line string) {
	t.Helper()
	if strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) {
		t.Fatalf("not safe to log: %q", line)
	}
}
