// Package watcher delivers named documents from a configuration store, and
// keeps delivering them through outages. It knows nothing of rules.
//
// A [Source] says only how to connect, read the whole state and wait for a
// change. [Start] runs the loop that all sources share: it retries, reads
// again every few seconds in case a change was lost, tracks health, and holds
// documents that vanish with the store's history. [Read] reads once.
package watcher

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// A Source describes a place that holds documents. Making one does no I/O. It
// keeps nothing between connections, so any number of watchers may share it.
type Source interface {
	// Location names the place, such as "etcd://host:2379/hotlimit/rules". It
	// holds no credentials, and is the same in every instance with the same
	// settings: it is logged, shown in status and used to scope shared state.
	Location() string

	// Connect prepares a connection, and may leave the dialling to Read. It
	// returns as soon as ctx ends. The connection outlives ctx.
	Connect(ctx context.Context) (Conn, error)
}

// A Conn is one connection to a store. Its methods are called one at a time,
// Read first. They return as soon as their context ends, and neither retry
// through an outage nor back off: after an error the loop closes the Conn and
// makes another. Errors are shown to operators, and hold no credentials.
type Conn interface {
	// Read returns what the store holds now, never a cached copy. It is also
	// the health check, so an error means an outage.
	Read(ctx context.Context) (State, error)

	// Wait blocks until the documents may differ from the last state that this
	// Conn returned, counting changes made before Wait was called. It returns
	// the new state if it has it, and nil to ask for a Read. Waking for nothing
	// is harmless. A state is never older than the one before it.
	//
	// The loop ends ctx every few seconds in order to Read. Wait then returns
	// ctx.Err(), and the Conn and its subscription stay usable.
	Wait(ctx context.Context) (*State, error)

	// Close stops everything that the Conn started.
	Close() error
}

// A Document is one named text. Nobody modifies Data once it is returned.
type Document struct {
	Name string // unique within its source
	// Version is the store's label for this write. If a source leaves it
	// empty, it becomes the [Digest] of Data.
	Version string
	Data    []byte
	// Missing marks a document that vanished when the store was reset. Version
	// and Data are the last ones seen. The loop sets it; sources do not.
	Missing bool
}

// A Position is a point in a store's history. It tells a deletion from a loss:
// a document was deleted only if the history is the same and the revision has
// grown. A store that has no such thing leaves it zero, and then a document
// that is absent from the first read after any error counts as lost.
type Position struct {
	History  string // changes when the store starts afresh, like etcd's cluster id
	Revision int64  // grows with every write
}

// A State is everything that a source holds at one moment.
type State struct {
	Documents []Document // those that exist, in any order; the caller keeps the slice
	Absent    []string   // names that the source looked for and did not find
	Position  Position
	// Reset says that the store may have lost data since the previous state,
	// for a source that knows of an outage that it returned no error for.
	Reset bool
}

// Digest returns a short hash of a document's content, the same everywhere.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// Permanent marks an error that only a person can cure, such as a wrong
// password or an invalid setting. [Watcher.Ready] returns it at once instead
// of waiting. The loop goes on retrying all the same.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err wraps an error from [Permanent].
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }
