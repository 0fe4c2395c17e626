package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// The slowest way back from a fault is a link that dies in silence just after
// a read: one resync, one timeout and one backoff. With jitter, their sum must
// stay under the 10 s that convergence is promised in.
const (
	resyncInterval = 2500 * time.Millisecond
	callTimeout    = 4 * time.Second
	minBackoff     = 250 * time.Millisecond
	maxBackoff     = 1500 * time.Millisecond
)

// Config holds the optional settings of [Start].
type Config struct {
	// Logger hears of each outage once, and of its end. Nil means slog.Default.
	Logger *slog.Logger
	// Resume is a state delivered in an earlier run. Its documents are held as
	// missing if the store turns out to have lost them.
	Resume State
}

// Health says how a watcher is getting on with its store.
type Health struct {
	LastContact time.Time // when the store last answered; zero if it never has
	// Stale is true before the first read, and from a failed read to the next
	// good one. The documents delivered may then be out of date.
	Stale bool
	// Err is the latest failure, kept after recovery, and ErrAt is its time.
	Err   error
	ErrAt time.Time
}

// A Watcher follows one source. It is safe for concurrent use.
type Watcher struct {
	src     Source
	deliver func(State)
	logger  *slog.Logger
	stop    context.CancelFunc

	tried   chan struct{} // closed when the first attempt has ended, either way
	settled chan struct{} // closed by the first delivery or permanent error
	done    chan struct{}

	// These belong to the loop.
	state       State
	delivered   bool
	interrupted bool   // an error came after state
	reported    string // the failure last logged; empty while all is well

	mu     sync.Mutex
	health Health
}

// Start follows src in one goroutine until [Watcher.Close].
//
// It calls deliver with the first state, and then whenever the documents
// differ: one call at a time, in the store's order, sorted by name. Versions
// that are quickly replaced may be skipped. The next change waits for deliver
// to return, so it should be quick. It must not modify the state.
//
// A deleted document is left out. One that vanished when the store was reset
// stays, marked Missing, until it is written again.
func Start(src Source, deliver func(State), config Config) *Watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watcher{
		src:     src,
		deliver: deliver,
		logger:  cmp.Or(config.Logger, slog.Default()),
		stop:    stop,
		tried:   make(chan struct{}),
		settled: make(chan struct{}),
		done:    make(chan struct{}),
		state:   config.Resume.tidied(),
		health:  Health{Stale: true},
	}
	go w.run(ctx)
	return w
}

// Ready waits until the first state has been delivered. If ctx ends first, or
// the source reports a [Permanent] error, it returns an error that names the
// location and the cause. The watcher keeps trying either way.
func (w *Watcher) Ready(ctx context.Context) error { return w.await(ctx, w.settled) }

// Tried is like [Watcher.Ready] but gives up after one failed attempt. It
// suits a caller that has other documents to start with.
func (w *Watcher) Tried(ctx context.Context) error { return w.await(ctx, w.tried) }

func (w *Watcher) await(ctx context.Context, event <-chan struct{}) error {
	var ended error
	select {
	case <-event:
	case <-w.done:
		ended = context.Canceled
	case <-ctx.Done():
		ended = ctx.Err()
	}
	health := w.Health()
	switch {
	case !health.LastContact.IsZero():
		return nil
	case ended == nil || errors.Is(health.Err, ended):
		return readError(w.src, health.Err)
	case health.Err == nil:
		return readError(w.src, fmt.Errorf("no answer: %w", ended))
	default:
		return readError(w.src, fmt.Errorf("%w (gave up: %w)", health.Err, ended))
	}
}

// Health returns the current health.
func (w *Watcher) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health
}

// Close stops the watcher, and returns once its connection is closed and its
// last delivery is over. It may be called twice, but not from deliver.
func (w *Watcher) Close() {
	w.stop()
	<-w.done
}

func (w *Watcher) run(ctx context.Context) {
	defer close(w.done)
	backoff := minBackoff
	for {
		began := time.Now()
		err := w.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		w.failed(err)
		// Only a connection that lasted earns a quick retry. One that reads and
		// then fails at once must not hammer the store.
		if w.Health().LastContact.Sub(began) >= resyncInterval {
			backoff = minBackoff
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(jitter(backoff)):
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// follow uses one connection until it fails or ctx ends.
func (w *Watcher) follow(ctx context.Context) error {
	conn, err := timed(ctx, w.src.Connect)
	if err != nil {
		return err
	}
	defer conn.Close()
	for ctx.Err() == nil {
		state, err := timed(ctx, conn.Read)
		if err != nil {
			return err
		}
		w.received(state)
		if err := w.listen(ctx, conn); err != nil {
			return waitError{err}
		}
	}
	return ctx.Err()
}

// listen delivers the states that conn hands over, until a read is due.
func (w *Watcher) listen(ctx context.Context, conn Conn) error {
	ctx, cancel := context.WithTimeout(ctx, jitter(resyncInterval))
	defer cancel()
	for {
		state, err := conn.Wait(ctx)
		if state != nil && err == nil {
			w.received(*state)
		}
		if ctx.Err() != nil {
			w.recovered() // the connection has lasted
			return nil
		}
		if state == nil || err != nil {
			return err
		}
	}
}

// A waitError ends a subscription. It says nothing yet of whether the store
// can be read, so it does not make the source stale.
type waitError struct{ error }

func (w *Watcher) received(next State) {
	next = w.state.followedBy(next.tidied(), w.interrupted)
	changed := !w.delivered || !slices.EqualFunc(w.state.Documents, next.Documents, sameDocument)
	w.state, w.delivered, w.interrupted = next, true, false
	if changed {
		w.deliver(next)
	}

	w.mu.Lock()
	wasStale := w.health.Stale
	w.health.LastContact, w.health.Stale = time.Now(), false
	w.mu.Unlock()
	if wasStale {
		w.recovered()
		signal(w.tried)
		signal(w.settled)
	}
}

func (w *Watcher) failed(err error) {
	w.interrupted = true
	message := "rule source cannot be read; retrying"
	lost, whileWaiting := errors.AsType[waitError](err)
	if whileWaiting {
		err, message = lost.error, "rule source stopped reporting changes; reconnecting"
	}

	w.mu.Lock()
	w.health.Err, w.health.ErrAt = err, time.Now()
	w.health.Stale = !whileWaiting
	w.mu.Unlock()

	// Errors quote ports and timings, so their text cannot tell a repeat.
	level := slog.LevelWarn
	if IsPermanent(err) {
		level, message = slog.LevelError, "rule source refuses these settings; retrying"
	}
	if message != w.reported {
		w.reported = message
		w.logger.Log(context.Background(), level, message, "source", w.src.Location(), "error", err)
	}
	signal(w.tried)
	if IsPermanent(err) {
		signal(w.settled)
	}
}

func (w *Watcher) recovered() {
	if w.reported != "" {
		w.reported = ""
		w.logger.Info("rule source is back", "source", w.src.Location())
	}
}

// timed bounds one call to a store.
func timed[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result, err := call(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer in %v: %w", callTimeout, err)
	}
	return result, err
}

// jitter adds up to a quarter to d, so that instances drift apart.
func jitter(d time.Duration) time.Duration { return d + rand.N(d/4) }

// signal closes event unless it is closed. Only the loop calls it.
func signal(event chan struct{}) {
	select {
	case <-event:
	default:
		close(event)
	}
}
