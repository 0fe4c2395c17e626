package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
)

const (
	soakReadings = 20
	// The end of a flat soak may exceed its middle by this much.
	heapGrowth     = 0.1
	heapSlack      = 1 << 20
	goroutineSlack = 5
)

var errNotFlat = errors.New("the soak was not flat")

// A reading is what the process holds at one moment.
type reading struct{ heap, goroutines float64 }

// soak runs a churn for a length of time, prints what the process holds as it
// goes, and fails if that grows or if a goroutine outlives the registry.
func soak(ctx context.Context, out io.Writer, length time.Duration, s scale) error {
	before := runtime.NumGoroutine()
	var readings []reading
	err := harness.Within(ctx, func(t testing.TB) {
		c := startChurn(t, s)
		fmt.Fprintln(out, "| Time | Heap | Goroutines | Keys | Admitted | Refused | Edits |\n| ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
		began := time.Now()
		for i := 1; i <= soakReadings; i++ {
			c.sleep(t, time.Until(began.Add(length/soakReadings*time.Duration(i))))
			r := c.read()
			readings = append(readings, r)
			fmt.Fprintf(out, "| %v | %s | %.0f | %d | %d | %d | %d |\n", time.Since(began).Round(100*time.Millisecond),
				harness.Bytes.Format(r.heap), r.goroutines, totals(c.reg).Keys, c.admitted.Load(), c.refused.Load(), c.edits.Load())
		}
	})
	if err != nil {
		return err
	}
	return judgeSoak(out, readings, goroutinesAbove(before))
}

// goroutinesAbove gives goroutines that are ending a moment to end.
func goroutinesAbove(before int) int {
	for began := time.Now(); runtime.NumGoroutine() > before && time.Since(began) < 2*time.Second; {
		time.Sleep(10 * time.Millisecond)
	}
	return max(0, runtime.NumGoroutine()-before)
}

// judgeSoak compares the last quarter of the readings with the second. In the first, the tables fill.
func judgeSoak(out io.Writer, readings []reading, left int) error {
	quarter := len(readings) / 4
	middle, end := summary(readings[quarter:2*quarter]), summary(readings[3*quarter:])
	fmt.Fprintf(out, "\nSecond quarter to last: peak heap %s to %s, goroutines %.0f to %.0f. Goroutines left after Close: %d.\n",
		harness.Bytes.Format(middle.heap), harness.Bytes.Format(end.heap), middle.goroutines, end.goroutines, left)
	if end.heap > middle.heap*(1+heapGrowth)+heapSlack || end.goroutines > middle.goroutines+goroutineSlack || left > 0 {
		fmt.Fprintln(out, "Verdict: NOT FLAT")
		return errNotFlat
	}
	fmt.Fprintln(out, "Verdict: flat")
	return nil
}

// summary takes the heap's peak, since it dips at each sweep of the tables, and the median of goroutines.
func summary(readings []reading) (sum reading) {
	var goroutines []float64
	for _, r := range readings {
		sum.heap, goroutines = max(sum.heap, r.heap), append(goroutines, r.goroutines)
	}
	sum.goroutines = harness.Quantile(goroutines, 0.5)
	return sum
}
