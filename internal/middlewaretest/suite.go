package middlewaretest

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// Run tests what holds on every protocol.
func Run(t *testing.T, a Adapter) {
	a.runAll(t, limitScenarios())
	a.runAll(t, slotScenarios())
	a.runAll(t, keyScenarios())
	a.runAll(t, addressScenarios())
	t.Run("loopback socket", a.testLoopback)
	t.Run("unix socket", a.testUnixSocket)
}

func limitScenarios() []scenario {
	var create Request
	list, health := Request{Target: List}, Request{Target: Health}
	scenarios := []scenario{
		{name: "an edit applies to the next call", rules: `[]`, run: func(s *service) {
			s.admits(create, create)
			Apply(s.t, s.reg, `{"resource":"/shop.Orders/Create","count":1}`)
			s.admits(create, list, list)
			s.refuses(create)
			Apply(s.t, s.reg, `{"resource":"/shop.Orders/Create","count":2}`)
			s.admits(create)
			s.refuses(create)
		}},
		{name: "a refused call does not reach the handler", rules: `{"resource":"*","count":0}`, run: func(s *service) {
			s.scripts <- func(context.Context) { s.t.Error("the handler ran") }
			if got := s.refuses(create).RetryAfter; got != time.Second {
				s.t.Errorf("retry after %v, want 1s where the time is unknown", got)
			}
		}},
		{name: "a pattern shares one quota", rules: `{"resource":"/shop.Orders/**","count":2}`, run: func(s *service) {
			s.admits(create, list)
			s.refuses(create, list)
		}},
		{name: "emergency rules leave out health checks", rules: `[{"resource":"*","count":0},{"resource":"/**","count":0}]`, run: func(s *service) {
			s.admits(health)
			s.refuses(create)
			Apply(s.t, s.reg, `{"resource":"`+Health+`","count":0}`)
			s.refuses(health)
		}},
		{name: "a shadow rule refuses nothing", rules: `{"resource":"*","count":1,"shadow":true}`, run: func(s *service) {
			if got := s.admits(create, create, create).Header.Get("RateLimit"); got != "" {
				s.t.Errorf("a shadow rule was advertised: %s", got)
			}
			if got := s.reg.Status().Rules[0].ShadowRefused; got != 2 {
				s.t.Errorf("%d calls shadow-refused, want 2", got)
			}
		}},
		{name: "the origin is X-Caller", rules: `[{"resource":"*","limitApp":"web","count":2},{"resource":"*","limitApp":"other","count":1}]`, run: func(s *service) {
			web, batch := with("X-Caller", "web"), with("X-Caller", "batch")
			s.admits(web, web, batch, with("X-Caller", "cron"), create, create)
			s.refuses(web, batch)
		}},
		{name: "own origin", rules: `{"resource":"*","limitApp":"web","count":0}`, settings: Settings{OriginHeader: "App"}, run: func(s *service) {
			s.admits(with("X-Caller", "web"))
			s.refuses(with("App", "web", "X-Caller", "batch"))
		}},
		{
			name: "own resource", settings: Settings{ResourceHeader: "Name"},
			rules: `[{"resource":"checkout","count":0},{"resource":"PUT:/carts/{id}","count":0},{"resource":"/shop.Orders/Create","count":0}]`,
			run: func(s *service) {
				s.admits(with("Name", "browse"), with("Name", "/carts/7"))
				s.refuses(with("Name", "checkout"), with("Name", "PUT:/carts/:id"), create)
			},
		},
		{name: "a skipped call costs nothing", rules: `{"resource":"*","count":1}`, settings: Settings{SkipHeader: "Skip"}, run: func(s *service) {
			s.admits(with("Skip", "1"), create, with("Skip", "1"))
			s.refuses(create)
		}},
		{name: "a paced call waits its turn", rules: `{"resource":"*","count":2,"controlBehavior":2,"maxQueueingTimeMs":600}`, run: func(s *service) {
			start := time.Now()
			s.admits(create, create, create)
			if took := time.Since(start); took != time.Second {
				s.t.Errorf("three calls at 2 a second took %v, want 1s", took)
			}
		}},
	}
	for _, algorithm := range []string{"sliding-window", "fixed-window", "token-bucket", "leaky-bucket"} {
		scenarios = append(scenarios, scenario{
			name:  "the retry time is true/" + algorithm,
			rules: `[{"resource":"*","count":1,"intervalSec":3},{"resource":"/shop.Orders/Create","count":1,"intervalSec":10,"maxQueueingTimeMs":0,"algorithm":"` + algorithm + `"}]`,
			run: func(s *service) {
				s.admits(create)
				time.Sleep(1700 * time.Millisecond)
				time.Sleep(s.refuses(create).RetryAfter - time.Second)
				time.Sleep(s.refuses(create).RetryAfter)
				s.admits(create)
			},
		})
	}
	return scenarios
}

func slotScenarios() []scenario {
	const oneSlot = `{"resource":"*","grade":0,"count":1}`
	var create Request
	return []scenario{
		{name: "a slot is held until the handler returns", rules: oneSlot, run: func(s *service) {
			finish := make(chan struct{})
			s.scripts <- func(context.Context) { <-finish }
			go s.admits(create)
			synctest.Wait()
			s.refuses(create)
			close(finish)
			synctest.Wait()
			s.admits(create)
		}},
		{name: "a cancelled call frees its slot when its handler ends", rules: oneSlot, run: func(s *service) {
			finish := make(chan struct{})
			s.scripts <- func(ctx context.Context) { <-ctx.Done(); <-finish }
			s.abandon(create)
			s.refuses(create)
			close(finish)
			synctest.Wait()
			s.admits(create)
		}},
		{name: "a panic frees the slot", rules: oneSlot, run: func(s *service) {
			s.scripts <- func(context.Context) { panic(http.ErrAbortHandler) }
			if got := s.send(create); got.Admitted || got.Refused {
				s.t.Errorf("got %+v, want a failure", got)
			}
			s.admits(create)
		}},
		{name: "a call abandoned in the queue costs nothing", rules: `{"resource":"*","count":1,"controlBehavior":2,"maxQueueingTimeMs":5000}`, run: func(s *service) {
			start := time.Now()
			s.admits(create)
			s.abandon(create)
			s.admits(create)
			if took, rule := time.Since(start), s.reg.Status().Rules[0]; took != time.Second || rule.Admitted != 2 || rule.Waiters != 0 {
				s.t.Errorf("took %v with %+v, want 1s, 2 admitted and no waiter", took, rule)
			}
		}},
	}
}

// abandon sends req, and hangs up once the server is blocked on it.
func (s *service) abandon(req Request) {
	ctx, cancel := context.WithCancel(s.t.Context())
	go s.sendUntil(ctx, req)
	synctest.Wait()
	cancel()
	synctest.Wait()
}
