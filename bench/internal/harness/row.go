// Package harness measures contenders in interleaved runs, judges their medians
// against targets, and prints the result as a Markdown table.
package harness

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"testing"
	"time"
)

// A Row is one job that several contenders do.
type Row struct {
	Name      string
	Needs     string      // a program that must be on PATH, if any
	MaxRounds int         // for a slow or steady job; zero means no cap
	Figures   []Figure    // what each run yields; each is a line of the table
	Ours      Contender   // the one that is judged
	Peers     []Contender // the best of these is the yardstick
	Asides    []Contender // shown, but never the yardstick
}

// A Figure is one quantity that a row reports.
type Figure struct {
	Name   string // may be empty if it is the row's only one
	Unit   Unit
	Target Target
}

// A Contender is one way of doing a row's job.
type Contender struct {
	Name string
	// Setup prepares the job once for all rounds. It, its Run and its cleanups
	// fail the row through t, on the goroutine that called them.
	Setup func(t testing.TB) Run
}

// A Run does the job for about d, and returns a sample for each of the row's figures.
type Run func(d time.Duration) []Sample

// A Sample is one reading of a figure.
type Sample struct {
	Value  float64
	Allocs float64 // per call, in the whole process; NaN if not counted
}

// Readings returns samples that carry no count of allocations.
func Readings(values ...float64) []Sample {
	samples := make([]Sample, len(values))
	for i, value := range values {
		samples[i] = Sample{Value: value, Allocs: math.NaN()}
	}
	return samples
}

// A Plan says how long to measure.
type Plan struct {
	Rounds int
	Time   time.Duration // of one run
}

// A Score is a contender's median for one figure.
type Score struct {
	Name string
	Sample
}

// A Result is one figure of a row, measured.
type Result struct {
	Figure
	Ours   Score
	Peer   *Score // the best peer; nil if the row has none
	Others []Score
}

// Measure runs every contender once a round, starting each round with the next,
// and returns a result for each figure. If the row's program is missing, the
// error matches [exec.ErrNotFound].
//
// In a CPU profile, the runs carry the labels "row" and "contender".
func (row *Row) Measure(ctx context.Context, plan Plan) ([]Result, error) {
	if row.Needs != "" {
		if _, err := exec.LookPath(row.Needs); err != nil {
			return nil, err
		}
	}
	if row.MaxRounds > 0 {
		plan.Rounds = min(plan.Rounds, row.MaxRounds)
	}
	contenders := slices.Concat([]Contender{row.Ours}, row.Peers, row.Asides)
	rounds := make([][][]Sample, len(contenders)) // by contender, round and figure
	err := Within(ctx, func(t testing.TB) {
		runs := make([]Run, len(contenders))
		for i, contender := range contenders {
			runs[i] = contender.Setup(named{t, contender.Name})
		}
		for round := range plan.Rounds {
			for turn := range contenders {
				Check(t, ctx.Err())
				i := (round + turn) % len(contenders)
				runtime.GC() // nobody pays for another's garbage
				pprof.Do(ctx, pprof.Labels("row", row.Name, "contender", contenders[i].Name), func(context.Context) {
					rounds[i] = append(rounds[i], runs[i](plan.Time))
				})
			}
		}
	})
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(row.Figures))
	for f, figure := range row.Figures {
		scores := make([]Score, len(contenders))
		for i, contender := range contenders {
			scores[i] = Score{contender.Name, medianOf(rounds[i], f)}
		}
		results[f] = rank(figure, scores, len(row.Peers))
	}
	return results, nil
}

// rank takes our score, then the peers', then the asides'.
func rank(figure Figure, scores []Score, peers int) Result {
	result := Result{Figure: figure, Ours: scores[0], Others: scores[1:]}
	if peers > 0 {
		slices.SortStableFunc(scores[1:1+peers], func(a, b Score) int { return figure.Unit.compare(a.Value, b.Value) })
		result.Peer, result.Others = &scores[1], scores[2:]
	}
	return result
}

func medianOf(rounds [][]Sample, figure int) Sample {
	var values, allocs []float64
	for _, samples := range rounds {
		values, allocs = append(values, samples[figure].Value), append(allocs, samples[figure].Allocs)
	}
	return Sample{Quantile(values, 0.5), Quantile(allocs, 0.5)}
}

// Quantile returns the q-quantile of values, interpolating between neighbours.
func Quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	position := q * float64(len(sorted)-1)
	below, above := sorted[int(position)], sorted[int(math.Ceil(position))]
	return below + (above-below)*(position-math.Floor(position))
}

// named says which contender failed.
type named struct {
	testing.TB
	name string
}

func (n named) Fatal(args ...any) { n.TB.Fatalf("%s: %s", n.name, fmt.Sprint(args...)) }

func (n named) Fatalf(format string, args ...any) { n.Fatal(fmt.Sprintf(format, args...)) }
