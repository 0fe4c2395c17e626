package sentinelbridge_test

import (
	"errors"
	"net/netip"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/logging"

	"github.com/hotlimit/hotlimit/internal/middlewaretest"
	"github.com/hotlimit/hotlimit/middleware/sentinelbridge"
	"github.com/hotlimit/hotlimit/registry"
)

func TestMain(m *testing.M) {
	logging.ResetGlobalLoggerLevel(logging.ErrorLevel)
	os.Exit(m.Run())
}

// An app is Sentinel's default chain with a registry installed.
type app struct {
	t     testing.TB
	reg   *registry.Registry
	chain *base.SlotChain
}

func newApp(t testing.TB, document string) app {
	a := app{t, middlewaretest.Registry(t, document), sentinel.BuildDefaultSlotChain()}
	sentinelbridge.InstallOn(a.chain, a.reg)
	return a
}

func (a app) enter(resource string, opts ...sentinel.EntryOption) (*base.SentinelEntry, *base.BlockError) {
	return sentinel.Entry(resource, append(opts, sentinel.WithSlotChain(a.chain))...)
}

// passes checks that want of ten calls pass.
func (a app) passes(want int, resource string, opts ...sentinel.EntryOption) {
	a.t.Helper()
	passed := 0
	for range 10 {
		if entry, blocked := a.enter(resource, opts...); blocked == nil {
			passed++
			entry.Exit()
		}
	}
	if passed != want {
		a.t.Errorf("%s: %d of 10 passed, want %d", resource, passed, want)
	}
}

// blockOf returns the block of a call that must not pass.
func (a app) blockOf(resource string) *base.BlockError {
	a.t.Helper()
	_, blocked := a.enter(resource)
	if blocked == nil {
		a.t.Fatalf("%s passed", resource)
	}
	return blocked
}

func TestRefusalIsABlockError(t *testing.T) {
	for document, kind := range map[string]base.BlockType{
		`{"resource":"job","count":0}`:              base.BlockTypeFlow,
		`{"resource":"job","count":0,"grade":0}`:    base.BlockTypeIsolation,
		`{"resource":"job","count":0,"key":"arg0"}`: base.BlockTypeHotSpotParamFlow,
	} {
		blocked := newApp(t, document).blockOf("job")
		refusal, _ := blocked.TriggeredValue().(*registry.Refusal)
		if blocked.BlockType() != kind || blocked.TriggeredRule().ResourceName() != "job" || refusal == nil || !errors.Is(refusal, registry.ErrLimited) {
			t.Errorf("%s: got %v by %v with %v", document, blocked, blocked.TriggeredRule(), refusal)
		}
	}
}

func TestBatchCountIsTheCostAndEditsKeepUsage(t *testing.T) {
	a := newApp(t, `{"resource":"job","count":10,"intervalSec":3600}`)
	a.passes(0, "job", sentinel.WithBatchCount(11))
	a.passes(10, "job", sentinel.WithBatchCount(0))
	a.passes(2, "job", sentinel.WithBatchCount(4))
	middlewaretest.Apply(t, a.reg, `{"resource":"job","count":11,"intervalSec":60}`)
	a.passes(3, "job")
}

func TestArgumentsAreKeys(t *testing.T) {
	a := newApp(t, `{"resource":"job","paramIdx":1,"count":1,"durationInSec":3600,"paramFlowItemList":[
		{"object":"7","count":2},{"object":"123456789","count":3},{"object":"true","count":4},{"object":"vip","count":5}]}`)
	for _, c := range []struct {
		arg  any
		want int
	}{{"ann", 1}, {7, 2}, {uint8(7), 0}, {1.23456789e8, 3}, {true, 4}, {[]byte("vip"), 5}, {[]int{1}, 1}, {nil, 10}} {
		a.passes(c.want, "job", sentinel.WithArgs("first", c.arg))
	}
	a.passes(10, "job", sentinel.WithArgs("only one"))
}

func TestAttachments(t *testing.T) {
	a := newApp(t, `[
		{"resource":"byTenant","count":1,"intervalSec":3600,"key":"tenant"},
		{"resource":"byHeader","count":1,"intervalSec":3600,"key":"header:X-User"},
		{"resource":"byAddress","count":1,"intervalSec":3600,"key":"ip"},
		{"resource":"byOrigin","count":0,"limitApp":"batch"},
		{"resource":"byEntrance","count":0,"strategy":2,"refResource":"admin"}]`)
	with := sentinel.WithAttachment
	a.passes(1, "byTenant", with("tenant", "a"))
	a.passes(1, "byTenant", with("tenant", 2))
	a.passes(1, "byHeader", with("header:x-user", "a"))
	a.passes(1, "byHeader", with("header:X-User", "b"))
	a.passes(1, "byAddress", with("ip", netip.MustParseAddr("2001:db8::1")))
	a.passes(0, "byAddress", with("ip", "2001:db8::2"))
	a.passes(0, "byOrigin", with(sentinelbridge.OriginAttachment, "batch"))
	a.passes(10, "byOrigin")
	a.passes(0, "byEntrance", with(sentinelbridge.EntranceAttachment, "admin"))
	a.passes(10, "byEntrance")
}

func TestAdaptersNamesMeetPatterns(t *testing.T) {
	a := newApp(t, `{"resource":"/users/{id}","count":1,"intervalSec":3600}`)
	a.passes(1, "GET:/users/:id")
	a.passes(0, "POST:/users/7")
	middlewaretest.Apply(t, a.reg, `{"resource":"*","count":0}`)
	a.passes(0, "GET:/orders")
	a.passes(10, "GET:/healthz")
	a.passes(10, middlewaretest.Health)
}

func TestSlotsAreExact(t *testing.T) {
	a := newApp(t, `{"resource":"job","grade":0,"count":10}`)
	var stale []*base.SentinelEntry
	for range 50 {
		entries := make(chan *base.SentinelEntry, 100)
		var wg sync.WaitGroup
		for range cap(entries) {
			wg.Go(func() {
				if entry, blocked := a.enter("job"); blocked == nil {
					entries <- entry
				}
			})
		}
		wg.Wait()
		close(entries)
		for _, entry := range stale {
			entry.Exit() // a second time
		}
		if held := a.reg.Status().Rules[0].InFlight; len(entries) != 10 || held != 10 {
			t.Fatalf("%d entered and %d in flight, want 10", len(entries), held)
		}
		stale = nil
		for entry := range entries {
			entry.Exit()
			stale = append(stale, entry)
		}
	}
}

type lastSlot struct{}

func (lastSlot) Order() uint32 { return 1 << 30 }

func (lastSlot) Check(*base.EntryContext) *base.TokenResult {
	return base.NewTokenResultBlocked(base.BlockTypeUnknown)
}

func TestBlockByALaterSlotFreesOurs(t *testing.T) {
	a := newApp(t, `{"resource":"job","grade":0,"count":1}`)
	a.chain.AddRuleCheckSlot(lastSlot{})
	a.passes(0, "job")
	if got := a.reg.Status().Rules[0]; got.Admitted != 10 || got.InFlight != 0 {
		t.Errorf("got %+v, want 10 admitted and none in flight", got)
	}
}

func TestSentinelsOwnRulesHoldAndCostNoQuota(t *testing.T) {
	if _, err := flow.LoadRules([]*flow.Rule{{Resource: "closed", Threshold: 0}}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = flow.ClearRules() })
	a := newApp(t, `[]`)
	middlewaretest.Apply(t, a.reg, `{"resource":"*","count":4,"intervalSec":3600}`)
	if _, own := a.blockOf("closed").TriggeredRule().(*flow.Rule); !own {
		t.Error("the block is not by Sentinel's rule")
	}
	a.passes(4, "open")
}

func TestInstallingTwiceChargesOnce(t *testing.T) {
	a := newApp(t, `{"resource":"job","count":4,"intervalSec":3600}`)
	sentinelbridge.InstallOn(a.chain, a.reg)
	sentinelbridge.InstallOn(a.chain, middlewaretest.Registry(t, `{"resource":"other","count":0}`))
	a.passes(4, "job")
	a.passes(0, "other")
}

func TestEntryWaitsUnderPacing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, start := newApp(t, `{"resource":"paced","count":10,"controlBehavior":2}`), time.Now()
		a.chain = base.NewSlotChain() // Sentinel's statistics cannot follow a clock that is set back
		sentinelbridge.InstallOn(a.chain, a.reg)
		a.passes(10, "paced")
		if took := time.Since(start); took != 900*time.Millisecond {
			t.Errorf("ten calls at 10 a second took %v", took)
		}
	})
}

func BenchmarkEntry(b *testing.B) {
	for _, name := range []string{"bare", "bridged"} {
		b.Run(name, func(b *testing.B) {
			a := newApp(b, `{"resource":"job","count":1e9}`)
			if name == "bare" {
				a.chain = sentinel.BuildDefaultSlotChain()
			}
			b.ReportAllocs()
			for b.Loop() {
				entry, _ := a.enter("job")
				entry.Exit()
			}
		})
	}
}
