package registry

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/rules"
)

func TestAnIdleRegistryHasNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(WithLogger(slog.New(slog.DiscardHandler)))
		defer r.Close()
		set, err := rules.Parse([]byte(`[{"resource":"busy","count":1e6},{"resource":"shut","count":0},{"resource":"keyed","count":1e6,"key":"user"}]`))
		if err == nil {
			err = r.Apply(set)
		}
		if err != nil {
			t.Fatal(err)
		}
		expectTimers := func(want bool) {
			t.Helper()
			if sweep, recall := r.sweeper.pending.Load(), r.leases.recall.pending.Load(); sweep != want || recall != want {
				t.Errorf("timers set: sweep %v, recall %v; want %v", sweep, recall, want)
			}
		}
		expectTimers(false)
		for range 1000 {
			r.Allow("busy")
			r.Allow("shut")
			r.Allow("keyed", Key("user", "A"))
		}
		expectTimers(true)
		time.Sleep(time.Minute)
		synctest.Wait()
		expectTimers(false)
	})
}

// Every time is measured from the epoch, so a step of the wall clock has no effect if that has a monotonic reading.
func TestTheEpochIsMonotonic(t *testing.T) {
	r := New()
	defer r.Close()
	if !strings.Contains(r.epoch.String(), " m=") {
		t.Errorf("the epoch %v has no monotonic reading", r.epoch)
	}
}
