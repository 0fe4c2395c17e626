package registry_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher"
)

func TestTheHookHearsOfEachChangeInOrder(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		var heard []string
		f.open(registry.WithHook(func(e registry.Event) {
			heard = append(heard, fmt.Sprintf("%s %s@%s %d", e.Kind, e.Document, e.Version, len(e.Changes)))
			panic("a faulty hook")
		}))
		f.put("x", hourly("a", 1), "y", hourly("b", 1))
		f.put("x", "{")
		f.store.Delete("x")
		synctest.Wait()
		f.store.Wipe(watcher.Position{History: "another"})
		f.wantRules("b=1")
		want := []string{"applied x@1 1", "applied y@1 1", "refused x@2 0", "deleted x@1 1", "missing y@1 0"}
		if !slices.Equal(heard, want) {
			t.Errorf("heard %q, want %q", heard, want)
		}
		f.wantLogged(len(want), "hook panicked")
	})
}

func TestAStuckHookStallsNothing(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		release, calls := make(chan struct{}), 0
		f.open(registry.WithHook(func(registry.Event) {
			calls++
			<-release
		}))
		for n := 1; n <= 1100; n++ {
			f.put("doc", hourly("a", n))
		}
		f.wantRules("a=1100")
		f.wantLogged(1, "hook is too slow")
		if recent := f.Status().Recent; len(recent) != 50 || recent[0].Version != "1100" {
			t.Errorf("history has %d events, the first %+v", len(recent), recent[0])
		}
		f.Close()
		close(release)
		synctest.Wait()
		if calls != 1 {
			t.Errorf("the hook was called %d times, some after Close", calls)
		}
	})
}

func TestALargeUpdateDoesNotFloodTheLog(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		f.open()
		pairs := []string{"z", "{", "y", `{"resource":"b","count":1,"IimitApp":"default"}`}
		for n := range 500 {
			pairs = append(pairs, fmt.Sprint("doc", n), hourly(fmt.Sprint("r", n), 1))
		}
		f.put(pairs...)
		if lines := f.log.Count("\n"); lines > 30 {
			t.Errorf("logged %d lines", lines)
		}
		f.wantLogged(1, "document=z")
		f.wantLogged(1, "document=y")
	})
}

func TestApplyIsLoggedAndHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testenv.Log
		var heard []string
		reg := registry.New(registry.WithLogger(log.Logger()), registry.WithHook(func(e registry.Event) { heard = append(heard, e.Changes...) }))
		for _, count := range []int{100, 5, 5} {
			if err := reg.Apply(parsed(t, fmt.Sprintf(`{"resource":"/api/order","count":%d}`, count))); err != nil {
				t.Fatal(err)
			}
		}
		reg.Close()
		const want = "/api/order: 100 → 5 per second"
		if len(heard) != 2 || heard[1] != want || log.Count(want) != 1 {
			t.Errorf("heard %q, and logged:\n%s", heard, &log)
		}
	})
}
