package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/rules"
)

// ErrLimited matches every [*Refusal], with [errors.Is].
var ErrLimited = errors.New("hotlimit: call refused")

// Reason says why a call was refused.
type Reason uint8

// The reasons for a refusal.
const (
	OverLimit     Reason = iota + 1 // the quota is spent, or the rule's count is 0
	CostTooLarge                    // the cost is more than the rule can ever admit at once
	InvalidCost                     // the cost is below 1
	QueueFull                       // the queue is at its most callers or its longest wait
	DeadlineUnmet                   // the call's turn comes after its context's deadline
	Abandoned                       // the context ended while the call waited
	Closed                          // the call would have to wait, and the registry is closed
)

func (r Reason) String() string {
	switch r {
	case OverLimit:
		return "over the limit"
	case CostTooLarge:
		return "the cost can never fit"
	case InvalidCost:
		return "the cost is below 1"
	case QueueFull:
		return "the queue is full"
	case DeadlineUnmet:
		return "the deadline cannot be met"
	case Abandoned:
		return "the context ended in the queue"
	case Closed:
		return "the registry is closed"
	default:
		return "not refused"
	}
}

func reasonFor(due int64, limit *engine.Limit) Reason {
	if due == engine.Never && limit.Size() > 0 {
		return CostTooLarge
	}
	return OverLimit
}

// A Refusal is the error of a call that was not admitted and was charged
// nothing. Calls may share one, so do not change it.
type Refusal struct {
	Rule    *rules.Rule // nil for InvalidCost
	Reason  Reason
	RetryAt time.Time // when the call can pass; zero if time alone will not let it

	due   int64
	cause error
}

// RetryAfter returns the time left until RetryAt, or zero.
func (e *Refusal) RetryAfter() time.Duration {
	if e.RetryAt.IsZero() {
		return 0
	}
	return max(0, time.Until(e.RetryAt))
}

func (e *Refusal) Error() string {
	text := fmt.Sprintf("%v: %v", ErrLimited, e.Reason)
	if e.Rule != nil {
		text += fmt.Sprintf(" (%v)", e.Rule)
	}
	if after := e.RetryAfter(); after > 0 {
		text += fmt.Sprintf("; retry in %v", (after + time.Millisecond - 1).Truncate(time.Millisecond))
	}
	return text
}

// Is matches [ErrLimited].
func (e *Refusal) Is(target error) bool { return target == ErrLimited }

// Unwrap returns the context's error for Abandoned, and [context.DeadlineExceeded] for DeadlineUnmet.
func (e *Refusal) Unwrap() error {
	if e.Reason == DeadlineUnmet {
		return context.DeadlineExceeded
	}
	return e.cause
}

// refusal returns the rule's last error again while it is still true, so a flood allocates nothing.
func (r *Registry) refusal(by *rule, reason Reason, due int64) *Refusal {
	if last := by.lastRefusal.Load(); last != nil && last.due == due && last.Reason == reason {
		return last
	}
	refusal := &Refusal{Rule: by.Rule, Reason: reason, due: due}
	if due < engine.OnRelease {
		refusal.RetryAt = r.epoch.Add(time.Duration(due))
	}
	by.lastRefusal.Store(refusal)
	return refusal
}
