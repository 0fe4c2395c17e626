package main

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
)

// pacingCallers keep a paced rule's queue from running dry.
const pacingCallers = 64

// pacingRows compare the pace of a saturated leaky bucket, on the real clock, with its rule.
func pacingRows() (rows []harness.Row) {
	for _, rate := range []float64{0.5, 10, 1000, 50_000} {
		rows = append(rows, harness.Row{
			Name:      fmt.Sprintf("Pacing at %g a second, error", rate),
			MaxRounds: 3,
			Figures:   []harness.Figure{{Unit: harness.Percent, Target: harness.Target{harness.Under(1)}}},
			Ours: ours(func(t testing.TB) harness.Run {
				return func(d time.Duration) []harness.Sample {
					gaps := int64(math.Ceil(rate * (5 * d).Seconds()))
					pace := float64(gaps) / paceOut(t, rate, gaps).Seconds()
					return harness.Readings(100 * math.Abs(pace-rate) / rate)
				}
			}),
		})
	}
	return rows
}

// paceOut returns the time from a paced rule's first admission to the one so many gaps later.
func paceOut(t testing.TB, rate float64, gaps int64) time.Duration {
	reg := newRegistry(t, []string{rule(orders, fmt.Sprintf(`"count":%g,"algorithm":"leaky-bucket"`, rate))})
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	var (
		admitted    atomic.Int64
		first, last time.Time
		callers     sync.WaitGroup
	)
	for range pacingCallers {
		callers.Go(func() {
			for ctx.Err() == nil {
				permit, err := reg.Wait(ctx, orders)
				if err != nil {
					stop(err)
					return
				}
				permit.Release()
				switch admitted.Add(1) - 1 {
				case 0:
					first = time.Now()
				case gaps:
					last = time.Now()
					stop(nil)
				}
			}
		})
	}
	callers.Wait()
	if last.IsZero() {
		t.Fatal(context.Cause(ctx))
	}
	return last.Sub(first)
}
