// Package memsource is a double of a store: a watcher.Source in memory, which
// works under testing/synctest.
package memsource

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/hotlimit/hotlimit/watcher"
)

// Faults are the ways in which a [Store] can misbehave. The zero value has none.
type Faults struct {
	Err       error // every call fails with it
	WaitErr   error // only Wait fails
	Hang      bool  // no call is answered
	LosePush  bool  // Wait notices no change
	NoHistory bool  // states have no position
}

// A Store is a source with revisions, like etcd. It is safe for concurrent use.
type Store struct {
	location string

	mu        sync.Mutex
	documents map[string]watcher.Document
	position  watcher.Position
	faults    Faults
	changed   chan struct{}
	connects  int
	open      int
}

// New returns an empty store.
func New(location string) *Store {
	return &Store{
		location:  location,
		documents: map[string]watcher.Document{},
		position:  watcher.Position{History: "first"},
		changed:   make(chan struct{}),
	}
}

func (s *Store) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	close(s.changed)
	s.changed = make(chan struct{})
}

// Put writes pairs of name and text as one revision.
func (s *Store) Put(pairs ...string) {
	s.change(func() {
		s.position.Revision++
		version := strconv.FormatInt(s.position.Revision, 10)
		for pair := range slices.Chunk(pairs, 2) {
			s.documents[pair[0]] = watcher.Document{Name: pair[0], Version: version, Data: []byte(pair[1])}
		}
	})
}

// Delete removes a document.
func (s *Store) Delete(name string) {
	s.change(func() {
		s.position.Revision++
		delete(s.documents, name)
	})
}

// Wipe empties the store and moves it to position.
func (s *Store) Wipe(position watcher.Position) {
	s.change(func() {
		s.position = position
		clear(s.documents)
	})
}

// Set replaces the store's faults.
func (s *Store) Set(faults Faults) { s.change(func() { s.faults = faults }) }

// Connections returns how many have been made, and how many are open.
func (s *Store) Connections() (made, open int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connects, s.open
}

// Location implements watcher.Source.
func (s *Store) Location() string { return s.location }

// Connect implements watcher.Source.
func (s *Store) Connect(context.Context) (watcher.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connects++
	s.open++
	return &conn{store: s}, nil
}

type conn struct {
	store   *Store
	changed chan struct{} // closed by the first change since the last read
}

func (s *Store) look() (watcher.State, Faults, chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := watcher.State{Documents: slices.Collect(maps.Values(s.documents))}
	if !s.faults.NoHistory {
		state.Position = s.position
	}
	return state, s.faults, s.changed
}

func (c *conn) Read(ctx context.Context) (watcher.State, error) {
	state, faults, changed := c.store.look()
	if faults.Hang {
		<-ctx.Done()
		return watcher.State{}, ctx.Err()
	}
	c.changed = changed
	return state, faults.Err
}

func (c *conn) Wait(ctx context.Context) (*watcher.State, error) {
	if _, faults, _ := c.store.look(); faults.WaitErr == nil {
		select {
		case <-c.changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	state, faults, changed := c.store.look()
	if faults.Hang || faults.LosePush {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	c.changed = changed
	return &state, cmp.Or(faults.Err, faults.WaitErr)
}

func (c *conn) Close() error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.store.open--
	return nil
}
