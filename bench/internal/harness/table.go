package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// Report measures rows and writes each line of the table as soon as it is known.
// A missed target or a missing program is only printed. A contender that did not
// do its job is also an error, returned after the remaining rows have run.
func Report(ctx context.Context, w io.Writer, rows []Row, plan Plan) error {
	fmt.Fprintf(w, "%s %s/%s, %d cores. Medians of up to %d interleaved runs; -time %v.\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), plan.Rounds, plan.Time)
	writeCells(w, "Work", "Ours", "Peer", "Ratio", "Target", "Result", "Also measured")
	writeCells(w, "---", "---", "---", "---:", "---", "---", "---")
	var (
		began    = time.Now()
		verdicts = map[string]int{}
		failures []error
	)
	for _, row := range rows {
		results, err := row.Measure(ctx, plan)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, exec.ErrNotFound):
			verdicts[notRun]++
			writeCells(w, row.Name, "", "", "", "", notRun+": "+row.Needs+" is not on PATH", "")
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", row.Name, err))
			writeCells(w, row.Name, "", "", "", "", "FAILED", "")
		}
		for _, result := range results {
			verdicts[result.verdict()]++
			result.write(w, row.Name)
		}
	}
	fmt.Fprintf(w, "\n%d met, %d missed, %d not run, %d failed, in %v.\n",
		verdicts[met], verdicts[missed], verdicts[notRun], len(failures), time.Since(began).Round(time.Second))
	return errors.Join(failures...)
}

const (
	met    = "met"
	missed = "MISSED"
	notRun = "not run"
)

func (r Result) verdict() string {
	switch target, ok := r.Judge(); {
	case target == "":
		return ""
	case ok:
		return met
	default:
		return missed
	}
}

func (r Result) write(w io.Writer, work string) {
	if r.Name != "" {
		work += ": " + r.Name
	}
	var peer, ratio string
	if r.Peer != nil {
		peer, ratio = r.Peer.Name+": "+r.Peer.format(r.Unit), formatRatio(r.Ratio())
	}
	var others []string
	for _, other := range r.Others {
		others = append(others, other.Name+": "+other.format(r.Unit))
	}
	target, _ := r.Judge()
	writeCells(w, work, r.Ours.format(r.Unit), peer, ratio, target, r.verdict(), strings.Join(others, "; "))
}

func formatRatio(ratio float64) string {
	if ratio < 0.1 {
		return fmt.Sprintf("%.2gx", ratio)
	}
	return digits(ratio) + "x"
}

func (s Sample) format(unit Unit) string {
	if math.IsNaN(s.Allocs) {
		return unit.Format(s.Value)
	}
	return unit.Format(s.Value) + ", " + digits(s.Allocs) + " allocs"
}

func writeCells(w io.Writer, cells ...string) {
	fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
}
