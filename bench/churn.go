package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher/file"
)

const (
	churnWaiters = 32
	churnBatch   = 200 // calls of each kind between looks at the clock
)

// A churn is the soak's work: calls whose keys and names never repeat, waiters
// who often give up, and a rule file that is edited as fast as it is followed.
type churn struct {
	reg     *registry.Registry
	path    string
	maxKeys int
	ctx     context.Context // ends if a worker fails
	working sync.RWMutex    // read-held by each step, so that a reading finds none half done

	serial, admitted, refused, edits atomic.Int64
}

func startChurn(t testing.TB, s scale) *churn {
	c := &churn{path: filepath.Join(t.TempDir(), "rules.json"), maxKeys: s.of(50_000)}
	harness.Check(t, c.write(0))
	var err error
	c.reg, err = registry.Open(t.Context(), file.New(c.path), quiet())
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, c.reg.Close()) })

	var workers *errgroup.Group
	workers, c.ctx = errgroup.WithContext(t.Context())
	repeat := func(count int, step func() error) {
		for range count {
			workers.Go(func() (err error) {
				for err == nil && c.ctx.Err() == nil {
					c.working.RLock()
					err = step()
					c.working.RUnlock()
				}
				return err
			})
		}
	}
	repeat(1, c.edit)
	repeat(runtime.GOMAXPROCS(0), c.call)
	repeat(churnWaiters, c.wait)
	t.Cleanup(func() {
		harness.Check(t, workers.Wait())
		if c.admitted.Load() == 0 || c.refused.Load() == 0 || c.edits.Load() == 0 {
			t.Fatal("the soak lacked admissions, refusals or edits")
		}
	})
	return c
}

// write stores version n of the rules. Each changes counts, intervals and algorithms,
// and has a resource that no other version has.
func (c *churn) write(n int64) error {
	algorithms := rateAlgorithms()
	varying := fmt.Sprintf(`"count":%d,"intervalSec":%d,%s`, 100+n%900, 1+n%3, algorithms[n%int64(len(algorithms))].fields)
	capped := fmt.Sprintf(`"maxKeys":%d`, c.maxKeys)
	text := document(append(ruleEach(resourceNames(), varying),
		rule(orders, varying, perUser, capped),
		rule("/users/{id}", `"count":2,"grade":0`, perUser, capped),
		rule(`/files/\d+`, varying, `"regex":true`, capped),
		rule("/users/**", ampleRate, `"limitApp":"other"`, capped),
		rule("paced", fmt.Sprintf(`"count":%d,"algorithm":"leaky-bucket"`, 500+n%500)),
		rule("pool", fmt.Sprintf(`"count":%d,"grade":0`, 1+n%8)),
		rule(versionName(n), `"count":0`),
	)...)
	draft := c.path + ".new"
	return errors.Join(os.WriteFile(draft, text, 0o600), os.Rename(draft, c.path))
}

func versionName(n int64) string { return fmt.Sprint("version-", n) }

// edit writes the next version, and waits until it is in force.
func (c *churn) edit() error {
	next := c.edits.Load() + 1
	if err := c.write(next); err != nil {
		return err
	}
	for began := time.Now(); c.reg.Allow(versionName(next)); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			return fmt.Errorf("edit %d did not arrive in %v", next, patience)
		}
	}
	c.edits.Store(next)
	return nil
}

func (c *churn) call() error {
	names := resourceNames()
	for i := range churnBatch {
		fresh := strconv.FormatInt(c.serial.Add(1), 10)
		c.count(c.reg.Allow(names[i%len(names)]))
		c.count(c.reg.Allow(orders, user(fresh)))
		c.count(c.reg.Allow("/files/" + fresh))
		c.count(acquire(c.reg, "/users/"+fresh, user(fresh), registry.Origin(fresh)))
		if !c.reg.Allow("/unknown/" + fresh) {
			return errors.New("a name that no rule matches was refused")
		}
	}
	runtime.Gosched() // lets the editor and the waiters keep their pace
	return nil
}

func (c *churn) wait() error {
	for _, resource := range []string{"paced", "pool"} {
		ctx, cancel := context.WithTimeout(c.ctx, 20*time.Millisecond)
		permit, err := c.reg.Wait(ctx, resource)
		cancel()
		c.count(err == nil)
		time.Sleep(2 * time.Millisecond)
		permit.Release()
	}
	return nil
}

func (c *churn) count(admitted bool) {
	if admitted {
		c.admitted.Add(1)
	} else {
		c.refused.Add(1)
	}
}

// sleep lets the churn run, and ends the soak if the churn ends first.
func (c *churn) sleep(t testing.TB, d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
		t.Fatal("the soak ended early")
	}
}

// read pauses the work, since what is allocated during a collection counts as live.
func (c *churn) read() reading {
	c.working.Lock()
	defer c.working.Unlock()
	return reading{harness.LiveHeap(), float64(runtime.NumGoroutine())}
}
