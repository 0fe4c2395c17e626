package main

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"
)

func TestSoakReportsAVerdict(t *testing.T) {
	var out strings.Builder
	// So short a soak may end while its tables are still filling.
	if err := soak(t.Context(), &out, time.Second, testScale); err != nil && !errors.Is(err, errNotFlat) {
		t.Fatal(err)
	}
	if got := out.String(); strings.Count(got, "\n| ") < soakReadings || !strings.Contains(got, "Verdict: ") {
		t.Errorf("want every reading and a verdict, got:\n%s", got)
	}
}

func TestSoakVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(i float64) reading
		left int
		want error
	}{
		"fills, then flat":   {at: func(i float64) reading { return reading{min(i, 4) * 10e6, 40} }},
		"heap grows":         {at: func(i float64) reading { return reading{40e6 + i*1e6, 40} }, want: errNotFlat},
		"goroutines grow":    {at: func(i float64) reading { return reading{40e6, 40 + i} }, want: errNotFlat},
		"one outlives Close": {at: func(float64) reading { return reading{40e6, 40} }, left: 1, want: errNotFlat},
	} {
		var readings []reading
		for i := range soakReadings {
			readings = append(readings, c.at(float64(i)))
		}
		if err := judgeSoak(io.Discard, readings, c.left); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
