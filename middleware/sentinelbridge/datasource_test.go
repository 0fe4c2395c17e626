package sentinelbridge_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/system"
	"github.com/alibaba/sentinel-golang/ext/datasource"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/middleware/sentinelbridge"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

const patience = 30 * time.Second

// A store is a real etcd.
type store struct {
	t      *testing.T
	client *clientv3.Client
}

func newStore(t *testing.T) store {
	server, err := embedetcd.Start("")
	if err != nil {
		t.Fatal(err)
	}
	client, err := clientv3.New(etcd.ClientConfig(server.Addr()))
	if err != nil {
		t.Fatal(errors.Join(err, server.Close()))
	}
	t.Cleanup(func() {
		if err := errors.Join(client.Close(), server.Close(), circuitbreaker.ClearRules(), system.ClearRules()); err != nil {
			t.Error(err)
		}
	})
	return store{t, client}
}

func (s store) do(op clientv3.Op) {
	s.t.Helper()
	if _, err := s.client.Do(s.t.Context(), op); err != nil {
		s.t.Fatal(err)
	}
}

func (s store) put(key, document string) { s.t.Helper(); s.do(clientv3.OpPut(key, document)) }

func (s store) source(key string, handlers ...datasource.PropertyHandler) *sentinelbridge.DataSource {
	d := sentinelbridge.NewDataSource(etcd.New(s.client, key), handlers...)
	d.Logger = slog.New(slog.DiscardHandler)
	s.t.Cleanup(func() { d.Close() })
	return d
}

func (s store) follow(key string, handlers ...datasource.PropertyHandler) *sentinelbridge.DataSource {
	s.t.Helper()
	d := s.source(key, handlers...)
	if err := d.Initialize(); err != nil {
		s.t.Fatal(err)
	}
	return d
}

func breaker(resource string, errorCount int) string {
	return fmt.Sprintf(`[{"resource":%q,"strategy":2,"threshold":%d,"statIntervalMs":3600000,"retryTimeoutMs":3600000}]`, resource, errorCount)
}

func breakers() (found []string) {
	for _, rule := range circuitbreaker.GetRules() {
		found = append(found, fmt.Sprint(rule.Resource, "=", rule.Threshold))
	}
	slices.Sort(found)
	return found
}

func awaitBreakers(t *testing.T, want ...string) {
	t.Helper()
	testenv.Eventually(t, patience, fmt.Sprint("the breakers ", want), func() bool { return slices.Equal(breakers(), want) })
}

func TestBreakerEditedInEtcd(t *testing.T) {
	s, a := newStore(t), newApp(t, `[]`)
	s.put("/breakers", breaker("pay", 1000))
	s.follow("/breakers", sentinelbridge.BreakerRules())
	fail := func() {
		t.Helper()
		entry, blocked := a.enter("pay")
		if blocked != nil {
			t.Fatal(blocked)
		}
		entry.Exit(base.WithError(errors.New("down")))
	}
	for range 5 {
		fail()
	}
	s.put("/breakers", breaker("pay", 1))
	awaitBreakers(t, "pay=1")
	fail()
	if blocked := a.blockOf("pay"); blocked.BlockType() != base.BlockTypeCircuitBreaking {
		t.Errorf("got %v, want an open breaker", blocked)
	}
	s.put("/breakers", `[]`)
	awaitBreakers(t)
	a.passes(10, "pay")

	s.put("/breakers", "\ufeff"+breaker("pay", 2))
	awaitBreakers(t, "pay=2")
	s.do(clientv3.OpDelete("/breakers"))
	awaitBreakers(t)
}

// refuses checks that each document leaves the breaker in force, and says why.
func (s store) refuses(handler datasource.PropertyHandler, causes map[string]string) {
	s.put("/breakers", breaker("pay", 3))
	d := s.follow("/breakers", handler)
	for document, cause := range causes {
		s.put("/breakers", document)
		testenv.Eventually(s.t, patience, fmt.Sprintf("the refusal of %q", document), func() bool { return d.Err() != nil })
		if !strings.Contains(d.Err().Error(), cause) || !slices.Equal(breakers(), []string{"pay=3"}) {
			s.t.Errorf("%q: got %v, leaving %v", document, d.Err(), breakers())
		}
		s.put("/breakers", breaker("pay", 3))
		testenv.Eventually(s.t, patience, "the error to clear", func() bool { return d.Err() == nil })
	}
}

func TestBlankDocumentNeverClearsRules(t *testing.T) {
	sentinelsOwn := datasource.NewCircuitBreakerRulesHandler(datasource.CircuitBreakerRuleJsonArrayParser)
	newStore(t).refuses(sentinelsOwn, map[string]string{"": "blank", "\t\r\n": "blank", "\ufeff": "blank", "null\n": "blank", "[{": "Fail to convert"})
}

func TestInvalidBreakerRefusesItsDocument(t *testing.T) {
	edited := func(old, next string) string { return strings.Replace(breaker("pay", 4), old, next, 1) }
	newStore(t).refuses(sentinelbridge.BreakerRules(), map[string]string{
		edited("threshold", "count"):           `rule 1: json: unknown field "count"`,
		edited(`"strategy":2`, `"strategy":1`): "rule 1: invalid error ratio",
		edited(`"strategy":2`, `"strategy":9`): "rule 1: unknown strategy 9",
		edited("}]", "},null]"):                "rule 2: null",
		edited("}]", "}"):                      "not a JSON array",
	})
}

func TestSystemRules(t *testing.T) {
	s := newStore(t)
	s.put("/system", `[{"highestSystemLoad":8}]`) // Sentinel's own parser reads this as a limit of zero
	d := s.source("/system", sentinelbridge.SystemRules())
	if err := d.Initialize(); err == nil || len(system.GetRules()) > 0 {
		t.Fatalf("got %v, with rules %v", err, system.GetRules())
	}
	s.put("/system", `[{"metricType":3,"triggerCount":500}]`)
	if err := d.Initialize(); err != nil || len(system.GetRules()) != 1 {
		t.Fatalf("got %v, with rules %v", err, system.GetRules())
	}
	s.put("/system", `[{"metricType":3,"triggerCount":0}]`)
	a := newApp(t, `[]`)
	// Not system.GetRules, which reads its map's length without the lock.
	testenv.Eventually(t, patience, "the edit", func() bool {
		entry, blocked := a.enter("inbound", sentinel.WithTrafficType(base.Inbound))
		if blocked == nil {
			entry.Exit()
		}
		return blocked != nil && blocked.TriggeredRule().(*system.Rule).TriggerCount == 0
	})
}

func TestAbsentDocumentLeavesTheApplicationsRules(t *testing.T) {
	s, handler := newStore(t), sentinelbridge.BreakerRules()
	if err := handler.Handle([]byte(breaker("own", 1))); err != nil {
		t.Fatal(err)
	}
	d := s.follow("/breakers", handler)
	awaitBreakers(t, "own=1")
	if content, err := d.ReadSource(); content != nil || err != nil {
		t.Errorf("read %q, %v", content, err)
	}
	s.put("/breakers", breaker("pay", 2))
	awaitBreakers(t, "pay=2")
}

func TestDocumentsUnderAPrefixAreJoined(t *testing.T) {
	s := newStore(t)
	s.put("/breakers/a", breaker("pay", 1))
	s.put("/breakers/b", breaker("ship", 2))
	d := s.follow("/breakers/", sentinelbridge.BreakerRules())
	awaitBreakers(t, "pay=1", "ship=2")
	s.put("/breakers/b", "")
	testenv.Eventually(t, patience, "a refusal", func() bool { return d.Err() != nil })
	awaitBreakers(t, "pay=1", "ship=2")
	s.do(clientv3.OpDelete("/breakers/b"))
	awaitBreakers(t, "pay=1")
}

func TestHandlersComeAndGo(t *testing.T) {
	s, handler := newStore(t), sentinelbridge.BreakerRules()
	s.put("/breakers", breaker("pay", 1))
	d := s.follow("/breakers")
	d.AddPropertyHandler(handler)
	awaitBreakers(t, "pay=1")

	d.RemovePropertyHandler(handler)
	seen := make(chan string, 2)
	d.AddPropertyHandler(datasource.NewDefaultPropertyHandler(
		func(content []byte) (any, error) { return string(content), nil },
		func(content any) error { seen <- content.(string); return nil }))
	s.put("/breakers", "any: format")
	if first, second := <-seen, <-seen; first != breaker("pay", 1) || second != "any: format" {
		t.Errorf("the new handler saw %q and %q", first, second)
	}
	if err := errors.Join(d.Close(), d.Close(), d.Err()); err != nil {
		t.Error(err)
	}
	awaitBreakers(t, "pay=1")
}
