package registry_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// A rig is a registry with the verbs that its tests share.
type rig struct {
	*registry.Registry
	t     testing.TB
	start time.Time
}

func newRig(t testing.TB, document string) *rig {
	t.Helper()
	r := &rig{Registry: registry.New(registry.WithLogger(slog.New(slog.DiscardHandler))), t: t, start: time.Now()}
	t.Cleanup(func() { r.Close() })
	r.edit(document)
	return r
}

// onFakeClock runs a story about one registry under synctest.
func onFakeClock(t *testing.T, name, document string, story func(*rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { story(newRig(t, document)) })
	})
}

func (r *rig) edit(document string) {
	r.t.Helper()
	set, err := rules.Parse([]byte(document))
	if err == nil {
		err = r.Apply(set)
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) count(calls int, resource string, attrs ...registry.Attr) (admitted int) {
	for range calls {
		if r.Allow(resource, attrs...) {
			admitted++
		}
	}
	return admitted
}

// admits makes calls at one instant, and expects exactly want of them to pass.
func (r *rig) admits(want, calls int, resource string, attrs ...registry.Attr) {
	r.t.Helper()
	if got := r.count(calls, resource, attrs...); got != want {
		r.t.Fatalf("at %v, %q admitted %d of %d calls, want %d", time.Since(r.start), resource, got, calls, want)
	}
}

func (r *rig) hold(resource string, attrs ...registry.Attr) registry.Permit {
	r.t.Helper()
	permit, err := r.Acquire(context.Background(), resource, attrs...)
	if err != nil {
		r.t.Fatal(err)
	}
	return permit
}

// refusal expects err to be a refusal for the given reason.
func (r *rig) refusal(reason registry.Reason, err error) registry.Refusal {
	r.t.Helper()
	refusal, ok := errors.AsType[*registry.Refusal](err)
	if !ok || !errors.Is(err, registry.ErrLimited) || refusal.Reason != reason {
		r.t.Fatalf("got error %v, want a refusal because %v", err, reason)
	}
	return *refusal
}

func (r *rig) refuses(reason registry.Reason, resource string, attrs ...registry.Attr) registry.Refusal {
	r.t.Helper()
	_, err := r.Acquire(context.Background(), resource, attrs...)
	return r.refusal(reason, err)
}

// A crowd is callers who queue, each of whom releases its permit at once.
type crowd struct {
	rig  *rig
	done sync.WaitGroup
	ends []*ending
}

type ending struct {
	at  time.Duration
	err error
}

type queueVerb func(context.Context, string, ...registry.Attr) (registry.Permit, error)

// send starts n callers, one after the other.
func (c *crowd) send(ctx context.Context, n int, verb queueVerb, resource string, attrs ...registry.Attr) *crowd {
	for range n {
		end := new(ending)
		c.ends = append(c.ends, end)
		c.done.Go(func() {
			permit, err := verb(ctx, resource, attrs...)
			*end = ending{time.Since(c.rig.start), err}
			permit.Release()
		})
		synctest.Wait()
	}
	return c
}

func (r *rig) crowd() *crowd { return &crowd{rig: r} }

// turnedAway stands for a refused caller in goAt.
const turnedAway = -1

// goAt expects the callers, in order of arrival, to be admitted at these milliseconds.
func (c *crowd) goAt(millis ...int) {
	c.rig.t.Helper()
	c.done.Wait()
	if len(millis) != len(c.ends) {
		c.rig.t.Fatalf("%d times for %d callers", len(millis), len(c.ends))
	}
	for i, end := range c.ends {
		got := int(end.at.Round(time.Millisecond).Milliseconds())
		if errors.Is(end.err, registry.ErrLimited) {
			got = turnedAway
		}
		if got != millis[i] {
			c.rig.t.Errorf("caller %d ended at %v with error %v, want %d ms", i, end.at, end.err, millis[i])
		}
	}
}

func user(name string) registry.Attr { return registry.Key("user", name) }
