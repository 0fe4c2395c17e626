// Package sourcetest is the contract that every watcher.Source must meet, and
// a [Service] for the fault tests that are particular to one store.
package sourcetest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/watcher"
)

// A Store is a place for one document, which does not exist yet.
type Store struct {
	Source watcher.Source
	// Put and Delete change the document, not by way of Links. They fail the
	// test if they cannot.
	Put    func(data string)
	Delete func()
	// Links are the proxies that all of Source's traffic crosses. A store with
	// none is spared the network faults.
	Links []*faultproxy.Proxy
}

func (s Store) each(fault func(*faultproxy.Proxy)) {
	for _, link := range s.Links {
		fault(link)
	}
}

// Run checks a source against the contract. newStore is called once for each
// case, and the cases run at the same time: they mostly wait.
func Run(t *testing.T, newStore func(*testing.T) Store) {
	cases := map[string]func(*testing.T, Store){
		"one-off read":          readsOnce,
		"a change wakes Wait":   wakesWait,
		"absent at start":       absentAtStart,
		"delete then create":    deleteThenCreate,
		"bad documents":         badDocuments,
		"1000 rapid edits":      rapidEdits,
		"down at start":         downAtStart,
		"link cut":              outage((*faultproxy.Proxy).Cut),
		"link drops everything": outage((*faultproxy.Proxy).Stall),
		"link left half-open":   outage((*faultproxy.Proxy).BlackHole),
		"close while cut off":   closeWhileCutOff,
	}
	Together(t, cases, func(t *testing.T, check func(*testing.T, Store)) { check(t, newStore(t)) })
}

// Together runs a subtest for each case, all at once. t.Parallel would run
// only as many as there are processors, and these cases wait far more than
// they work.
func Together[Case any](t *testing.T, cases map[string]Case, run func(*testing.T, Case)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(t, c) }) })
	}
	running.Wait()
}

// LeavesNothingRunning checks that Close ends every goroutine that following
// the store started. No other test may run meanwhile. ignore names goroutines
// that are not the source's, such as those of a server in the same process.
func LeavesNothingRunning(t *testing.T, store Store, ignore ...goleak.Option) {
	store.Put(Rules(1))
	ignore = append(ignore, goleak.IgnoreCurrent())
	service := Start(t, store.Source)
	store.Put(Rules(2))
	service.Await(2)
	store.each((*faultproxy.Proxy).Cut)
	store.each((*faultproxy.Proxy).Heal)
	store.Put(Rules(3))
	service.Await(3)
	service.Close()

	err := goleak.Find(ignore...)
	for deadline := time.Now().Add(Convergence); err != nil && time.Now().Before(deadline); {
		err = goleak.Find(ignore...)
	}
	if err != nil {
		t.Error(err)
	}
}

func readsOnce(t *testing.T, store Store) {
	if location := store.Source.Location(); !strings.Contains(location, "://") {
		t.Errorf("location %q is not a URL", location)
	}
	read := func() []watcher.Document {
		ctx, cancel := context.WithTimeout(t.Context(), Convergence)
		defer cancel()
		state, err := watcher.Read(ctx, store.Source)
		if err != nil {
			t.Fatal(err)
		}
		return state.Documents
	}
	if documents := read(); len(documents) != 0 {
		t.Fatalf("read %d documents from an empty store", len(documents))
	}
	var previous watcher.Document
	for _, text := range []string{Rules(1), "[\r\n  // 订单 & <é> + 100%\n]"} {
		store.Put(text)
		var documents []watcher.Document
		testenv.Eventually(t, Convergence, "the text as written", func() bool {
			documents = read()
			return len(documents) == 1 && string(documents[0].Data) == text
		})
		if documents[0].Name == "" || documents[0].Version == previous.Version {
			t.Errorf("document %q has version %q after %q", documents[0].Name, documents[0].Version, previous.Version)
		}
		previous = documents[0]
	}
}

// wakesWait drives a Conn by hand, so the periodic read cannot hide a source
// that never pushes.
func wakesWait(t *testing.T, store Store) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*Convergence)
	defer cancel()
	connecting, connected := context.WithCancel(ctx)
	conn, err := store.Source.Connect(connecting)
	connected()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Read(ctx); err != nil {
		t.Fatal(err)
	}
	for n := 1; n <= 2; n++ {
		store.Put(Rules(n)) // before Wait is called
		for state := new(watcher.State); len(state.Documents) != 1 || string(state.Documents[0].Data) != Rules(n); {
			if state, err = conn.Wait(ctx); err == nil && state == nil {
				state = new(watcher.State)
				*state, err = conn.Read(ctx)
			}
			if err != nil {
				t.Fatalf("waiting for edit %d: %v", n, err)
			}
		}
		// A Wait that runs out of time leaves the subscription working.
		brief, stop := context.WithTimeout(ctx, 50*time.Millisecond)
		_, err := conn.Wait(brief)
		stop()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("an idle Wait returned %v", err)
		}
	}
}

func absentAtStart(t *testing.T, store Store) {
	service := Start(t, store.Source)
	service.AwaitNone()
	store.Put(Rules(1))
	service.Await(1)
}

func deleteThenCreate(t *testing.T, store Store) {
	store.Put(Rules(1))
	service := Start(t, store.Source)
	service.Await(1)
	service.ExpectLifting()
	store.Delete()
	service.AwaitNone()
	store.Put(Rules(1))
	service.Await(1)
}

func badDocuments(t *testing.T, store Store) {
	store.Put(Rules(1))
	service := Start(t, store.Source)
	service.Await(1)
	for text, cause := range map[string]string{`[{"resource":"edit","count":-1}]`: "count", "null": "null"} {
		store.Put(text)
		service.AwaitRefused(cause)
		service.Holds(1)
	}
	store.Put(Rules(2))
	service.Await(2)
}

func rapidEdits(t *testing.T, store Store) {
	const edits = 1000
	store.Put(Rules(1))
	service := Start(t, store.Source)
	service.Await(1)
	for n := 2; n <= edits; n++ {
		store.Put(Rules(n))
	}
	service.Await(edits)
	service.CheckOrder()
}

func downAtStart(t *testing.T, store Store) {
	store.Put(Rules(1))
	store.each((*faultproxy.Proxy).Cut)
	service := StartWhileDown(t, store.Source)
	service.guarded.Store(true) // by the fallback rules, and then by the store's
	if len(store.Links) > 0 {
		service.AwaitStale()
	}
	store.each((*faultproxy.Proxy).Heal)
	service.Await(1)
}

func outage(fault func(*faultproxy.Proxy)) func(*testing.T, Store) {
	return func(t *testing.T, store Store) {
		store.Put(Rules(1))
		service := Start(t, store.Source)
		service.Await(1)
		store.each(fault)
		store.Put(Rules(2))
		if len(store.Links) > 0 {
			service.AwaitStale()
			service.Holds(1)
		}
		store.each((*faultproxy.Proxy).Heal)
		service.Await(2)
		store.Put(Rules(3))
		service.Await(3)
		service.CheckOrder()
	}
}

func closeWhileCutOff(t *testing.T, store Store) {
	store.Put(Rules(1))
	service := Start(t, store.Source)
	service.Await(1)
	store.each((*faultproxy.Proxy).BlackHole)
	if len(store.Links) > 0 {
		service.AwaitStale()
	}
	closed := make(chan struct{})
	go func() {
		service.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(Convergence):
		t.Error("Close is waiting for a store that does not answer")
	}
}
