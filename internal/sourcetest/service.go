package sourcetest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

// Convergence is how long after a store is reachable its rules must be in force.
const Convergence = 10 * time.Second

const blockRule = `{"resource":"blocked","count":0}`

// Rules returns edit number n, from 1, of a valid document. Every edit refuses
// all calls to the resource "blocked".
func Rules(n int) string { return fmt.Sprintf(`[{"resource":"edit","count":%d},%s]`, n, blockRule) }

// A Service is a registry, under traffic, on a source that holds one document
// made by [Rules]. Once an edit has been awaited, the test fails if a call to
// "blocked" ever gets through. The Await methods fail it after [Convergence].
type Service struct {
	t       testing.TB
	reg     *registry.Registry
	guarded atomic.Bool // "blocked" must be refused
	stop    context.CancelFunc
	traffic sync.WaitGroup

	mu    sync.Mutex
	edits []int // each edit seen in force, in turn; 0 for none
}

// Start returns a service that has read src. It is closed when the test ends.
func Start(t testing.TB, src watcher.Source) *Service {
	t.Helper()
	return start(t, src)
}

// StartWhileDown is like Start, but has fallback rules, so src need not answer.
func StartWhileDown(t testing.TB, src watcher.Source) *Service {
	t.Helper()
	fallback, err := rules.Parse([]byte(blockRule))
	if err != nil {
		t.Fatal(err)
	}
	return start(t, src, registry.WithFallback(fallback))
}

func start(t testing.TB, src watcher.Source, opts ...registry.Option) *Service {
	t.Helper()
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	reg, err := registry.Open(t.Context(), src, append(opts, registry.WithLogger(logger))...)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Service{t: t, reg: reg, stop: stop}
	s.traffic.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			s.look()
			if s.guarded.Load() && reg.Allow("blocked") && s.guarded.Load() {
				t.Error("the rules lapsed: a blocked call got through")
				return
			}
		}
	})
	t.Cleanup(s.Close)
	return s
}

// A view is the service's status at one moment.
type view struct {
	edit int
	*registry.SourceStatus
	document registry.DocumentStatus
}

func (s *Service) look() view {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.reg.Status()
	v := view{SourceStatus: status.Source}
	for _, rule := range status.Rules {
		if rule.Rule.Resource == "edit" {
			v.edit = int(rule.Rule.Count)
		}
	}
	if len(v.Documents) > 0 {
		v.document = v.Documents[0]
	}
	s.edits = slices.Compact(append(s.edits, v.edit))
	return v
}

func (s *Service) await(what string, done func(view) bool) {
	s.t.Helper()
	testenv.Eventually(s.t, Convergence, what, func() bool { return done(s.look()) })
}

// Await waits until edit n is in force and the source is healthy.
func (s *Service) Await(n int) {
	s.t.Helper()
	s.await(fmt.Sprint("edit ", n), func(v view) bool { return v.edit == n && !v.document.Missing && !v.Stale })
	s.guarded.Store(n > 0)
}

// AwaitNone waits until no rules are in force and the source is healthy.
func (s *Service) AwaitNone() {
	s.t.Helper()
	s.await("the rules to be lifted", func(v view) bool { return s.reg.Allow("blocked") && !v.document.Missing && !v.Stale })
}

// AwaitMissing waits until edit n is in force and marked missing.
func (s *Service) AwaitMissing(n int) {
	s.t.Helper()
	s.await("the document to be marked missing", func(v view) bool { return v.edit == n && v.document.Missing })
}

// AwaitRefused waits until status shows a refusal whose error contains cause.
func (s *Service) AwaitRefused(cause string) {
	s.t.Helper()
	s.await("a refusal that names "+cause, func(v view) bool {
		refused := v.document.Refused
		return refused != nil && refused.Current && strings.Contains(refused.Error, cause)
	})
}

// AwaitStale waits until status shows an outage and its cause.
func (s *Service) AwaitStale() {
	s.t.Helper()
	s.await("the source to turn stale", func(v view) bool { return v.Stale && v.LastError != "" })
}

// Holds checks that edit n is in force now.
func (s *Service) Holds(n int) {
	s.t.Helper()
	if edit := s.look().edit; edit != n {
		s.t.Errorf("edit %d is in force, want %d", edit, n)
	}
}

// ExpectLifting lets calls through until the next edit is awaited. Call it
// before deleting the document.
func (s *Service) ExpectLifting() { s.guarded.Store(false) }

// CheckOrder checks that no edit has been seen after a later one.
func (s *Service) CheckOrder() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.IsSorted(s.edits) {
		s.t.Errorf("an older edit followed a newer one: %v", s.edits)
	}
}

// Close stops the traffic and closes the registry. It may be called twice.
func (s *Service) Close() {
	s.stop()
	s.traffic.Wait()
	if err := s.reg.Close(); err != nil {
		s.t.Error(err)
	}
}
