package harness

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Call makes the call numbered i, and reports whether it was admitted.
type Call func(i int) bool

// A Load is goroutines that call as fast as they can.
type Load struct {
	Callers int
	Span    int // each caller counts from its own start up to Span, and wraps
	Want    Want
	Unit    Unit // Nanoseconds: elapsed time over all callers' calls. PerSecond: its inverse.
}

// A Tally is what one run of a load did.
type Tally struct {
	Calls, Admitted int64
	Elapsed         time.Duration
}

// A Want reports whether a run was admitted and refused as intended.
type Want func(Tally) bool

// AllAdmitted wants no refusal.
func AllAdmitted(t Tally) bool { return t.Admitted == t.Calls }

// AllRefused wants nothing but refusals.
func AllRefused(t Tally) bool { return t.Admitted == 0 }

// HeldTo wants no more admitted than a limit of perSecond allows, with a second's burst.
func HeldTo(perSecond float64) Want {
	return func(t Tally) bool { return float64(t.Admitted) <= perSecond*(1+t.Elapsed.Seconds()) }
}

// Of returns a run in which all callers share call.
func (l Load) Of(t testing.TB, call Call) Run { return l.OfEach(t, func() Call { return call }) }

// OfEach returns a run in which each caller has a call of its own. It first makes
// every call in the span once, so that the runs meet only known names and keys.
// The first run is preceded by an untimed one, in which pools fill and clients dial.
func (l Load) OfEach(t testing.TB, newCall func() Call) Run {
	calls := make([]Call, l.Callers)
	for c := range calls {
		calls[c] = newCall()
	}
	for i := range l.Span {
		calls[0](i)
	}
	var warming sync.Once
	return func(d time.Duration) []Sample {
		warming.Do(func() { l.drive(calls, d/2) })
		tally, allocs := l.drive(calls, d)
		if !l.Want(tally) {
			t.Fatalf("%d of %d calls were admitted in %v, which is not the job", tally.Admitted, tally.Calls, tally.Elapsed)
		}
		value := float64(tally.Elapsed) / float64(tally.Calls)
		if l.Unit == PerSecond {
			value = float64(time.Second) / value
		}
		return []Sample{{Value: value, Allocs: float64(allocs) / float64(tally.Calls)}}
	}
}

func (l Load) drive(calls []Call, d time.Duration) (tally Tally, allocs uint64) {
	var (
		made, admitted atomic.Int64
		callers        sync.WaitGroup
		start          = make(chan struct{})
		stop           = new(flag)
	)
	for c, call := range calls {
		callers.Go(func() {
			<-start
			own := repeat(call, c*l.Span/len(calls), l.Span, stop)
			made.Add(own.Calls)
			admitted.Add(own.Admitted)
		})
	}
	before := Memory().Mallocs
	began := time.Now()
	close(start)
	time.Sleep(d)
	stop.Store(true)
	callers.Wait()
	return Tally{made.Load(), admitted.Load(), time.Since(began)}, Memory().Mallocs - before
}

// A flag has its cache lines to itself, since every call reads it.
type flag struct {
	atomic.Bool
	_ [124]byte
}

// repeat calls at least once.
func repeat(call Call, i, span int, stop *flag) (tally Tally) {
	for {
		tally.Calls++
		if call(i) {
			tally.Admitted++
		}
		if i++; i == span {
			i = 0
		}
		if stop.Load() {
			return tally
		}
	}
}

// During returns run with chore done beside it, at its start and then once a period.
func During(t testing.TB, period time.Duration, chore func() error, run Run) Run {
	return func(d time.Duration) []Sample {
		stop, outcome := make(chan struct{}), make(chan error)
		go func() { outcome <- every(period, chore, stop) }()
		defer func() {
			close(stop)
			Check(t, <-outcome)
		}()
		return run(d)
	}
}

func every(period time.Duration, chore func() error, stop <-chan struct{}) error {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		if err := chore(); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-stop:
			return nil
		}
	}
}

// Memory returns the allocator's counters.
func Memory() *runtime.MemStats {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return &stats
}

// LiveHeap collects garbage and returns the bytes that remain.
func LiveHeap() float64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	return float64(Memory().HeapAlloc)
}
