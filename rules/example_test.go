package rules_test

import (
	"fmt"
	"log"

	"github.com/hotlimit/hotlimit/rules"
)

func ExampleParse() {
	set, err := rules.Parse([]byte(`[
		{"resource": "/api/order", "count": 100, "key": "ip"},
		{"resource": "exportReport", "count": 4, "grade": 0}, // calls in flight
	]`))
	if err != nil {
		log.Fatal(err)
	}
	for rule := range set.All() {
		fmt.Println(rule)
	}
	// Output:
	// /api/order: at most 100 calls a second for each IP; the rest are refused
	// exportReport: at most 4 calls in flight; the rest are refused
}

func ExampleError() {
	_, err := rules.Parse([]byte(`{"resource": "/login", "count": 5, "intervalSecs": 60}`))
	fmt.Println(err)
	// Output:
	// line 1, column 36: rule 1 (/login): intervalSecs: unknown field; did you mean "intervalSec"?
}

func ExampleDiff() {
	before, _ := rules.Parse([]byte(`{"resource": "/api/order", "count": 100}`))
	after, _ := rules.Parse([]byte(`{"resource": "/api/order", "count": 5}`))
	for _, change := range rules.Diff(before, after) {
		fmt.Println(change)
	}
	// Output:
	// /api/order: 100 → 5 per second
}
