package registry

import (
	"maps"
	"slices"
	"time"
)

// SourceStatus says how rules are arriving. It holds no credentials.
type SourceStatus struct {
	Location    string    `json:"location"`
	LastContact time.Time `json:"lastContact,omitzero"` // zero if the store has never answered
	// Stale is true while the store cannot be read. The last good rules hold.
	Stale       bool      `json:"stale"`
	LastError   string    `json:"lastError,omitempty"` // the latest failure, kept after recovery
	LastErrorAt time.Time `json:"lastErrorAt,omitzero"`

	Applied uint64 `json:"applied"` // updates from the store that took effect, deletions included
	Refused uint64 `json:"refused"` // updates from the store that were refused

	Fallback      bool   `json:"fallback"`                // the rules of WithFallback are in force
	SnapshotError string `json:"snapshotError,omitempty"` // why the snapshot is unusable, until it is next written

	Documents []DocumentStatus `json:"documents"` // sorted by name
}

// DocumentStatus is one document of a source. If no version of it has been
// good, only Name and Refused are set.
type DocumentStatus struct {
	Name      string    `json:"name"`
	Version   string    `json:"version"`            // the store's label for the text in force
	Digest    string    `json:"digest"`             // a hash of that text, the same in every instance
	AppliedAt time.Time `json:"appliedAt,omitzero"` // when this instance put that text in force
	Rules     int       `json:"rules"`

	// Missing is true if the store came back without the document. Its rules
	// hold until it is written again.
	Missing bool `json:"missing"`
	// FromSnapshot is true until the store confirms or replaces the text.
	FromSnapshot bool `json:"fromSnapshot"`

	Refused *RefusedVersion `json:"refused,omitempty"` // the last one; nil if there has been none
}

// RefusedVersion is a version of a document that was not applied.
type RefusedVersion struct {
	Version string    `json:"version"`
	Error   string    `json:"error"` // one problem to a line
	At      time.Time `json:"at"`
	Current bool      `json:"current"` // the store still holds this version
}

func (f *feed) status() *SourceStatus {
	health := f.watcher.Health()
	status := &SourceStatus{
		Location:      f.location,
		LastContact:   health.LastContact,
		Stale:         health.Stale,
		LastErrorAt:   health.ErrAt,
		SnapshotError: f.snapshot.problem(),
	}
	if health.Err != nil {
		status.LastError = health.Err.Error()
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	status.Applied, status.Refused, status.Fallback = f.applied, f.refused, f.onFallback
	status.Documents = make([]DocumentStatus, 0, len(f.documents))
	for _, name := range slices.Sorted(maps.Keys(f.documents)) {
		doc := f.documents[name].DocumentStatus
		if doc.Refused != nil {
			doc.Refused = new(*doc.Refused)
		}
		status.Documents = append(status.Documents, doc)
	}
	return status
}
