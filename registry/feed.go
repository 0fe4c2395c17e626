package registry

import (
	"context"
	"sync"
	"time"

	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

// A feed turns the states of a source into the rules in force.
type feed struct {
	registry *Registry
	location string
	watcher  *watcher.Watcher
	snapshot *snapshotFile // nil if none is kept
	heard    bool          // a state has arrived

	// Only receive writes these, so it reads them without mu. It holds mu
	// through a swap, so status is never behind the rules that calls meet.
	mu               sync.Mutex
	documents        documents
	onFallback       bool
	applied, refused uint64
}

// restore puts the snapshot's rules in force, if there is a usable snapshot,
// and returns the state for the watcher to resume from.
func (f *feed) restore() (resume watcher.State, ok bool) {
	saved, ok := f.snapshot.load()
	if !ok {
		return watcher.State{}, false
	}
	f.registry.swap(saved.set)
	f.documents = saved.documents
	return saved.resume, true
}

// receive puts a state in force, and only then spends time on reporting it.
func (f *feed) receive(state watcher.State) {
	previous := f.documents
	next, set := previous.revised(state.Documents, time.Now())
	usable := next.unusable() == nil
	updates := updatesBetween(previous, next)

	f.mu.Lock()
	if set == nil && f.onFallback && usable {
		set = new(rules.Set)
	}
	if set != nil && (usable || !f.onFallback) {
		f.registry.swap(set)
		f.onFallback = false
	}
	f.documents = next
	for _, u := range updates {
		switch u.kind {
		case EventApplied, EventDeleted:
			f.applied++
		case EventRefused:
			f.refused++
		}
	}
	f.mu.Unlock()

	events := make([]Event, len(updates))
	for i, u := range updates {
		events[i] = u.event()
	}
	f.registry.journal.record(events...)
	if !f.heard {
		f.heard = true
		f.warnOfAbsent(state)
	}
	// An empty snapshot would let the next start take a bad store for an empty one.
	if usable || previous.inForce() {
		f.snapshot.save(next, state.Position)
	}
}

func (f *feed) warnOfAbsent(state watcher.State) {
	logger := f.registry.logger
	if len(state.Documents) == 0 {
		logger.Warn("no rule document yet; every call is admitted until one is written", "source", f.location)
		return
	}
	for _, name := range state.Absent {
		if _, held := f.documents[name]; !held {
			logger.Warn("a rule document does not exist yet", "source", f.location, "document", name)
		}
	}
}

func (f *feed) close() {
	f.watcher.Close()
	f.snapshot.flush(context.Background())
}
