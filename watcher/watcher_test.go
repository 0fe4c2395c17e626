package watcher_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/internal/memsource"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/watcher"
)

const convergence = 10 * time.Second

var errDown = errors.New("connection refused")

// A follower records each delivery as text, such as "a=1 b=2(missing)".
type follower struct {
	*watcher.Watcher
	t   *testing.T
	log testenv.Log

	mu         sync.Mutex
	deliveries []string
}

func follow(t *testing.T, src watcher.Source) *follower {
	f := &follower{t: t}
	f.Watcher = watcher.Start(src, func(state watcher.State) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.deliveries = append(f.deliveries, text(state))
	}, watcher.Config{Logger: f.log.Logger()})
	t.Cleanup(f.Close)
	synctest.Wait()
	return f
}

func text(state watcher.State) string {
	var docs []string
	for _, doc := range state.Documents {
		line := doc.Name + "=" + string(doc.Data)
		if doc.Missing {
			line += "(missing)"
		}
		docs = append(docs, line)
	}
	return strings.Join(docs, " ")
}

// want checks the latest delivery after a wait, and returns how many there have been.
func (f *follower) want(after time.Duration, state string) int {
	f.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.deliveries) == 0 || f.deliveries[len(f.deliveries)-1] != state {
		f.t.Fatalf("delivered %q, want the last to be %q", f.deliveries, state)
	}
	return len(f.deliveries)
}

func withStore(t *testing.T, test func(*testing.T, *memsource.Store)) {
	synctest.Test(t, func(t *testing.T) {
		store := memsource.New("mem://store/rules")
		store.Put("b", "1", "a", "1")
		test(t, store)
	})
}

func TestChangesArriveAtOnceAndRepeatsDoNot(t *testing.T) {
	withStore(t, func(t *testing.T, store *memsource.Store) {
		f := follow(t, store)
		f.want(0, "a=1 b=1")
		store.Put("a", "2")
		f.want(0, "a=2 b=1")
		store.Delete("b")
		if n := f.want(time.Hour, "a=2"); n != 3 {
			t.Errorf("%d deliveries for 3 states", n)
		}
		if health := f.Health(); health.Stale || health.Err != nil || time.Since(health.LastContact) > 4*time.Second {
			t.Errorf("a quiet store has health %+v", health)
		}
	})
}

func TestALostPushIsFoundByReading(t *testing.T) {
	withStore(t, func(t *testing.T, store *memsource.Store) {
		store.Set(memsource.Faults{LosePush: true})
		f := follow(t, store)
		store.Put("a", "2")
		f.want(0, "a=1 b=1")
		f.want(4*time.Second, "a=2 b=1")
	})
}

func TestAnOutageIsShownLoggedOnceAndRetriedGently(t *testing.T) {
	for name, faults := range map[string]memsource.Faults{"refusing": {Err: errDown}, "silent": {Hang: true}} {
		t.Run(name, func(t *testing.T) {
			withStore(t, func(t *testing.T, store *memsource.Store) {
				f := follow(t, store)
				store.Set(faults)
				store.Put("a", "2")
				f.want(convergence, "a=1 b=1")
				if health := f.Health(); !health.Stale || health.Err == nil {
					t.Errorf("health in an outage is %+v", health)
				}
				f.want(time.Hour, "a=1 b=1")
				if made, _ := store.Connections(); made > 3600 {
					t.Errorf("%d connections in an hour", made)
				}
				store.Set(memsource.Faults{})
				f.want(convergence, "a=2 b=1")
				if f.Health().Stale || f.log.Count("cannot be read") != 1 || f.log.Count("is back") != 1 {
					t.Errorf("health %+v after logging:\n%s", f.Health(), &f.log)
				}
				f.Close()
				if _, open := store.Connections(); open != 0 {
					t.Errorf("%d connections left open", open)
				}
			})
		})
	}
}

func TestASubscriptionThatAlwaysFailsBecomesPolling(t *testing.T) {
	withStore(t, func(t *testing.T, store *memsource.Store) {
		store.Set(memsource.Faults{WaitErr: errDown})
		f := follow(t, store)
		f.want(time.Minute, "a=1 b=1")
		store.Put("a", "2")
		f.want(2*time.Second, "a=2 b=1")
		if made, _ := store.Connections(); made > 60 || f.Health().Stale || f.log.Count("\n") != 1 {
			t.Errorf("%d connections, health %+v, log:\n%s", made, f.Health(), &f.log)
		}
	})
}

func TestADocumentLostInAResetHoldsUntilWritten(t *testing.T) {
	for name, position := range map[string]watcher.Position{
		"lower revision":  {History: "first", Revision: 0},
		"same revision":   {History: "first", Revision: 1},
		"another history": {History: "second", Revision: 99},
	} {
		t.Run(name, func(t *testing.T) {
			withStore(t, func(t *testing.T, store *memsource.Store) {
				f := follow(t, store)
				store.Wipe(position)
				f.want(time.Minute, "a=1(missing) b=1(missing)")
				store.Put("a", "1")
				f.want(0, "a=1 b=1(missing)")
				store.Delete("a")
				f.want(time.Minute, "b=1(missing)")
			})
		})
	}
}

func TestADeletionDuringAnOutageNeedsAHistoryToBeBelieved(t *testing.T) {
	for want, healthy := range map[string]memsource.Faults{"": {}, "b=1(missing)": {NoHistory: true}} {
		withStore(t, func(t *testing.T, store *memsource.Store) {
			store.Set(healthy)
			f := follow(t, store)
			store.Delete("a")
			f.want(0, "b=1")
			store.Set(memsource.Faults{Err: errDown})
			store.Delete("b")
			f.want(time.Second, "b=1")
			store.Set(healthy)
			f.want(convergence, want)
		})
	}
}

func TestReadyNamesTheLocationAndTheCause(t *testing.T) {
	for _, c := range []struct {
		faults memsource.Faults
		takes  time.Duration
		cause  string
	}{
		{memsource.Faults{Err: errDown}, 3 * time.Second, "connection refused"},
		{memsource.Faults{Hang: true}, 3 * time.Second, "no answer"},
		{memsource.Faults{Err: watcher.Permanent(errors.New("wrong password"))}, 0, "wrong password"},
	} {
		withStore(t, func(t *testing.T, store *memsource.Store) {
			store.Set(c.faults)
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			began := time.Now()
			err := follow(t, store).Ready(ctx)
			if !strings.HasPrefix(fmt.Sprint(err), "cannot read mem://store/rules: "+c.cause) || time.Since(began) != c.takes {
				t.Errorf("got %v after %v, want %q after %v", err, time.Since(began), c.cause, c.takes)
			}
			if timedOut := c.takes > 0; errors.Is(err, context.DeadlineExceeded) != timedOut {
				t.Errorf("%v: matching DeadlineExceeded should be %v", err, timedOut)
			}
		})
	}
}

func TestItConvergesAfterAnyRunOfFaults(t *testing.T) {
	faults := []memsource.Faults{{}, {Err: errDown}, {Hang: true}, {LosePush: true}, {WaitErr: errDown}}
	for seed := range uint64(200) {
		withStore(t, func(t *testing.T, store *memsource.Store) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := follow(t, store)
			for step := range 20 {
				store.Set(faults[random.IntN(len(faults))])
				if name := string(rune('a' + random.IntN(3))); random.IntN(3) == 0 {
					store.Delete(name)
				} else {
					store.Put(name, fmt.Sprint(step))
				}
				time.Sleep(time.Duration(random.Int64N(int64(8 * time.Second))))
			}
			store.Set(memsource.Faults{})
			state, err := watcher.Read(t.Context(), store)
			if err != nil {
				t.Fatal(err)
			}
			f.want(convergence, text(state))
		})
	}
}
