package rules

import "testing"

func TestSentinelFormats(t *testing.T) {
	const (
		bucket = `"algorithm": "token-bucket", `
		arg0   = `"key": "arg0", "skipMissingKey": true`
	)
	for _, test := range []struct{ name, theirs, ours string }{
		{"parameter", `"paramIdx": 0, "count": 3, "limitApp": "shop"`, bucket + `"count": 3, ` + arg0},
		{
			"parameter, in full",
			`"paramIdx": 2, "count": 2.5, "burstCount": 4, "durationInSec": 10, "shadow": true,
			 "paramFlowItemList": [{"object": "7", "classType": "int", "count": 30}, {"object": 8, "count": 0}]`,
			bucket + `"count": 2.5, "capacity": 7, "intervalSec": 10, "shadow": true, "key": "arg2", "skipMissingKey": true, "overrides": {"7": 30, "8": 0}`,
		},
		{"parameter, paced", `"paramIdx": 0, "count": 3, "controlBehavior": 2, "burstCount": 9`, `"count": 3, "controlBehavior": 2, "maxQueueingTimeMs": 0, ` + arg0},
		{"parameter, in flight", `"paramIdx": 0, "count": 3, "grade": 0, "controlBehavior": 2, "durationInSec": 0`, `"count": 3, "grade": 0, ` + arg0},
		{
			"parameter, from the dashboard",
			`"id": 4, "app": "shop", "ip": "192.0.2.1", "count": 3, "rule": {"id": null, "resource": "a", "paramIdx": 0, "count": 3}`,
			bucket + `"id": 4, "count": 3, ` + arg0,
		},

		{"gateway", `"count": 6, "burst": 2, "intervalSec": 60`, bucket + `"count": 6, "capacity": 8, "intervalSec": 60`},
		{"gateway, from the dashboard", `"count": 6, "interval": 2, "intervalUnit": 2`, bucket + `"count": 6, "intervalSec": 7200`},
		{"gateway, paced", `"count": 6, "burst": 2, "controlBehavior": 2`, `"count": 6, "controlBehavior": 2, "maxQueueingTimeMs": 500`},
		{"gateway, its own queue", `"count": 6, "controlBehavior": 2, "maxQueueingTimeoutMs": 70`, `"count": 6, "controlBehavior": 2, "maxQueueingTimeMs": 70`},
		{"gateway, in flight", `"count": 6, "grade": 0, "burst": 1, "intervalSec": 5`, `"count": 6, "grade": 0`},
		{"gateway, by address", `"count": 6, "paramItem": {"index": 1, "matchStrategy": 2, "pattern": "", "fieldName": "x"}`, bucket + `"count": 6, "key": "ip", "skipMissingKey": true`},
		{"gateway, by host", `"count": 6, "paramItem": {"parseStrategy": 1}`, bucket + `"count": 6, "key": "host", "skipMissingKey": true`},
		{"gateway, by header", `"count": 6, "paramItem": {"parseStrategy": 2, "fieldName": "x-id"}`, bucket + `"count": 6, "key": "header:X-Id", "skipMissingKey": true`},
		{"gateway, by query", `"count": 6, "paramItem": {"parseStrategy": 3, "fieldName": "q"}`, bucket + `"count": 6, "key": "query:q", "skipMissingKey": true`},
		{"gateway, by cookie", `"count": 6, "paramItem": {"parseStrategy": 4, "fieldName": "c"}`, bucket + `"count": 6, "key": "cookie:c", "skipMissingKey": true`},

		{
			"Go flow, as marshalled",
			`"tokenCalculateStrategy": 0, "controlBehavior": 0, "threshold": 7, "relationStrategy": 0, "refResource": "", "maxQueueingTimeMs": 0,
			 "warmUpPeriodSec": 0, "warmUpColdFactor": 0, "statIntervalInMs": 0, "lowMemUsageThreshold": 0, "highMemUsageThreshold": 0,
			 "memLowWaterMarkBytes": 0, "memHighWaterMarkBytes": 0`,
			`"count": 7`,
		},
		{"Go flow, behaviour 1 is pacing", `"threshold": 7, "controlBehavior": 1`, `"count": 7, "controlBehavior": 2, "maxQueueingTimeMs": 0`},
		{"Go flow, warm-up", `"threshold": 7, "tokenCalculateStrategy": 1, "warmUpColdFactor": 3, "warmUpPeriodSec": 5`, `"count": 7, "controlBehavior": 1, "warmUpPeriodSec": 5`},
		{"Go flow, related", `"threshold": 7, "relationStrategy": 1, "strategy": 0, "refResource": "b", "statIntervalInMs": 1500`, `"count": 7, "strategy": 1, "refResource": "b", "intervalSec": 1.5`},
		{"Go flow with Java's fields", `"threshold": 7, "grade": 0, "limitApp": "shop", "strategy": 2, "refResource": "b"`, `"count": 7, "grade": 0, "limitApp": "shop", "strategy": 2, "refResource": "b"`},
		{"Go flow with ours", `"threshold": 7, "statIntervalInMs": 0, "intervalSec": 60, "key": "ip"`, `"count": 7, "intervalSec": 60, "key": "ip"`},

		{"isolation", `"MetricType": 0, "Threshold": 9, "statIntervalInMs": 5`, `"count": 9, "grade": 0`},

		{"hotspot is in flight by default", `"paramIndex": 0, "threshold": 4, "controlBehavior": 1, "burstCount": 3, "paramsMaxCapacity": 10`, `"count": 4, "grade": 0, ` + arg0},
		{
			"hotspot, rate",
			`"paramIndex": 0, "paramKey": "user", "metricType": 1, "threshold": 4, "burstCount": 3, "durationInSec": 2,
			 "specificItems": [{"valKind": 1, "valStr": "ann", "threshold": 40}]`,
			bucket + `"count": 4, "capacity": 7, "intervalSec": 2, "key": "user", "skipMissingKey": true, "overrides": {"ann": 40}`,
		},
		{"hotspot, paced", `"paramIndex": 0, "metricType": 1, "threshold": 4, "controlBehavior": 1, "maxQueueingTimeMs": 9`, `"count": 4, "controlBehavior": 2, "maxQueueingTimeMs": 9, ` + arg0},
	} {
		t.Run(test.name, func(t *testing.T) {
			set := mustParse(t, on(test.theirs))
			wantSameRules(t, set, mustParse(t, on(test.ours)))
			if warnings := set.Warnings(); warnings != nil {
				t.Errorf("warnings: %v", warnings)
			}
		})
	}
}
