package rules

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestRefusedRules(t *testing.T) {
	const five = `"count": 5, `
	long := strings.Repeat("x", 1025)
	for _, test := range []struct{ rule, field, message string }{
		{`{"count": 5}`, "resource", "missing"},
		{`{"resource": " ", "count": 5}`, "resource", "blank"},
		{`{"resource": ["a"], "count": 5}`, "resource", "got an array"},
		{`{"resource": "` + long + `", "count": 5}`, "resource", "longer than 1,024 bytes"},
		{`{"resource": "/a?b=1", "count": 5}`, "resource", "without the query"},
		{`{"resource": "a(", "regex": true, "count": 5}`, "resource", "missing closing )"},
		{`{"resource": "a)(b", "regex": true, "count": 5}`, "resource", "unexpected )"},
		{`{"resource": "\\Qa", "regex": true, "count": 5}`, "resource", "missing closing )"},
		{`{"resource": "(?:abcdef){1000}", "regex": true, "count": 5}`, "resource", "more than 5,000 steps"},
		{on(`"grade": 1`), "count", "missing"},
		{on(`"count": null`), "count", "missing"},
		{on(`"limitApp": "shop", "strategy": 0`), "count", "authority rule"},
		{on(`"count": -1`), "count", "got -1"},
		{on(`"count": 1e-7`), "count", "expected 0, or"},
		{on(`"count": 1e-999`), "count", "expected 0, or"},
		{on(`"count": 9223372036854775807`), "count", "expected 0, or"},
		{on(`"count": "NaN"`), "count", "expected 0, or"},
		{on(`"count": "1,000"`), "count", "expected 0, or"},
		{on(`"count": true`), "count", "got true"},
		{on(`"count": 1.5, "grade": 0`), "count", "whole number"},
		{on(five + `"Count": 5`), "Count", "given twice"},
		{on(five + `"grade": 0.5`), "grade", "calls in flight"},
		{on(five + `"controlBehavior": 4`), "controlBehavior", "3 (warm up and pace)"},
		{on(five + `"controlBehavior": 1, "warmUpPeriodSec": 0`), "warmUpPeriodSec", "seconds"},
		{on(five + `"intervalSec": 2678401`), "intervalSec", "31 days"},
		{on(five + `"shadow": 1`), "shadow", "true or false"},
		{on(five + `"algorithm": "token_bucket", "capacity": 5`), "algorithm", "token-bucket"},
		{on(five + `"algorithm": "token-bucket", "controlBehavior": 2`), "algorithm", "contradicts"},
		{on(five + `"capacity": 9`), "capacity", "a window has none"},
		{on(five + `"algorithm": "token-bucket", "capacity": 0`), "capacity", "from 1"},
		{on(five + `"strategy": 2`), "refResource", "missing"},
		{on(five + `"strategy": 1, "refResource": "/b/*"`), "refResource", "wildcard"},
		{on(five + `"strategy": 1, "refResource": "b", "key": "ip"`), "strategy", `"key"`},
		{on(five + `"strategy": 1, "refResource": "b", "clusterMode": true`), "strategy", `"clusterMode"`},
		{on(five + `"grade": 0, "clusterMode": true`), "clusterMode", "concurrency"},
		{on(five + `"controlBehavior": 1, "clusterMode": true`), "clusterMode", "warm-up"},
		{on(five + `"clusterMode": true, "clusterConfig": 1`), "clusterConfig", "expected an object"},
		{on(five + `"clusterMode": true, "clusterConfig": {"tresholdType": 1}`), "clusterConfig.tresholdType", `did you mean "thresholdType"`},
		{on(five + `"clusterMode": true, "clusterConfig": {"fallbackCount": 1}`), "clusterConfig.fallbackCount", "belongs in a flow rule"},
		{on(five + `"clusterMode": true, "clusterConfig": {"fallbackToLocalWhenFail": false}, "fallbackCount": 1`), "fallbackCount", "contradicts"},
		{on(five + `"thresholdType": 1`), "thresholdType", "belongs in clusterConfig"},

		{on(five + `"key": "header:"`), "key", "needs a name"},
		{on(five + `"key": "header:X Y"`), "key", "cannot be the name of a header"},
		{on(five + `"skipMissingKey": true`), "skipMissingKey", `needs a "key"`},
		{on(five + `"overrides": {"a": 1}`), "overrides", `needs a "key"`},
		{on(five + `"key": "k", "overrides": [1]`), "overrides", "an object"},
		{on(five + `"key": "k", "overrides": {"a": -1}`), "overrides.a", "got -1"},
		{on(five + `"key": "k", "overrides": {"` + long + `": 1}`), "overrides", "longer than"},
		{on(five + `"key": "k", "grade": 0, "overrides": {"a": 0.5}`), "overrides.a", "whole"},
		{on(five + `"key": "ip", "overrides": {"vip": 1}`), "overrides.vip", "IP address"},
		{on(five + `"key": "ip", "overrides": {"192.0.2.0/24": 1}`), "overrides.192.0.2.0/24", "ranges are not supported"},
		{on(five + `"key": "ip", "overrides": {"2001:db8::/48": 1}`), "overrides.2001:db8::/48", "ranges are not supported"},
		{on(five + `"key": "ip", "overrides": {"2001:db8::1": 1, "2001:db8::2": 2}`), "overrides.2001:db8::2", "given twice"},

		{on(five + `"limitApp": "Default"`), "limitApp", `did you mean "default"`},
		{on(five + `"limitApp": "dephault"`), "limitApp", `did you mean "default"`},
		{on(five + `"limitApp": "ｏｔｈｅｒ"`), "limitApp", `did you mean "other"`},
		{on(five + `"limitApp": "others"`), "limitApp", `did you mean "other"`},
		{on(five + `"intervalSecs": 60`), "intervalSecs", `did you mean "intervalSec"`},
		{on(five + `"intervalMin": 1`), "intervalMin", `nearest known name is "intervalSec"`},
		{on(five + `"IimitApp": "shop"`), "IimitApp", `did you mean "limitApp"`},
		{on(five + `"remarks": "x"`), "remarks", `nearest known name is "remark"`},
		{on(five + `"options": {"shadow": true}`), "options", "unknown field"},
		{on(five + `"rule": {"shadow": true}`), "rule", "unknown field"},
		{on(five + `"ip": "192.0.2.1"`), "ip", `"overrides"`},
		{on(five + `"interval": 60`), "interval", "belongs in a Java gateway rule"},
		{on(`"count": 0.5, "timeWindow": 10`), "timeWindow", "circuit breaker rule"},
		{`{"qps": 10}`, "qps", "system rule"},
		{`{"apiName": "x"}`, "apiName", "gateway API group"},

		{on(five + `"paramIdx": -1`), "paramIdx", "counting from the end"},
		{on(five + `"paramIdx": 0, "key": "ip"`), "key", "not a field of a Java parameter rule"},
		{on(five + `"paramIdx": 0, "maxQueuingTimeMs": 500`), "maxQueuingTimeMs", "did you mean"},
		{on(five + `"paramIdx": 0, "burstCount": 1e12`), "burstCount", "more than 1e12"},
		{on(five + `"paramIdx": 0, "paramFlowItemList": [{"object": "a"}]`), "paramFlowItemList.count", "missing"},
		{on(five + `"rule": {"paramIdx": 0, "count": 6}`), "count", "given twice"},
		{on(five + `"paramItem": {"parseStrategy": 2}`), "paramItem.fieldName", "missing"},
		{on(five + `"paramItem": {"pattern": "10.*"}`), "paramItem.pattern", "not supported"},
		{on(five + `"intervalUnit": 1`), "interval", "missing"},
		{on(five + `"intervalUnit": 3, "interval": 1000000`), "interval", "31 days"},
		{on(five + `"intervalUnit": 1, "interval": 1, "intervalSec": 1`), "intervalSec", "disagrees"},
		{on(five + `"threshold": 5`), "count", "ambiguous"},
		{on(five + `"metricType": 0`), "count", "ambiguous"},
		{on(`"threshold": 5, "controlBehavior": 2`), "controlBehavior", "1 (pace)"},
		{on(`"threshold": 5, "tokenCalculateStrategy": 2`), "tokenCalculateStrategy", "memory-adaptive"},
		{on(`"threshold": 5, "tokenCalculateStrategy": 1, "warmUpColdFactor": 5`), "warmUpColdFactor", "0 or 3"},
		{on(`"threshold": 5, "statIntervalInMs": 500, "intervalSec": 5`), "intervalSec", "disagrees"},
		{on(`"threshold": 5, "metricType": 1`), "metricType", `leave "metricType" out`},
		{on(`"threshold": 5, "metricType": 0, "grade": 1`), "grade", "disagrees"},
		{on(`"threshold": 5, "paramIndex": 1, "paramKey": "k"`), "paramKey", "cannot be combined"},
	} {
		// A good rule first: one bad rule refuses the whole document.
		got := mustRefuse(t, array(on(`"count": 1`), test.rule)).Problems
		if p := got[0]; len(got) != 1 || p.Line != 2 || p.Rule != 2 || p.Field != test.field || !strings.Contains(p.Message, test.message) {
			t.Errorf("%.200s\n got %v\nwant one problem with %.50s: …%s…", test.rule, got, test.field, test.message)
		}
	}
}

func TestRefusedDocuments(t *testing.T) {
	const good = `{"resource": "a", "count": 1}` // 29 characters
	for document, want := range map[string]string{
		"":                             "line 1, column 1: the document is blank",
		"\ufeff \n// nothing":          "line 1, column 1: the document is blank",
		"null":                         "line 1, column 1: expected an array of rules or one rule, got null",
		`"[]"`:                         "line 1, column 1: expected an array of rules",
		"[null]":                       "line 1, column 2: rule 1: expected a rule in braces, got null",
		"[[" + good + "]]":             "line 1, column 2: rule 1: expected a rule in braces, got an array",
		"[" + good + ",\n{\"res":       "line 2, column 6: the document ends too soon",
		"[" + good + ",":               "line 1, column 32: the document ends too soon",
		"[" + good + ",," + good + "]": "line 1, column 32: invalid character ','",
		"[" + good + "\n" + good + "]": "line 2, column 1: invalid character '{' after array value (expecting ',' or ']')",
		"[" + good + "," + good + "]]": "line 1, column 62: invalid character ']' after top-level value",
		"[" + good + "," + good + "}":  "line 1, column 61: invalid character '}'",
		good + "," + good:              "line 1, column 30: invalid character ',' after top-level value",
		"[\n  # note\n]":               "line 2, column 3: invalid character '#' at start of value; a comment starts with //",
		`{"resource": "下单"，}`:          "line 1, column 18: invalid character '，' after object value (expecting ',' or '}'); JSON takes only ASCII",
		"```json\n[]\n```":             "line 1, column 1: invalid character '`' at start of value; remove the Markdown fence",
		`{"count": NaN}`:               "line 1, column 11: invalid literal: NaN; text goes in double quotes",
		`{'resource': 1}`:              `line 1, column 2: invalid character '\'' at start of value; JSON quotes text with a plain "`,
		"{\n\"resource\": \"\xcf\xc2":  "line 2, column 14: this is not UTF-8",
		"{\"resource\": \"\x1b[2J\"}":  `line 1, column 14: "invalid literal: \"\x1b[2J\""`,
	} {
		if got := mustRefuse(t, document).Error(); !strings.HasPrefix(got, want) {
			t.Errorf("%q\n got %s\nwant %s…", document, got, want)
		}
	}
}

func TestAnErrorListsEveryProblemInOrder(t *testing.T) {
	got := mustRefuse(t, `[
  {"colour": 1, "resource": "a\u001bb", "count": 5, "grade": 2},
  {"resource": "b", "count": 5},
  {"resource": "下单", "count": "many"}
]`).Error()
	const want = `line 2, column 4: rule 1 ("a\x1bb"): colour: unknown field; the nearest known name is "count"
line 2, column 62: rule 1 ("a\x1bb"): grade: expected 1 (calls per interval) or 0 (calls in flight), got 2
line 4, column 31: rule 3 (下单): count: expected 0, or a number from 0.000001 to 1e12, got "many"`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestOnlyTheFirstProblemsAreShown(t *testing.T) {
	if got := mustRefuse(t, numbered(20, `{"resource": "r%d"}`)).Problems; len(got) != 20 {
		t.Errorf("got %d problems, want 20", len(got))
	}
	for what, got := range map[string][]Problem{
		"problems": mustRefuse(t, numbered(500, `{"resource": "r%d"}`)).Problems,
		"warnings": mustParse(t, numbered(500, `{"resource": "r%d", "count": 1, "IimitApp": "default"}`)).Warnings(),
	} {
		if len(got) != 21 || got[19].Rule != 20 || got[20].String() != "only the first 20 "+what+" are shown" {
			t.Errorf("got %v", got)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, test := range []struct {
		limit    int
		document func(n int) string
		message  string
	}{
		{16 << 20, func(n int) string { return "[]" + strings.Repeat(" ", n-2) }, "larger than 16 MiB"},
		{16, func(n int) string {
			return on(`"count": 1, "_": ` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1))
		}, "nested more than 16 deep"},
		{100_000, func(n int) string { return numbered(n, `{"resource": "r%d", "count": 1}`) }, "more than 100,000 rules"},
		{250_000, func(n int) string { return on(`"count": 1, "_": [` + strings.Repeat("0,", n-4) + "0]") }, "more than 250,000 values in one rule"},
		{1000, func(n int) string { return numbered(n, `{"resource": "/u/{p%[1]d}", "count": %[1]d}`) }, "more than 1,000 rules on the resource"},
		{1000, func(n int) string { return numbered(n, `{"resource": "r%d.*", "regex": true, "count": 1}`) }, "more than 1,000 regex rules"},
		{1000, func(n int) string {
			return on(`"count": 1, "clusterMode": true, "clusterConfig": {` + members(n) + `}`)
		}, "more than 1,000 different unknown fields"},
		{1024, func(n int) string { return on(`"count": 1, "id": "` + strings.Repeat("x", n) + `"`) }, "longer than 1,024 bytes"},
	} {
		t.Run(test.message, func(t *testing.T) {
			mustParse(t, test.document(test.limit))
			if got := mustRefuse(t, test.document(test.limit+1)).Error(); !strings.Contains(got, test.message) {
				t.Errorf("got %s", got)
			}
		})
	}
}

// pastLimits are documents of about 15 MiB that Parse must refuse cheaply.
var pastLimits = map[string]func() string{
	"brackets":                  func() string { return strings.Repeat("[", 15<<20) },
	"numbers":                   func() string { return "[" + strings.Repeat("0,", 15<<19) + "]" },
	"empty rules":               func() string { return "[" + strings.Repeat("{},", 5<<20) + "]" },
	"fields":                    func() string { return "{" + strings.Repeat(`"a":0,`, 15<<20/6) + "}" },
	"long name":                 func() string { return `{"count": 1, "resource": "` + strings.Repeat("x", 15<<20) + `"}` },
	"long name after overrides": func() string { return afterBulk(`"key": "u", "overrides": {`+members(240_000)+`}`, longName) },
	"long name after numbers":   func() string { return afterBulk(`"_": [`+strings.Repeat("0,", 240_000)+`]`, longName) },
	"long value after overrides": func() string {
		return afterBulk(`"key": "u", "overrides": {`+members(16)+`}`, on(`"count": 1, "key": "u", "overrides": {"`+tooLong+`": 1}`))
	},
	"regexes": func() string { return numbered(100_000, `{"regex": true, "count": 1, "resource": "%0100d.*"}`) },
}

var (
	tooLong  = strings.Repeat("x", 1025)
	longName = `{"count": 1, "resource": "` + tooLong + `"}`
)

// members returns n members of an object, each with its own name.
func members(n int) string {
	written := make([]string, n)
	for i := range written {
		written[i] = fmt.Sprintf(`"%x":1`, i)
	}
	return strings.Join(written, ",")
}

// afterBulk returns up to 15 MiB of rules that have the given fields, then the rule last.
func afterBulk(fields, last string) string {
	rule := `{"resource": "r%05d", "count": 1, ` + fields + `}`
	return strings.TrimSuffix(numbered(15<<20/(len(rule)+4), rule), "]") + "," + last + "]"
}

func TestOnlyNamesAreLimitedInLength(t *testing.T) {
	for _, fields := range []string{
		`"description": "%s"`, `"_": "%s"`, `"_%s": 1`, `"_before": {"resource": "%s"}`, `"remark": [{"id": "%s"}]`,
		`"id": "a", "_": ["%s"]`, `"key": "u", "overrides": {"a": 1}, "_": {"%s": 1}`,
	} {
		mustParse(t, on(`"count": 1, `+fmt.Sprintf(fields, tooLong)))
	}
	mustParse(t, on(`"count": 1, "id": "a`+strings.Repeat(" ", 2000)+`"`))
	mustParse(t, on(`"count": 1, "id": "`+strings.Repeat(`\u0078`, 1024)+`"`))
	for fields, field := range map[string]string{
		`"LimitApp": "%s"`:                   "LimitApp",
		`"key": "u", "overrides": {"%s": 1}`: "overrides",
		`"paramIdx": 0, "paramFlowItemList": [{"count": 1, "object": "%s"}]`: "paramFlowItemList.object",
	} {
		got := mustRefuse(t, "["+on(`"count": 2`)+",\n"+on(`"count": 1, `+fmt.Sprintf(fields, tooLong))+"]").Problems[0]
		if got.Line != 2 || got.Rule != 2 || got.Field != field || got.Message != "longer than 1,024 bytes" {
			t.Errorf("%s: got %v", fields, got)
		}
	}
}

func TestRefusalAllocatesLittle(t *testing.T) {
	for name, document := range pastLimits {
		data := []byte(document())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse(data)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || len(err.Error()) > 1000 || allocated > 150 {
			t.Errorf("%s: allocated %d MiB; error %.1000v", name, allocated, err)
		}
	}
}
