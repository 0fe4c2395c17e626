package registry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/internal/memsource"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

const convergence = 10 * time.Second

var storeDown = memsource.Faults{Err: errors.New("connection refused")}

func hourly(resource string, count int) string {
	return fmt.Sprintf(`{"resource":%q,"count":%d,"intervalSec":3600}`, resource, count)
}

// A fed is a registry that follows a store in memory, on a fake clock.
type fed struct {
	*registry.Registry
	t     *testing.T
	store *memsource.Store
	log   testenv.Log
}

func withSource(t *testing.T, test func(*testing.T, *fed)) {
	synctest.Test(t, func(t *testing.T) { test(t, &fed{t: t, store: memsource.New("mem://host/rules")}) })
}

// tryOpen starts a registry, in place of the one before.
func (f *fed) tryOpen(opts ...registry.Option) error {
	if f.Registry != nil {
		f.Close()
	}
	reg, err := registry.Open(f.t.Context(), f.store, append(opts, registry.WithLogger(f.log.Logger()))...)
	if f.Registry = reg; err == nil {
		f.t.Cleanup(func() { reg.Close() })
	}
	return err
}

func (f *fed) open(opts ...registry.Option) {
	f.t.Helper()
	if err := f.tryOpen(opts...); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fed) put(pairs ...string) {
	f.store.Put(pairs...)
	synctest.Wait()
}

func (f *fed) heal() {
	f.store.Set(memsource.Faults{})
	time.Sleep(convergence)
}

// wantRules checks the rules in force, written as "a=1 b=2".
func (f *fed) wantRules(want string) {
	f.t.Helper()
	synctest.Wait()
	var got []string
	for _, s := range f.Status().Rules {
		got = append(got, fmt.Sprint(s.Rule.Resource, "=", s.Rule.Count))
	}
	if strings.Join(got, " ") != want {
		f.t.Fatalf("the rules in force are %v, want [%s]; log:\n%s", got, want, &f.log)
	}
}

func (f *fed) wantLogged(times int, text string) {
	f.t.Helper()
	if got := f.log.Count(text); got != times {
		f.t.Errorf("%q was logged %d times, want %d:\n%s", text, got, times, &f.log)
	}
}

func (f *fed) source() *registry.SourceStatus    { return f.Status().Source }
func (f *fed) document() registry.DocumentStatus { return f.source().Documents[0] }

// admitted uses up the quota of the resource "a", and returns its size.
func (f *fed) admitted(attrs ...registry.Attr) (n int) {
	for n < 100 && f.Allow("a", attrs...) {
		n++
	}
	return n
}

func parsed(t *testing.T, text string) *rules.Set {
	t.Helper()
	set, err := rules.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestOpenFollowsEditsAndDeletion(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		f.open()
		f.wantRules("")
		f.wantLogged(1, `until one is written" source=mem://host/rules`)

		f.put("doc", hourly("a", 5))
		if n := f.admitted(); n != 5 {
			t.Errorf("admitted %d of 5", n)
		}
		time.Sleep(time.Minute)
		f.put("doc", hourly("a", 8))
		if n := f.admitted(); n != 3 {
			t.Errorf("admitted %d more after raising 5 to 8", n)
		}
		f.wantLogged(1, "a: 5 → 8 per hour")
		want := registry.DocumentStatus{Name: "doc", Version: "2", Digest: watcher.Digest([]byte(hourly("a", 8))), AppliedAt: time.Now(), Rules: 1}
		if got := f.document(); got != want {
			t.Errorf("status is %+v, want %+v", got, want)
		}

		f.store.Delete("doc")
		f.wantRules("")
		f.wantLogged(1, `level=WARN msg="rule document deleted`)
		if s := f.source(); s.Applied != 3 || s.Refused != 0 || s.Stale || len(s.Documents) != 0 {
			t.Errorf("status is %+v", s)
		}
		if f.Apply(parsed(t, "[]")) == nil {
			t.Error("Apply overrode the source")
		}
	})
}

func TestRepeatsChangeNoStateAndTheLastEditWins(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		f.put("doc", hourly("a", 1))
		f.open()
		admitted := 0
		for range 3 {
			f.put("doc", hourly("a", 2))
			admitted += f.admitted()
		}
		if s := f.source(); admitted != 2 || s.Applied != 2 || s.Documents[0].Version != "4" || len(f.Status().Recent) != 2 {
			t.Errorf("admitted %d, with status %+v", admitted, s)
		}
		for n := range 100 {
			f.store.Put("doc", hourly("a", n))
		}
		f.wantRules("a=99")
	})
}

func TestABadDocumentChangesNothingAndIsReportedOnce(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		f.put("doc", hourly("a", 5))
		f.open()
		for i, c := range []struct{ text, cause string }{
			{`{"resource":"a","count":9,"grade":7}`, "grade"},
			{`{"resource":"a","count":-1}`, "count"},
			{`[{"resource":"a","count":9},{"resource":"b","cou`, "line 1"},
			{``, "blank"},
			{`{"resource":"a","count":9,"intervalSecs":60}`, "intervalSecs"},
			{`[{"limits":{"resource":"a","count":9}}]`, "limits"},
			{`{"resource":"a","count":9,"key":"user","overrides":{"1":-3}}`, "overrides"},
		} {
			f.put("doc", c.text)
			version := f.document().Refused.Version
			time.Sleep(time.Minute)
			f.put("doc", c.text)
			f.wantRules("a=5")
			doc := f.document()
			if r := doc.Refused; doc.Version != "1" || !r.Current || r.Version == version || !strings.Contains(r.Error, c.cause) {
				t.Errorf("%s: version %s is in force, and refused is %+v; want the cause %q", c.text, doc.Version, r, c.cause)
			}
			if got := f.source().Refused; got != uint64(i+1) {
				t.Errorf("%d refusals counted after %d", got, i+1)
			}
			f.wantLogged(i+1, "rule document refused")
		}

		f.put("doc", hourly("a", 5))
		if refused := f.document().Refused; refused.Current || f.Status().Recent[0].Kind != registry.EventApplied {
			t.Errorf("after going back to the good text, refused is %+v", refused)
		}
	})
}

func TestEditsOfAnOverrideReachAKeyInUse(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		f.open()
		for _, step := range []struct {
			overrides string
			more      int
		}{{`{"1":10}`, 10}, {`{"1":12}`, 2}, {`{"1":20}`, 8}, {`{}`, 0}} {
			f.put("doc", `{"resource":"a","count":5,"intervalSec":3600,"key":"user","overrides":`+step.overrides+`}`)
			if n := f.admitted(registry.Key("user", "1")); n != step.more {
				t.Errorf("with overrides %s, admitted %d more, want %d", step.overrides, n, step.more)
			}
		}
		time.Sleep(2 * time.Hour)
		if n := f.admitted(registry.Key("user", "1")); n != 5 {
			t.Errorf("admitted %d with the override gone, want 5", n)
		}
	})
}

func TestABadDocumentDoesNotHoldUpTheOthers(t *testing.T) {
	withSource(t, func(_ *testing.T, f *fed) {
		f.put("x", hourly("a", 1), "y", hourly("b", 1), "z", "{")
		f.open()
		f.wantRules("a=1 b=1")
		f.put("x", "null", "y", hourly("b", 2))
		f.wantRules("a=1 b=2")
		f.put("z", hourly("c", 3))
		f.wantRules("a=1 b=2 c=3")
		f.store.Delete("x")
		f.wantRules("b=2 c=3")
	})
}

func TestADocumentTooManyWaitsForRoom(t *testing.T) {
	onOneResource := func(from, to int) string {
		var list []string
		for n := from; n < to; n++ {
			list = append(list, hourly("a", n))
		}
		return "[" + strings.Join(list, ",") + "]"
	}
	withSource(t, func(t *testing.T, f *fed) {
		f.put("y", onOneResource(0, 600))
		f.open()
		f.put("x", onOneResource(600, 1300), "z", hourly("b", 1))
		f.put("z", hourly("b", 2))
		if refused := f.document().Refused; len(f.Status().Rules) != 601 || !strings.Contains(refused.Error, "together with") {
			t.Errorf("%d rules are in force, and refused is %+v", len(f.Status().Rules), refused)
		}
		f.wantLogged(1, "rule document refused")
		f.store.Delete("y")
		synctest.Wait()
		if len(f.Status().Rules) != 701 || f.document().Refused.Current {
			t.Errorf("%d rules are in force once there is room", len(f.Status().Rules))
		}
	})
}

func TestManyDocumentsTooManyDoNotHoldUpAnEdit(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		f.put("z", hourly("b", 1))
		f.open()
		var pairs []string
		for n := range 3000 {
			pairs = append(pairs, fmt.Sprint("doc", n), hourly("a", n))
		}
		f.put(pairs...)
		f.put("z", hourly("b", 2))
		if s := f.Status(); len(s.Rules) != 1001 || s.Rules[1000].Rule.Count != 2 || s.Source.Refused != 2000 {
			t.Errorf("%d rules are in force, and %d updates were refused", len(s.Rules), s.Source.Refused)
		}
	})
}

func TestRulesHoldThroughAnOutageAndAReset(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		f.put("doc", hourly("a", 1), "never good", "{")
		f.open()
		lost := time.Now()
		f.store.Set(storeDown)
		time.Sleep(time.Minute)
		if s := f.source(); !s.Stale || s.LastError != "connection refused" || !s.LastContact.Equal(lost) {
			t.Errorf("status in an outage is %+v", s)
		}
		f.store.Wipe(watcher.Position{History: "another"})
		f.heal()
		f.wantRules("a=1")
		if s := f.source(); s.Stale || len(s.Documents) != 1 || !s.Documents[0].Missing {
			t.Errorf("status after a reset is %+v", s)
		}
		f.wantLogged(1, "came back without")
		f.put("doc", "[]")
		f.wantRules("")
	})
}

func TestOpenFails(t *testing.T) {
	for _, c := range []struct {
		faults memsource.Faults
		takes  time.Duration
		want   string
	}{
		{storeDown, 10 * time.Second, "cannot read mem://host/rules: connection refused"},
		{memsource.Faults{Hang: true}, 10 * time.Second, "cannot read mem://host/rules: no answer"},
		{memsource.Faults{Err: watcher.Permanent(errors.New("wrong password"))}, 0, "wrong password"},
		{memsource.Faults{}, 0, "no valid rules at mem://host/rules: document doc: line 1"},
	} {
		withSource(t, func(t *testing.T, f *fed) {
			f.put("doc", `{"resource":"a"}`)
			f.store.Set(c.faults)
			began := time.Now()
			if err := f.tryOpen(); !strings.Contains(fmt.Sprint(err), c.want) || time.Since(began) != c.takes {
				t.Errorf("got %v after %v, want %q after %v", err, time.Since(began), c.want, c.takes)
			}
		})
	}
}

func TestTheContextBoundsOnlyTheFirstLoad(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		f.store.Set(storeDown)
		time.AfterFunc(30*time.Second, func() { f.store.Set(memsource.Faults{}) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var err error
		if f.Registry, err = registry.Open(ctx, f.store, registry.WithLogger(f.log.Logger())); err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		cancel()
		f.put("doc", hourly("a", 1))
		f.wantRules("a=1")

		f.store.Set(memsource.Faults{Hang: true})
		if _, err := registry.Open(ctx, f.store, registry.WithFallback(parsed(t, "[]"))); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled Open returned %v", err)
		}
	})
}

func TestFallbackRulesServeUntilTheStoreCan(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		fallback := registry.WithFallback(parsed(t, hourly("a", 3)))
		f.put("doc", "{")
		f.store.Set(storeDown)
		f.open(fallback)
		used := f.admitted()
		f.heal()
		f.wantRules("a=3")
		if !f.source().Fallback {
			t.Error("status does not show the fallback")
		}
		f.put("doc", hourly("a", 5))
		if used += f.admitted(); used != 5 || f.source().Fallback {
			t.Errorf("admitted %d in all, with status %+v", used, f.source())
		}

		f.store.Delete("doc")
		f.open(fallback)
		f.wantRules("")
	})
}
