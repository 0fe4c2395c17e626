package engine

import (
	"context"
	"log/slog"
	"time"
)

// A Store keeps the usage of limits that many instances share. Package
// redisstore has one. A registry calls these methods; a service does not.
type Store interface {
	// Start is called once, before any other method. Scope names the rules'
	// origin, and keeps unrelated services apart. Start does not block.
	Start(scope string, logger *slog.Logger)
	// SetRules announces all shared rules, before each edit takes effect.
	// A rule that the edit left alone is the same pointer as
	// before. Calls under the previous rules may still arrive. It does not block.
	SetRules(rules []*SharedRule)
	// Refuses reports whether Take is sure to refuse the call, and if so fills in
	// the answers. It neither blocks nor takes long.
	Refuses(claims []Claim) bool
	// Take charges every claim or none, and fills in their answers. It reports
	// whether the call is admitted. It never fails: while the store is away, it
	// judges by this instance's share. If ctx ends first it marks no claim
	// Refused, and admits the call only if all are shadows; a charge that was
	// on its way is refunded.
	Take(ctx context.Context, claims []Claim) bool
	// Status returns the store's present state, without using the network.
	Status() StoreStatus
	// Close stops everything that Start began. Later calls are judged locally.
	Close() error
}

// A SharedRule is a rate rule whose usage a Store keeps. It is immutable.
type SharedRule struct {
	// Lineage is the rule's identity without its interval: the same text on every
	// instance and across edits. Tie numbers rules of one lineage and interval.
	Lineage string
	Tie     int

	Spec           Spec
	Overrides      map[string]float64
	Keyed          bool // claims may have a Name, an Origin or a Key
	ByNameOrOrigin bool // claims may have a Name or an Origin
	MaxKeys        int
	Shadow         bool // a claim that does not fit is marked, is not charged, and refuses nothing

	PerInstance      bool // counts are multiplied by the live instances
	FailOpen         bool // admit every call while the store is away
	HasFallbackCount bool
	FallbackCount    float64
}

// A Claim is what one call asks of one shared rule, and the answer.
type Claim struct {
	Rule *SharedRule
	// Name, Origin and Key select a quota of the rule. Each is empty where the rule
	// does not tell calls apart by it. They are the caller's text, of any length,
	// and must not be kept after Take. ID is a hash of them, seeded per process.
	Name, Origin, Key string
	ID                uint64
	Cost              int64
	// Waited is how long the call has queued for this rule. A pace counts the call
	// from when it was due, as [Cell.ChargeWaiter] does.
	Waited time.Duration

	// The answer, which Refuses and Take overwrite. Size is zero if the call was settled without this claim.
	Refused    bool
	Impossible bool          // the cost can never fit
	RetryAfter time.Duration // if Refused
	Size       int64         // the limit that was applied
	Remaining  int64
	Grows      time.Duration // until Remaining rises
}

// Owns reports whether c, which a [Table] returned for id, is that key's own
// cell rather than an overflow cell.
func (c *Cell) Owns(id uint64) bool { return c.id == id }

// StoreStatus is the state of a Store.
type StoreStatus struct {
	Location  string    `json:"location"`            // without credentials
	Prefix    string    `json:"prefix"`              // starts every key; instances share quotas only if theirs are equal
	Fallback  bool      `json:"fallback"`            // calls are being judged locally
	Reached   bool      `json:"reached"`             // the store has answered at least once
	Since     time.Time `json:"since,omitzero"`      // when Fallback last changed
	Instances int       `json:"instances"`           // as last seen; zero if never Reached
	LastError string    `json:"lastError,omitempty"` // why Fallback is set
	// FallbackCalls counts the calls that were judged locally.
	FallbackCalls uint64 `json:"fallbackCalls"`
}
