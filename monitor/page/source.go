package page

import (
	"slices"
	"strings"

	"github.com/hotlimit/hotlimit/internal/statusjson"
	"github.com/hotlimit/hotlimit/registry"
)

// These keep a refresh small after large edits. The log has more.
const (
	eventsShown = 20
	linesShown  = 6
)

// sourceOf lists at most limit documents, those in trouble first.
func sourceOf(s *registry.SourceStatus, limit int) *statusjson.Source {
	if s == nil {
		return nil
	}
	source := &statusjson.Source{
		Location: s.Location, Stale: s.Stale, LastContact: s.LastContact, Fallback: s.Fallback,
		SnapshotError: s.SnapshotError, DocumentCount: len(s.Documents), Documents: []statusjson.Document{},
	}
	if s.Stale {
		source.Error = s.LastError
	}
	for _, troubled := range []bool{true, false} {
		for _, d := range s.Documents {
			refused := d.Refused != nil && d.Refused.Current
			if troubled != (refused || d.Missing) || len(source.Documents) == limit {
				continue
			}
			document := statusjson.Document{
				Name: d.Name, Version: d.Version, AppliedAt: d.AppliedAt, Rules: d.Rules, Missing: d.Missing, FromSnapshot: d.FromSnapshot,
			}
			if refused {
				document.Refused = &statusjson.Refusal{Version: d.Refused.Version, Time: d.Refused.At, Error: d.Refused.Error}
			}
			source.Documents = append(source.Documents, document)
		}
	}
	return source
}

func eventsOf(recent []registry.Event) []statusjson.Event {
	events := make([]statusjson.Event, min(len(recent), eventsShown))
	for i, e := range recent[:len(events)] {
		lines := slices.Collect(strings.FieldsFuncSeq(e.Error, func(r rune) bool { return r == '\n' }))
		for _, change := range e.Changes {
			lines = append(lines, withoutOverrides(change))
		}
		for _, warning := range e.Warnings {
			lines = append(lines, "warning: "+warning)
		}
		shown := min(len(lines), linesShown)
		events[i] = statusjson.Event{
			Time: e.Time, Kind: string(e.Kind), Document: e.Document, Version: e.Version,
			Lines: lines[:shown], More: len(lines) - shown + e.Omitted,
		}
	}
	return events
}
