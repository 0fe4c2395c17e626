package rules

import (
	"bytes"
	"maps"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestFields(t *testing.T) {
	for fields, edit := range map[string]func(*Rule){
		`"limitApp": "default"`:  func(*Rule) {},
		`"limitApp": " shop "`:   func(r *Rule) { r.LimitApp = "shop" },
		`"limitApp": "other"`:    func(r *Rule) { r.LimitApp, r.MaxKeys = OtherCallers, 250_000 },
		`"id": 9007199254740993`: func(r *Rule) { r.ID = "9007199254740993" },
		`"shadow": true`:         func(r *Rule) { r.Shadow = true },
		`"regex": true`:          func(r *Rule) { r.Regex, r.MaxKeys = true, 250_000 },
		`"intervalSec": 0.25`:    func(r *Rule) { r.Interval = 250 * time.Millisecond },

		`"grade": 0`:                  func(r *Rule) { r.Grade, r.Algorithm, r.Interval = Concurrency, "", 0 },
		`"algorithm": "fixed-window"`: func(r *Rule) { r.Algorithm = FixedWindow },
		`"algorithm": "token-bucket"`: func(r *Rule) { r.Algorithm, r.Capacity = TokenBucket, 5 },
		`"algorithm": "leaky-bucket"`: func(r *Rule) { r.Algorithm, r.MaxQueueing = LeakyBucket, 500*time.Millisecond },
		`"controlBehavior": 1`:        func(r *Rule) { r.WarmUp = 10 * time.Second },

		`"algorithm": "token-bucket", "capacity": 2`:                  func(r *Rule) { r.Algorithm, r.Capacity = TokenBucket, 2 },
		`"controlBehavior": 2, "maxQueueingTimeMs": 0, "capacity": 7`: func(r *Rule) { r.Algorithm, r.Capacity = LeakyBucket, 7 },
		`"controlBehavior": 3, "warmUpPeriodSec": 4`: func(r *Rule) {
			r.Algorithm, r.WarmUp, r.MaxQueueing = LeakyBucket, 4*time.Second, 500*time.Millisecond
		},

		`"strategy": 1, "refResource": "b"`:  func(r *Rule) { r.Strategy, r.RefResource = Related, "b" },
		`"strategy": 1, "refResource": " a"`: func(*Rule) {},
		`"strategy": 2, "refResource": "a"`:  func(r *Rule) { r.Strategy, r.RefResource = Entrance, "a" },

		`"key": "IP", "maxKeys": 9`:                func(r *Rule) { r.Key, r.MaxKeys = "ip", 9 },
		`"key": "ｉｐ"`:                              func(r *Rule) { r.Key, r.MaxKeys = "ip", 250_000 },
		`"key": "host."`:                           func(r *Rule) { r.Key, r.MaxKeys = "host", 250_000 },
		`"key": "query：名：字"`:                       func(r *Rule) { r.Key, r.MaxKeys = "query:名：字", 250_000 },
		`"key": "用户：ｉｄ"`:                           func(r *Rule) { r.Key, r.MaxKeys = "用户：ｉｄ", 250_000 },
		`"key": "Header: x-api-key"`:               func(r *Rule) { r.Key, r.MaxKeys = "header:X-Api-Key", 250_000 },
		`"key": "query:Q", "skipMissingKey": true`: func(r *Rule) { r.Key, r.MaxKeys, r.SkipMissingKey = "query:Q", 250_000, true },

		`"clusterMode": true`:                      func(r *Rule) { r.Cluster = Cluster{Enabled: true} },
		`"clusterMode": true, "clusterConfig": {}`: func(r *Rule) { r.Cluster = Cluster{Enabled: true, PerInstance: true} },
		`"clusterMode": true, "fallbackCount": 0`:  func(r *Rule) { r.Cluster = Cluster{Enabled: true, HasFallbackCount: true} },
		`"clusterMode": true, "clusterConfig": {"thresholdType": 1, "fallbackToLocalWhenFail": false, "flowId": 3, "newer": 1}`: func(r *Rule) {
			r.Cluster = Cluster{Enabled: true, FailOpen: true}
		},
	} {
		t.Run(fields, func(t *testing.T) {
			want := Rule{Resource: "a", Count: 5, LimitApp: AllCallers, Grade: Rate, Algorithm: SlidingWindow, Interval: time.Second}
			edit(&want)
			set := mustParse(t, on(`"count": 5, `+fields))
			wantRules(t, set, want)
			if warnings := set.Warnings(); warnings != nil {
				t.Errorf("warnings: %v", warnings)
			}
		})
	}
}

func TestOverridesAreSpeltAsCallsWillBe(t *testing.T) {
	for fields, want := range map[string]map[string]float64{
		`"key": "user", "overrides": {"Ann": 0, "b c": "2.5", "": 1, "gone": null}`: {"Ann": 0, "b c": 2.5, "": 1},
		`"key": "host", "overrides": {"API.example": 1}`:                            {"api.example": 1},
		`"key": "ip", "overrides": {"::ffff:192.0.2.1": 1, "192.0.2.1/32": 1, "2001:DB8::7": 2, "2001:db8:0:1::/64": 3}`: {
			"192.0.2.1": 1, "2001:db8::/64": 2, "2001:db8:0:1::/64": 3,
		},
	} {
		if got := maps.Collect(mustParse(t, on(`"count": 5, `+fields)).At(0).Overrides.All()); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", fields, got, want)
		}
	}
}

func TestUntidyDocumentsGiveTheSameRules(t *testing.T) {
	const clean = `[{"resource": "下单", "count": 10, "algorithm": "token-bucket", "shadow": true}, {"resource": "b", "count": 1}]`
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	with := func(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }
	adding := func(fields string) string { return with(`"count": 1}`, `"count": 1, `+fields+`}`) }
	for name, document := range map[string]string{
		"UTF-8 mark":           "\ufeff" + clean,
		"UTF-16LE":             utf16(unicode.LittleEndian),
		"UTF-16BE":             utf16(unicode.BigEndian),
		"CRLF":                 strings.ReplaceAll(clean, " ", "\r\n"),
		"comments":             "// [{\"\n" + with(`}, {`, `} /* }, { */ , // ],`+"\n{") + "// no newline",
		"trailing commas":      with(`1}]`, `1,},]`),
		"letter case":          with(`"algorithm": "token-bucket"`, `"ALGORITHM": "Token-Bucket"`),
		"escapes":              with(`"resource": "下单"`, `"\u0072esource": "\u4e0b\u5355"`),
		"quoted number":        with(`10`, `" 10.0 "`),
		"quoted boolean":       with(`true`, `"True"`),
		"exponent":             with(`10`, `1E1`),
		"spaces around a name": with(`下单`, "\u3000下单 "),
		"repeated rule":        with(`]`, `, {"resource": " b", "count": 1.0, "grade": 1}]`),
		"nulls":                adding(`"grade": null, "key": null, "paramIdx": null, "timeWindow": null, "other": null`),
		"blanks":               adding(`"limitApp": " ", "key": "", "id": "", "refResource": "", "overrides": {}`),
		"notes":                adding(`"name": "x\"},", "desc": [1], "remark": {}, "_why": 1, "$schema": "s"`),
		"dashboard":            adding(`"app": "shop", "ip": "192.0.2.1", "port": 8719, "gmtCreate": 1, "gmtModified": 2`),
		"inert values":         adding(`"warmUpPeriodSec": 0, "maxQueueingTimeMs": 20, "refResource": "c", "clusterConfig": {"thresholdType": 9}, "fallbackCount": 1`),
	} {
		t.Run(name, func(t *testing.T) {
			data := []byte(document)
			set, err := Parse(data)
			if err != nil || set.Warnings() != nil {
				t.Fatal(err, set.Warnings())
			}
			if string(data) != document {
				t.Error("Parse changed its input")
			}
			copy(data, bytes.Repeat([]byte("x"), len(data)))
			wantSameRules(t, set, mustParse(t, clean))
		})
	}
}

func TestAnInvisibleCharacterInAResourceIsPointedOut(t *testing.T) {
	got := mustParse(t, `{"resource": "/cart\u200b", "count": 1}`).Warnings()
	if len(got) != 1 || !strings.Contains(got[0].String(), `("/cart\u200b"): resource: has an invisible character`) {
		t.Errorf("got %v", got)
	}
}

func TestWarnings(t *testing.T) {
	for _, test := range []struct{ fields, means, warning string }{
		{`"IimitApp": "default"`, `"grade": 1`, `IimitApp: unknown field, ignored: it looks like "limitApp"`},
		{`"interval_sec": 1.0`, `"grade": 1`, `looks like "intervalSec"`},
		{`"maxQueuingTimeMs": 500`, `"grade": 1`, `looks like "maxQueueingTimeMs"`},
		{`"grade": 0, "controlBehavior": 2`, `"grade": 0`, "controlBehavior: ignored"},
		{`"grade": 0, "intervalSec": 60`, `"grade": 0`, "intervalSec: ignored"},
		{`"maxKeys": 5`, `"grade": 1`, "maxKeys: ignored"},
		{`"strategy": 1, "refResource": "b", "controlBehavior": 2`, `"controlBehavior": 2`, "paces its own resource"},
		{`"limitApp": "otter"`, `"limitApp": "otter"`, `did you mean "other"`},
		{`"limitApp": "a,b"`, `"limitApp": "a,b"`, "write a rule for each"},
		{`"key": "headers:X"`, `"key": "headers:X"`, `did you mean "header:X"`},
		{`"paramIdx": 0, "controlBehavior": 1`, `"paramIdx": 0`, "has no warm-up"},
		{`"resourceMode": 1`, `"resourceMode": 0`, "API groups are not read"},
	} {
		t.Run(test.fields, func(t *testing.T) {
			set := mustParse(t, on(`"count": 5, `+test.fields))
			wantSameRules(t, set, mustParse(t, on(`"count": 5, `+test.means)))
			if got := set.Warnings(); len(got) != 1 || !strings.Contains(got[0].String(), test.warning) {
				t.Errorf("got %v, want one warning with %q", got, test.warning)
			}
		})
	}
}
