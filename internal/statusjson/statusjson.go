// Package statusjson is the JSON that the status page serves and the status
// command reads. docs/monitoring.md describes each field.
package statusjson

import (
	"time"

	"github.com/hotlimit/hotlimit/engine"
)

// Format is raised when a field goes or changes its meaning.
const Format = 1

// A Report is one instance's state.
type Report struct {
	Format      int                 `json:"format"`
	Time        time.Time           `json:"time"`
	Fingerprint string              `json:"fingerprint"`
	Source      *Source             `json:"source,omitempty"`
	Store       *engine.StoreStatus `json:"store,omitempty"`
	Recent      []Event             `json:"recent"`

	RuleCount int    `json:"ruleCount"`
	Matched   int    `json:"matched"`
	Rules     []Rule `json:"rules"`
}

// A Source is where the rules come from.
type Source struct {
	Location      string     `json:"location"`
	Stale         bool       `json:"stale"`
	Error         string     `json:"error,omitempty"`
	LastContact   time.Time  `json:"lastContact,omitzero"`
	Fallback      bool       `json:"fallback,omitempty"`
	SnapshotError string     `json:"snapshotError,omitempty"`
	DocumentCount int        `json:"documentCount"`
	Documents     []Document `json:"documents"`
}

// A Document is one document of a source.
type Document struct {
	Name         string    `json:"name"`
	Version      string    `json:"version,omitempty"` // empty if none is in force
	AppliedAt    time.Time `json:"appliedAt,omitzero"`
	Rules        int       `json:"rules"`
	Missing      bool      `json:"missing,omitempty"`
	FromSnapshot bool      `json:"fromSnapshot,omitempty"`
	Refused      *Refusal  `json:"refused,omitempty"` // only while the store holds the refused version
}

// A Refusal is a version of a document that was not applied.
type Refusal struct {
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Error   string    `json:"error"`
}

// An Event is one recent change.
type Event struct {
	Time     time.Time `json:"time"`
	Kind     string    `json:"kind"`
	Document string    `json:"document,omitempty"`
	Version  string    `json:"version,omitempty"`
	Lines    []string  `json:"lines,omitempty"`
	More     int       `json:"more,omitempty"` // lines left out
}

// A Rule is one rule in force and its counters.
type Rule struct {
	Resource string `json:"resource"`
	ID       string `json:"id"`
	Rule     string `json:"rule"`
	Words    string `json:"words"`

	Grade       string  `json:"grade"`
	Limit       float64 `json:"limit"`
	LimitScope  string  `json:"limitScope,omitempty"`
	IntervalSec float64 `json:"intervalSec,omitempty"`
	Shadow      bool    `json:"shadow,omitempty"`
	LocalOnly   bool    `json:"localOnly,omitempty"`

	Admitted      uint64 `json:"admitted"`
	Refused       uint64 `json:"refused"`
	ShadowRefused uint64 `json:"shadowRefused"`
	InFlight      int64  `json:"inFlight"`
	Waiters       int    `json:"waiters"`
	Keys          int64  `json:"keys"`
	Overflowed    uint64 `json:"overflowed"`
}
