package rules

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestPlainWords(t *testing.T) {
	const refused = "; the rest are refused"
	for fields, want := range map[string]string{
		`"count": 100, "key": "ip"`:                            "a: at most 100 calls a second for each IP" + refused,
		`"count": 1, "grade": 0, "id": "x\ny"`:                 `a (id "x\ny"): at most 1 call in flight` + refused,
		`"count": 0.5, "intervalSec": 3600, "regex": true`:     "each name matching a: at most 0.5 calls an hour" + refused,
		`"count": 5, "intervalSec": 90, "limitApp": "shop"`:    "a: at most 5 calls every 90 seconds from caller shop" + refused,
		`"count": 5, "intervalSec": 0.1, "limitApp": "other"`:  "a: at most 5 calls every 100 milliseconds from each caller that no rule names" + refused,
		`"count": 5, "strategy": 1, "refResource": "b\u202e"`:  `a: open while "b\u202e" has fewer than 5 calls a second; otherwise calls are refused`,
		`"count": 5, "strategy": 2, "refResource": "b"`:        "a: at most 5 calls a second through entrance b" + refused,
		`"count": 5, "algorithm": "token-bucket"`:              "a: at most 5 calls a second; on average, in bursts of up to 5" + refused,
		`"count": 5, "shadow": true`:                           "a: at most 5 calls a second; shadow, so only counted: the rest would be refused",
		`"count": 5, "clusterMode": true, "fallbackCount": 2`:  "a: at most 5 calls a second" + refused + "; shared by all instances (2 each while Redis is away)",
		`"count": 5, "key": "query:u", "overrides": {"\t": 9}`: "a: at most 5 calls a second for each value of query parameter u" + refused + `; own counts: "\t" = 9`,
		`"count": 5, "controlBehavior": 3, "capacity": 8`: "a: at most 5 calls a second; evenly spaced; warming up from a third of that over 10 seconds; " +
			"the rest wait up to 500 milliseconds or are refused (at most 8 waiting)",
	} {
		if got := mustParse(t, on(fields)).At(0).String(); got != want {
			t.Errorf("%s\n got %s\nwant %s", fields, got, want)
		}
	}
}

func TestDiff(t *testing.T) {
	const bucket = `"algorithm": "token-bucket", `
	for _, test := range []struct{ old, next, want string }{
		{on(`"count": 100`), on(`"count": 5`), "[a: 100 → 5 per second]"},
		{on(bucket + `"count": 100`), on(bucket + `"count": 5`), "[a: 100 → 5 per second]"},
		{on(`"count": 8, "grade": 0`), on(`"count": 4, "grade": 0`), "[a: 8 → 4 in flight]"},
		{on(`"count": 5`), on(`"count": 5, "intervalSec": 60`), "[a: 5 per second → 5 per minute]"},
		{on(`"count": 5`), on(`"count": 5, "clusterMode": true, "id": 1`), `[a: still 5 per second; now shared by all instances; id "" → 1]`},
		{
			on(`"count": 5, "key": "k", "overrides": {"x": 1, "y": 2}`), on(`"count": 5, "key": "k", "overrides": {"y": 2, "z": 0}`),
			"[a: still 5 per second for each value of key k; own counts: x = 1 → none, z = none → 0]",
		},
		{on(`"count": 100`), array(on(`"count": 5`), on(`"count": 100`)), "[added a: at most 5 calls a second; the rest are refused]"},
		{on(`"count": 1, "grade": 0`), "[]", "[removed a: at most 1 call in flight; the rest are refused]"},
		{`{"resource": "/a", "count": 1}`, `{"resource": "/a/", "threshold": 1}`, "[]"},
	} {
		if got := fmt.Sprint(Diff(mustParse(t, test.old), mustParse(t, test.next))); got != test.want {
			t.Errorf("%s to %s\n got %s\nwant %s", test.old, test.next, got, test.want)
		}
	}
}

func TestWordsLeaveNoFieldOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := mustParse(t, array(validRules.Draw(t, "rules")...))
		described := map[string]Rule{}
		for rule := range set.All() {
			if other, ok := described[rule.String()]; ok {
				t.Fatalf("%s and %s both read %q", mustMarshal(t, rule), mustMarshal(t, other), rule)
			}
			described[rule.String()] = rule
		}
	})
}
