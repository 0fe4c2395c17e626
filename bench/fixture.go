package main

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// A scale divides the large sizes, so that the test can run every row quickly.
type scale int

const fullScale scale = 1

func (s scale) of(n int) int { return max(2, n/int(s)) }

// ample is a count that no machine reaches in a second, and ampleRate is a rule's fields for it.
const (
	ample     = 1_000_000_000
	ampleRate = `"count":1e9`
)

// The algorithms that get a row each beside a peer that keeps a bucket per key.
func bucketAndDefault() []variant {
	return []variant{{"token bucket", `"algorithm":"token-bucket"`}, {"sliding window", `"algorithm":"sliding-window"`}}
}

// A variant is some fields of a rule, and their name in the table.
type variant struct{ name, fields string }

// numbered formats each number below n.
func numbered(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}

// rule writes a rule. Each of fields is one or more members of a JSON object.
func rule(resource string, fields ...string) string {
	return fmt.Sprintf(`{"resource":%q,%s}`, resource, strings.Join(fields, ","))
}

// ruleEach writes the same rule for each resource.
func ruleEach(resources []string, fields ...string) []string {
	written := make([]string, len(resources))
	for i, resource := range resources {
		written[i] = rule(resource, fields...)
	}
	return written
}

func document(written ...string) []byte { return []byte("[" + strings.Join(written, ",\n") + "]") }

func parse(t testing.TB, written ...string) *rules.Set {
	set, err := rules.Parse(document(written...))
	harness.Check(t, err)
	return set
}

func quiet() registry.Option { return registry.WithLogger(slog.New(slog.DiscardHandler)) }

// newRegistry returns a registry with the rules in force.
func newRegistry(t testing.TB, written []string, opts ...registry.Option) *registry.Registry {
	reg := registry.New(append(opts, quiet())...)
	t.Cleanup(func() { harness.Check(t, reg.Close()) })
	harness.Check(t, reg.Apply(parse(t, written...)))
	return reg
}

// guarding is newRegistry for a job whose calls must meet a rule. A name that
// matches none is admitted too, so the answers alone would not show the mistake.
func guarding(t testing.TB, written []string, opts ...registry.Option) *registry.Registry {
	reg := newRegistry(t, written, opts...)
	t.Cleanup(func() {
		if t.Failed() {
			return
		}
		if sum := totals(reg); sum.Admitted+sum.Refused == 0 {
			t.Fatal("no call met a rule")
		}
	})
	return reg
}

// totals adds up the counters of all rules.
func totals(reg *registry.Registry) (sum registry.RuleStatus) {
	for _, status := range reg.Status().Rules {
		sum.Admitted += status.Admitted
		sum.Refused += status.Refused
		sum.Waiters += status.Waiters
		sum.Keys += status.Keys
		sum.Overflowed += status.Overflowed
	}
	return sum
}

// acquire is a call that ends as soon as it is admitted.
func acquire(reg *registry.Registry, resource string, attrs ...registry.Attr) bool {
	permit, err := reg.Acquire(context.Background(), resource, attrs...)
	permit.Release()
	return err == nil
}

// ours names the contender that is hotlimit.
func ours(setup func(testing.TB) harness.Run) harness.Contender {
	return harness.Contender{Name: "hotlimit", Setup: setup}
}

// calling returns a contender whose callers share the call that setup returns.
func calling(name string, load harness.Load, setup func(testing.TB) harness.Call) harness.Contender {
	return harness.Contender{Name: name, Setup: func(t testing.TB) harness.Run { return load.Of(t, setup(t)) }}
}

// oursCalling is calling for the contender that is hotlimit.
func oursCalling(load harness.Load, setup func(testing.TB) harness.Call) harness.Contender {
	return ours(calling("", load, setup).Setup)
}

func timed(target ...harness.Condition) []harness.Figure {
	return []harness.Figure{{Unit: harness.Nanoseconds, Target: target}}
}

// oneAndAll builds a row for one goroutine and another for all cores.
func oneAndAll(span int, want harness.Want, build func(harness.Load) harness.Row) []harness.Row {
	one := build(harness.Load{Callers: 1, Span: span, Want: want})
	all := build(harness.Load{Callers: runtime.GOMAXPROCS(0), Span: span, Want: want})
	one.Name += ", 1 goroutine"
	all.Name += ", all cores"
	return []harness.Row{one, all}
}
