// Command bench measures hotlimit beside its peers, through public entry points,
// and prints a Markdown table. README.md describes the modes and the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
)

const usage = `Usage: go run . [ratios|wide|soak] [flags]

  ratios  hotlimit beside its peers (the default)
  wide    every algorithm, pattern, key and middleware, at every scale
  soak    traffic, edits and key churn, watching the heap and goroutines

Flags:
`

// errUsage stands for a mistake that the flag package has already explained.
var errUsage = errors.New("wrong use; see -help")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A mode is a job, and how long it measures by default.
type mode struct {
	rows   func(scale) []harness.Row // nil for the soak
	time   time.Duration
	rounds int
}

func modeNamed(name string) (mode, error) {
	switch name {
	case "ratios":
		return mode{ratioRows, 200 * time.Millisecond, 9}, nil
	case "wide":
		return mode{wideRows, 30 * time.Millisecond, 5}, nil
	case "soak":
		return mode{nil, 10 * time.Minute, 1}, nil
	}
	return mode{}, fmt.Errorf("no mode is called %q; there are ratios, wide and soak", name)
}

func ratioRows(s scale) []harness.Row {
	return slices.Concat(
		admitRows(), keyRows(s), poolRows(), httpRows(), ginRows(), grpcRows(), wrkRows(), monitorRows(),
		memoryRows(s), stallRows(s), pacingRows(), parseRows(s), refusalRows(),
		redisRows(), etcdRows(s), nacosRows(s),
	)
}

func wideRows(s scale) []harness.Row {
	return slices.Concat(
		shapeRows(s, "Algorithm", algorithmShapes()), smallCountRows(),
		shapeRows(s, "Call", callShapes()),
		shapeRows(s, "Pattern", patternShapes()),
		shapeRows(s, "Key", keyShapes()),
		shapeRows(s, "Middleware", middlewareShapes()),
		namedCallerRows(), regexRows(s), millionKeyRows(s), waiterRows(s), editRows(),
	)
}

func run(ctx context.Context, args []string, out io.Writer) error {
	name := "ratios"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	mode, err := modeNamed(name)
	if err != nil {
		return err
	}
	var plan harness.Plan
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.IntVar(&plan.Rounds, "rounds", mode.rounds, "runs of each contender")
	flags.DurationVar(&plan.Time, "time", mode.time, "length of one run, or of the whole soak")
	pattern := flags.String("run", "", "measure only the rows whose names match this `regexp`")
	list := flags.Bool("list", false, "print the rows' names and measure nothing")
	profile := flags.String("cpuprofile", "", "write a CPU profile to this `file`")
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return err
	case err != nil:
		return errUsage
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected %q: the mode comes before the flags", flags.Arg(0))
	case plan.Rounds < 1 || plan.Time <= 0:
		return errors.New("-rounds and -time must be above zero")
	}
	if mode.rows == nil {
		if *list || *pattern != "" {
			return errors.New("the soak has no rows to list or choose")
		}
		return profiled(*profile, func() error { return soak(ctx, out, plan.Time, fullScale) })
	}
	rows, err := matching(mode.rows(fullScale), *pattern)
	if err != nil {
		return err
	}
	if *list {
		for _, row := range rows {
			fmt.Fprintln(out, row.Name)
		}
		return nil
	}
	return profiled(*profile, func() error { return harness.Report(ctx, out, rows, plan) })
}

func matching(rows []harness.Row, pattern string) ([]harness.Row, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	rows = slices.DeleteFunc(rows, func(row harness.Row) bool { return !wanted.MatchString(row.Name) })
	if len(rows) == 0 {
		return nil, fmt.Errorf("no row matches %q; -list prints their names", pattern)
	}
	return rows, nil
}

// profiled runs job, under the CPU profiler if path is not empty.
func profiled(path string, job func() error) error {
	if path == "" {
		return job()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = job()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
