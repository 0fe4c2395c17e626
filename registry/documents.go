package registry

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

// maxSplits bounds the search for the documents that fit within the limits on
// all rules together, because each try merges every rule.
const maxSplits = 16

// A document is the last good version of one text in the store.
type document struct {
	DocumentStatus
	data []byte
	set  *rules.Set // nil if no version has been good
	bad  *badText   // what the store holds now, if that was refused
}

// A badText is a refused text. It is remembered so that it is reported once.
type badText struct {
	data []byte
	err  error
	set  *rules.Set // not nil if it is valid alone, and only too much beside the others
}

// documents are keyed by name. A map is not changed once it is in force.
type documents map[string]document

// An offer is a valid text that is not in force yet.
type offer struct {
	watcher.Document
	set *rules.Set
}

// revised returns the documents after the store has shown held, and all their
// rules. The set is nil if the rules stay as they are.
func (docs documents) revised(held []watcher.Document, now time.Time) (documents, *rules.Set) {
	next := make(documents, len(held))
	var offers, retries []offer // retries were refused for want of room, and must not crowd out an edit
	for _, text := range held {
		doc := docs[text.Name]
		doc.Name, doc.Missing = text.Name, text.Missing
		switch {
		case text.Missing && doc.set == nil:
			continue
		case text.Missing:
			doc.forgetBadText()
		case doc.set != nil && bytes.Equal(text.Data, doc.data):
			doc.forgetBadText()
			doc.Version, doc.FromSnapshot = text.Version, false
		default:
			switch set, err := doc.parse(text.Data); {
			case err != nil:
				doc.refuse(text, &badText{data: text.Data, err: err}, now)
			case doc.bad != nil && doc.bad.set == set:
				retries = append(retries, offer{text, set})
			default:
				offers = append(offers, offer{text, set})
			}
		}
		next[text.Name] = doc
	}

	splits := maxSplits
	set := next.accept(offers, &splits, now)
	set = cmp.Or(next.accept(retries, &splits, now), set)
	if set == nil && docs.lostRulesIn(next) {
		set, _ = next.merged(nil) // fewer rules than before cannot pass a limit
	}
	return next, set
}

// parse reads data, unless it is the text that was last refused.
func (d *document) parse(data []byte) (*rules.Set, error) {
	switch {
	case d.bad == nil || !bytes.Equal(data, d.bad.data):
		return rules.Parse(data)
	case d.bad.set != nil:
		return d.bad.set, nil
	}
	return nil, d.bad.err
}

func (d *document) refuse(text watcher.Document, bad *badText, now time.Time) {
	refused := RefusedVersion{Version: text.Version, Error: bad.err.Error(), At: now, Current: true}
	if d.bad != nil && bytes.Equal(bad.data, d.bad.data) {
		bad, refused.At = d.bad, d.Refused.At
	}
	d.bad, d.Refused = bad, &refused
}

func (d *document) forgetBadText() {
	if d.bad != nil {
		past := *d.Refused
		past.Current = false
		d.bad, d.Refused = nil, &past
	}
}

func (d *document) take(o offer, now time.Time) {
	d.forgetBadText()
	d.data, d.set = o.Data, o.set
	d.Version, d.Digest, d.Rules = o.Version, watcher.Digest(o.Data), o.set.Len()
	d.AppliedAt, d.FromSnapshot = now, false
}

// accept takes the offers that fit within the limits on all rules together,
// and refuses the rest. It returns the rules that result, or nil if it took
// none. While splits lasts, it halves a group that does not fit.
func (docs documents) accept(offers []offer, splits *int, now time.Time) *rules.Set {
	if len(offers) == 0 {
		return nil
	}
	set, err := docs.merged(offers)
	if err != nil && len(offers) > 1 && *splits > 0 {
		*splits--
		first := docs.accept(offers[:len(offers)/2], splits, now)
		return cmp.Or(docs.accept(offers[len(offers)/2:], splits, now), first)
	}
	for _, o := range offers {
		doc := docs[o.Name]
		if err == nil {
			doc.take(o, now)
		} else {
			doc.refuse(o.Document, &badText{o.Data, fmt.Errorf("together with the other documents: %w", err), o.set}, now)
		}
		docs[o.Name] = doc
	}
	return set
}

// merged returns all the rules in order of name, with offers in place of their
// documents. Offers are sorted by name.
func (docs documents) merged(offers []offer) (*rules.Set, error) {
	sets := make([]*rules.Set, 0, len(docs))
	for _, name := range slices.Sorted(maps.Keys(docs)) {
		set := docs[name].set
		if len(offers) > 0 && offers[0].Name == name {
			set, offers = offers[0].set, offers[1:]
		}
		sets = append(sets, set)
	}
	return rules.Merge(sets...)
}

func (docs documents) lostRulesIn(next documents) bool {
	for name, doc := range docs {
		if _, kept := next[name]; !kept && doc.set != nil {
			return true
		}
	}
	return false
}

func (docs documents) inForce() bool {
	for _, doc := range docs {
		if doc.set != nil {
			return true
		}
	}
	return false
}

// unusable returns the causes if there are documents and none has a good version.
func (docs documents) unusable() error {
	if docs.inForce() {
		return nil
	}
	var causes []error
	for _, name := range slices.Sorted(maps.Keys(docs))[:min(len(docs), maxLines)] {
		causes = append(causes, fmt.Errorf("document %s: %w", printable.Text(name), docs[name].bad.err))
	}
	return errors.Join(causes...)
}

// An update is one thing that happened to a document.
type update struct {
	kind          EventKind
	before, after document
}

func updatesBetween(previous, next documents) []update {
	var updates []update
	for _, name := range slices.Sorted(maps.Keys(next)) {
		before, after := previous[name], next[name]
		switch {
		case after.Missing && !before.Missing:
			updates = append(updates, update{EventMissing, before, after})
		case after.bad != nil && after.bad != before.bad:
			updates = append(updates, update{EventRefused, before, after})
		// Writing the text in force again is news only if it ends a fault.
		case after.set != before.set, after.bad == nil && !after.Missing && (before.bad != nil || before.Missing):
			updates = append(updates, update{EventApplied, before, after})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(previous)) {
		if _, kept := next[name]; !kept && previous[name].set != nil {
			updates = append(updates, update{kind: EventDeleted, before: previous[name]})
		}
	}
	return updates
}

func (u update) event() Event {
	event := Event{Kind: u.kind, Document: u.after.Name, Version: u.after.Version}
	switch u.kind {
	case EventRefused:
		event.Version, event.Error = u.after.Refused.Version, u.after.Refused.Error
	case EventDeleted:
		event.Document, event.Version = u.before.Name, u.before.Version
		event.describe(rules.Diff(u.before.set, nil))
	case EventApplied:
		event.describe(rules.Diff(u.before.set, u.after.set))
		for _, warning := range u.after.set.Warnings() {
			event.Warnings = append(event.Warnings, warning.String())
		}
	}
	return event
}
