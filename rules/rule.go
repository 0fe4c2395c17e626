package rules

import (
	"cmp"
	"iter"
	"maps"
	"time"
)

// Grade says what a rule counts.
type Grade uint8

// The values of the "grade" field.
const (
	Concurrency Grade = 0 // calls in flight
	Rate        Grade = 1 // calls per interval
)

// Strategy says whose traffic a rule looks at.
type Strategy uint8

// The values of the "strategy" field.
const (
	Direct   Strategy = 0 // the resource's own traffic
	Related  Strategy = 1 // the traffic of RefResource
	Entrance Strategy = 2 // only calls whose entrance is RefResource
)

// Algorithm says how a rate rule spreads its count over time.
type Algorithm string

// The values of the "algorithm" field.
const (
	SlidingWindow Algorithm = "sliding-window"
	FixedWindow   Algorithm = "fixed-window"
	TokenBucket   Algorithm = "token-bucket"
	LeakyBucket   Algorithm = "leaky-bucket"
)

// The values of the "limitApp" field that are not a caller's name.
const (
	AllCallers   = "default" // one total for all callers
	OtherCallers = "other"   // one quota for each caller that no rule on the resource names
)

// A Rule is one limit, with defaults filled in and inert fields zeroed, so two
// rules that mean the same hold the same values.
type Rule struct {
	ID       string // a label for logs, headers and metrics; may be empty
	Resource string // as written, without the spaces around it
	Regex    bool
	Count    float64
	LimitApp string // AllCallers, OtherCallers or a caller's name
	Grade    Grade

	// A paced rule is never Related: it is read as Direct.
	Strategy    Strategy
	RefResource string

	// These are zero on a Concurrency rule.
	Algorithm   Algorithm
	Interval    time.Duration
	WarmUp      time.Duration // zero: no warm-up
	MaxQueueing time.Duration // LeakyBucket only; zero: no queue
	Capacity    int64         // TokenBucket: its size. LeakyBucket: the most callers waiting, or zero if not given.

	Key            string // a header's name is in canonical form: "header:X-Tenant"
	Overrides      Overrides
	SkipMissingKey bool
	MaxKeys        int // zero unless the rule has a Key, is a Regex or is for OtherCallers

	Shadow  bool
	Cluster Cluster
}

// Label returns the rule's id, or else its resource. It is the user's text, unescaped.
func (r Rule) Label() string { return cmp.Or(r.ID, r.Resource) }

// Cluster holds the fields of a rule that all instances share. It is zero on a local rule.
type Cluster struct {
	Enabled          bool
	PerInstance      bool // the total is Count times the live instances
	FailOpen         bool // admit every call while the store is away
	HasFallbackCount bool
	FallbackCount    float64
}

// Overrides maps key values to their own counts. It is immutable.
type Overrides struct {
	counts map[string]float64
	digest [2]uint64 // equal for equal counts
}

// Len returns the number of key values that have their own count.
func (o Overrides) Len() int { return len(o.counts) }

// All yields each key value and its count, in no fixed order.
func (o Overrides) All() iter.Seq2[string, float64] { return maps.All(o.counts) }
