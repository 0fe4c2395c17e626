package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/panjf2000/ants/v2"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

const (
	poolSize = 100
	// patience bounds every wait for something that should take a moment.
	patience = 30 * time.Second
)

// poolRows time handing a tiny task to a pool that blocks when it is full.
func poolRows() []harness.Row {
	return oneAndAll(1, harness.AllAdmitted, func(load harness.Load) harness.Row {
		return harness.Row{
			Name:    fmt.Sprintf("A pool of %d workers", poolSize),
			Figures: timed(harness.Times(1)),
			Ours: oursCalling(load, func(t testing.TB) harness.Call {
				reg := guarding(t, []string{rule("pool", quota{poolSize, time.Second}.fields(), `"grade":0`)})
				return submitting(t, func(task func()) error {
					permit, err := reg.Wait(context.Background(), "pool")
					if err == nil {
						go func() {
							defer permit.Release()
							task()
						}()
					}
					return err
				})
			}),
			Peers: []harness.Contender{calling("ants", load, func(t testing.TB) harness.Call {
				pool, err := ants.NewPool(poolSize)
				harness.Check(t, err)
				t.Cleanup(pool.Release)
				return submitting(t, pool.Submit)
			})},
			Asides: []harness.Contender{calling("a channel as the limit", load, func(t testing.TB) harness.Call {
				slots := make(chan struct{}, poolSize)
				return submitting(t, func(task func()) error {
					slots <- struct{}{}
					go func() {
						defer func() { <-slots }()
						task()
					}()
					return nil
				})
			})},
		}
	})
}

// submitting returns a call that submits a task. Every task must have run by the end.
func submitting(t testing.TB, submit func(task func()) error) harness.Call {
	var pending atomic.Int64
	task := func() { pending.Add(-1) }
	t.Cleanup(func() {
		testenv.Eventually(t, patience, "every task to run", func() bool { return pending.Load() == 0 })
	})
	return func(int) bool {
		pending.Add(1)
		return submit(task) == nil
	}
}
