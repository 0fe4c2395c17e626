package harness

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"sync"
	"testing"
)

// Within runs job as if it were a test, so that a command can use the servers
// that tests use. It returns the job's failures once its cleanups have run.
func Within(ctx context.Context, job func(testing.TB)) error {
	ctx, cancel := context.WithCancel(ctx)
	s := &scope{ctx: ctx}
	untilExit(func() { job(s) })
	cancel()
	for len(s.cleanups) > 0 {
		last := s.cleanups[len(s.cleanups)-1]
		s.cleanups = s.cleanups[:len(s.cleanups)-1]
		untilExit(last)
	}
	return s.err
}

// Check ends the job if err is not nil.
func Check(t testing.TB, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// untilExit runs f, which may end its goroutine.
func untilExit(f func()) {
	var running sync.WaitGroup
	running.Go(f)
	running.Wait()
}

// A scope has the methods of [testing.TB] that the test servers call.
type scope struct {
	testing.TB
	ctx context.Context

	mu       sync.Mutex
	err      error
	cleanups []func()
}

func (s *scope) Helper()                  {}
func (s *scope) Context() context.Context { return s.ctx }

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "hotlimit-bench-")
	Check(s, err)
	s.Cleanup(func() { Check(s, os.RemoveAll(dir)) })
	return dir
}

func (s *scope) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err != nil
}

func (s *scope) Logf(format string, args ...any) { log.Printf(format, args...) }

func (s *scope) Fatal(args ...any) { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *scope) Fatalf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = errors.Join(s.err, fmt.Errorf(format, args...))
	runtime.Goexit()
}
