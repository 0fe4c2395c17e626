package redisstore

import (
	"cmp"
	"slices"

	"github.com/hotlimit/hotlimit/engine"
)

// maxDebts caps the quotas whose local usage a lane reports to Redis after an outage.
const maxDebts = 10_000

// A debt is one rule's usage of a quota that Redis has not seen.
type debt struct {
	term    term  // of the last call; its cost is the usage, which may be none
	last    int64 // when that was admitted
	matters int64 // until when, unless the rule is edited
}

func indexOfDebt(debts []debt, t *term) int {
	return slices.IndexFunc(debts, func(d debt) bool { return d.term.rule.usage == t.rule.usage })
}

// owe records that t was admitted locally, with the answer in claim.
func (l *lane) owe(t *term, claim *engine.Claim, now int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	debts := l.debts[t.key]
	if debts == nil && (l.debts == nil || len(l.debts) >= maxDebts) {
		return
	}
	i := indexOfDebt(debts, t)
	if i < 0 {
		i, debts = len(debts), append(debts, debt{})
		l.debts[t.key] = debts
	}
	d := &debts[i]
	// What has left the share's window is owed no longer.
	cost := min(d.term.cost+t.cost, claim.Size-claim.Remaining)
	d.term, d.last, d.matters = *t, now, now+int64(t.share.Span())
	d.term.cost = max(1, cost)
	if t.limit.spec.Algorithm == engine.FixedWindow {
		d.matters = now + int64(claim.Grows)
	}
}

// mention adds t's rule, owing nothing, to the debts of the rules that share its
// key. The script takes a rule that a call leaves out for another version, and charges it.
func (l *lane) mention(t *term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if debts := l.debts[t.key]; debts != nil && indexOfDebt(debts, t) < 0 {
		none := debt{term: *t}
		none.term.cost = 0
		l.debts[t.key] = append(debts, none)
	}
}

// stands reports whether the usage still counts, after the edits since the last call.
func (d *debt) stands(now int64) bool {
	matters := d.matters
	for r := d.term.rule; ; {
		next := r.successor.Load()
		if next == nil || next.born >= matters {
			return matters > now
		}
		if next.Spec.Span() != r.Spec.Span() {
			matters = d.last + int64(next.Spec.Span())
		}
		r = next
	}
}

// report returns the call that tells Redis the debts of one key, or nil if none
// stands. Each goes to the version that admitted it, so that Redis converts the
// usage as it would have at the edit.
func report(debts []debt, now int64) *call {
	c, owes := &call{began: now}, false
	for _, d := range debts {
		if d.stands(now) {
			d.term.action, owes = charges|forced, true
		} else {
			d.term.action, d.term.cost = 0, 1
		}
		c.terms = append(c.terms, d.term)
	}
	if !owes {
		return nil
	}
	// The script charges the key's other versions with the first cost.
	slices.SortFunc(c.terms, func(a, b term) int { return cmp.Compare(b.cost, a.cost) })
	return c
}
