package sourcetest

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/watcher"
)

// Convergence is how long after a store is reachable its rules must be in force.
const Convergence = 10 * time.Second

const rulesFormat = `[{"resource":"edit","count":%d},{"resource":"blocked","count":0}]`

// Rules returns edit number n, from 1, of a valid document.
func Rules(n int) string { return fmt.Sprintf(rulesFormat, n) }

// A Service follows a source that holds one document made by [Rules]. Its
// Await methods fail the test after [Convergence].
type Service struct {
	t testing.TB
	w *watcher.Watcher

	mu      sync.Mutex
	edits   []int
	missing bool
}

// Start returns a service that has read src. It is closed when the test ends.
func Start(t testing.TB, src watcher.Source) *Service {
	t.Helper()
	s := StartWhileDown(t, src)
	s.await("the first read", func() bool { return !s.w.Health().Stale })
	return s
}

// StartWhileDown is like Start, but does not need src to answer.
func StartWhileDown(t testing.TB, src watcher.Source) *Service {
	s := &Service{t: t, edits: []int{0}}
	s.w = watcher.Start(src, func(state watcher.State) {
		s.mu.Lock()
		defer s.mu.Unlock()
		edit := 0
		s.missing = false
		for _, doc := range state.Documents {
			_, _ = fmt.Sscanf(string(doc.Data), rulesFormat, &edit)
			s.missing = doc.Missing
		}
		if edit != 0 || len(state.Documents) == 0 {
			s.edits = append(s.edits, edit)
		}
	}, watcher.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	t.Cleanup(s.Close)
	return s
}

func (s *Service) is(edit int, missing bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.edits[len(s.edits)-1] == edit && s.missing == missing
}

func (s *Service) await(what string, done func() bool) {
	s.t.Helper()
	testenv.Eventually(s.t, Convergence, what, done)
}

// Await waits until edit n is in force and the source is healthy.
func (s *Service) Await(n int) {
	s.t.Helper()
	s.await(fmt.Sprint("edit ", n), func() bool { return s.is(n, false) && !s.w.Health().Stale })
}

// AwaitNone waits until no rules are in force.
func (s *Service) AwaitNone() { s.t.Helper(); s.Await(0) }

// AwaitMissing waits until edit n is in force and marked missing.
func (s *Service) AwaitMissing(n int) {
	s.t.Helper()
	s.await("the document to be marked missing", func() bool { return s.is(n, true) })
}

// AwaitStale waits until status shows an outage.
func (s *Service) AwaitStale() {
	s.t.Helper()
	s.await("the source to turn stale", func() bool { h := s.w.Health(); return h.Stale && h.Err != nil })
}

// Holds checks that edit n is in force now.
func (s *Service) Holds(n int) {
	s.t.Helper()
	if !s.is(n, false) && !s.is(n, true) {
		s.t.Errorf("edit %d is not in force", n)
	}
}

// ExpectLifting says that the test is about to delete the document.
func (s *Service) ExpectLifting() {}

// CheckOrder checks that no edit has followed a later one.
func (s *Service) CheckOrder() {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.IsSorted(s.edits) {
		s.t.Errorf("an older edit followed a newer one: %v", s.edits)
	}
}

// Close stops the service.
func (s *Service) Close() { s.w.Close() }
