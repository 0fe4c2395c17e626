package main

import (
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

const testScale scale = 100

// The rows run one at a time, as sentinel-golang's state is process-wide. Each
// checks its own answers; no timing is judged here.
func TestEveryRowDoesItsJob(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range slices.Concat(ratioRows(testScale), wideRows(testScale)) {
		if seen[row.Name] {
			t.Errorf("two rows are called %q", row.Name)
		}
		seen[row.Name] = true
		if row.Needs == "wrk" {
			continue // it cannot run for less than a second, and CI does not install it
		}
		t.Run(row.Name, func(t *testing.T) {
			if row.Needs != "" {
				testenv.Program(t, row.Needs)
			}
			results, err := row.Measure(t.Context(), harness.Plan{Rounds: 1, Time: time.Millisecond})
			if err != nil {
				t.Fatal(err)
			}
			for _, result := range results {
				if value := result.Ours.Value; !(value >= 0) || math.IsInf(value, 0) {
					t.Errorf("figure %q is %v", result.Name, value)
				}
				if target, _ := result.Judge(); (target == "") != (len(result.Target) == 0) {
					t.Errorf("figure %q describes its target as %q", result.Name, target)
				}
			}
		})
	}
}

func TestRunPrintsOnlyTheChosenRows(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), strings.Fields("-run refused.*goroutine -rounds 1 -time 1ms"), &out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); strings.Count(got, "| Allow") != 1 || !strings.Contains(got, "x/time/rate") {
		t.Errorf("want one row with its peers, got:\n%s", got)
	}
}

func TestRunRefusesWrongUse(t *testing.T) {
	for args, want := range map[string]string{
		"narrow":          "no mode",
		"-rounds 1 wide":  "before the flags",
		"-rounds 0":       "above zero",
		"-run (":          "-run",
		"-run nothing":    "no row matches",
		"soak -run Allow": "no rows",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}
