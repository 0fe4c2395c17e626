package main

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher"
)

// An edition is one of two documents of 100 rules, which differ in whether they admit orders.
type edition bool

const (
	closed edition = false
	open   edition = true
)

func (e edition) text() string {
	count := `"count":0`
	if e == open {
		count = ampleRate
	}
	return string(document(append(ruleEach(resourceNames()[1:], ampleRate), rule(orders, count))...))
}

// A follower reports which edition one instance has.
type follower func() edition

// following returns a registry as a follower, which a call asks.
func following(t testing.TB, source watcher.Source) follower {
	reg, err := registry.Open(t.Context(), source, quiet())
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, reg.Close()) })
	return func() edition { return edition(reg.Allow(orders)) }
}

// receiving returns a follower that only notes the text that a bare client hands it.
func receiving() (receive func(text string), _ follower) {
	var isOpen atomic.Bool
	openText := open.text()
	return func(text string) { isOpen.Store(text == openText) }, func() edition { return edition(isOpen.Load()) }
}

// A feed is a stored document, at first the closed edition, and those who follow it.
type feed struct {
	write     func(text string)
	followers []follower
	current   edition
}

// edit writes the other edition, and returns the time from the start of the write
// until every follower has it.
func (f *feed) edit(t testing.TB) time.Duration {
	f.current = !f.current
	text := f.current.text()
	watching, agreed := make(chan struct{}), make(chan time.Time, 1)
	go func() {
		close(watching)
		agreed <- f.await(f.current)
	}()
	<-watching
	began := time.Now()
	f.write(text)
	ended := <-agreed
	if ended.Before(began) {
		t.Fatalf("the followers did not change with the edit, or took over %v", patience)
	}
	return ended.Sub(began)
}

// await returns when the last follower had the edition, or zero if one never did.
// It asks a lone follower without pause, as busy traffic would. A fleet needs every core.
func (f *feed) await(want edition) time.Time {
	began := time.Now()
	for _, has := range f.followers {
		for has() != want {
			if time.Since(began) > patience {
				return time.Time{}
			}
			if len(f.followers) > 1 {
				time.Sleep(100 * time.Microsecond)
			}
		}
	}
	return time.Now()
}

// editing returns a run, five times the usual length, that edits the feeds in turn
// with a pause after each. It yields the median and the p99 of the delays.
func editing(t testing.TB, pause time.Duration, feeds ...*feed) harness.Run {
	for _, f := range feeds {
		f.edit(t) // the first waits for the watch to be registered
	}
	turn := 0
	return func(d time.Duration) []harness.Sample {
		var delays []float64
		for end := time.Now().Add(5 * d); len(delays) == 0 || time.Now().Before(end); turn++ {
			time.Sleep(pause)
			delays = append(delays, float64(feeds[turn%len(feeds)].edit(t)))
		}
		return harness.Readings(harness.Quantile(delays, 0.5), harness.Quantile(delays, 0.99))
	}
}

// deliveryRow names a row of editing runs. The target is the median's.
func deliveryRow(store string, instances int, target ...harness.Condition) harness.Row {
	name := fmt.Sprintf("Delivery of 100 rules from %s", store)
	if instances > 1 {
		name += fmt.Sprintf(", until %d instances agree", instances)
	}
	return harness.Row{Name: name, Figures: []harness.Figure{
		{Name: "median", Unit: harness.Nanoseconds, Target: target},
		{Name: "p99", Unit: harness.Nanoseconds},
	}}
}
