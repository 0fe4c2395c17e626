package registry

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/hotlimit/hotlimit/rules"
)

const (
	maxLines       = 20 // changes described in an event, and lines logged at one level for one update
	maxRecent      = 50
	maxHookBacklog = 1024
	hookGrace      = 100 * time.Millisecond // how long Close lets a hook catch up
)

// EventKind says what happened to a document.
type EventKind string

// The kinds of [Event].
const (
	EventApplied EventKind = "applied" // a version is in force
	EventRefused EventKind = "refused" // a version is invalid; the last good one holds
	EventDeleted EventKind = "deleted" // the document's rules are lifted
	EventMissing EventKind = "missing" // the store came back without it; its rules hold
)

// An Event is one change to a document, or one [Registry.Apply] that changed a rule.
type Event struct {
	Time     time.Time `json:"time"`
	Kind     EventKind `json:"kind"`
	Document string    `json:"document,omitempty"` // empty for Apply
	Version  string    `json:"version,omitempty"`  // the one applied or refused, or else the last in force

	// Changes holds the first 20 changed rules in plain words, such as
	// "/api/order: 100 → 5 per second". Omitted counts the rest.
	Changes  []string `json:"changes,omitempty"`
	Omitted  int      `json:"omitted,omitempty"`
	Warnings []string `json:"warnings,omitempty"` // what was accepted but may be a mistake
	Error    string   `json:"error,omitempty"`    // why it was refused, one problem to a line
}

func (e *Event) describe(changes []rules.Change) {
	for _, change := range changes[:min(len(changes), maxLines)] {
		e.Changes = append(e.Changes, change.String())
	}
	e.Omitted = len(changes) - len(e.Changes)
}

func (e Event) clone() Event {
	e.Changes, e.Warnings = slices.Clone(e.Changes), slices.Clone(e.Warnings)
	return e
}

// A journal tells the log, the status and the hook of each event.
type journal struct {
	logger *slog.Logger
	hook   *backlog[Event] // nil if there is no hook

	mu       sync.Mutex
	history  []Event // oldest first
	dropping bool    // the hook is losing events, and the log has said so
}

func newJournal(opts options) *journal {
	j := &journal{logger: opts.logger}
	if hook := opts.feed.hook; hook != nil {
		j.hook = &backlog[Event]{capacity: maxHookBacklog, handle: func(event Event) {
			defer func() {
				if cause := recover(); cause != nil {
					j.logger.Error("the change hook panicked", "panic", cause, "stack", string(debug.Stack()))
				}
			}()
			hook(event)
		}}
	}
	return j
}

// applied records a call of Apply.
func (j *journal) applied(changes []rules.Change) {
	if len(changes) > 0 {
		event := Event{Kind: EventApplied}
		event.describe(changes)
		j.record(event)
	}
}

// record reports the events of one update.
func (j *journal) record(events ...Event) {
	now, dropped := time.Now(), false
	j.mu.Lock()
	for _, event := range events {
		event.Time = now
		j.history = append(j.history, event)
		if j.hook != nil && j.hook.add(event.clone()) {
			dropped = true
		}
	}
	j.history = slices.Delete(j.history, 0, max(0, len(j.history)-maxRecent))
	beganDropping := dropped && !j.dropping
	j.dropping = dropped
	j.mu.Unlock()

	log := rationedLog{logger: j.logger}
	for _, event := range events {
		log.event(event)
	}
	if log.omitted > 0 {
		j.logger.Info(fmt.Sprintf("and %d more changes and notices", log.omitted))
	}
	if beganDropping {
		j.logger.Warn("the change hook is too slow, and is losing its oldest events")
	}
}

// recent returns the latest events, newest first.
func (j *journal) recent() []Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	events := make([]Event, 0, len(j.history))
	for _, event := range slices.Backward(j.history) {
		events = append(events, event.clone())
	}
	return events
}

// close starts no further call of the hook. It cannot end one that hangs.
func (j *journal) close() {
	if j.hook != nil {
		ctx, cancel := context.WithTimeout(context.Background(), hookGrace)
		defer cancel()
		j.hook.wait(ctx)
		j.hook.close()
	}
}

// A rationedLog keeps a large update from flooding the log. Each level has its
// own ration, so routine changes never crowd out a refusal.
type rationedLog struct {
	logger                  *slog.Logger
	infos, warnings, errors int
	omitted                 int
}

func (l *rationedLog) event(event Event) {
	var about []slog.Attr
	if event.Document != "" {
		about = []slog.Attr{slog.String("document", event.Document), slog.String("version", event.Version)}
	}
	line := func(used *int, level slog.Level, message string, more ...slog.Attr) {
		if *used++; *used > maxLines {
			l.omitted++
			return
		}
		l.logger.LogAttrs(context.Background(), level, message, slices.Concat(about, more)...)
	}
	switch event.Kind {
	case EventRefused:
		line(&l.errors, slog.LevelError, "rule document refused; the rules in force stay", slog.String("error", event.Error))
	case EventDeleted:
		line(&l.warnings, slog.LevelWarn, "rule document deleted; its rules are lifted")
	case EventMissing:
		line(&l.warnings, slog.LevelWarn, "the store came back without a rule document; its rules hold until it is written again")
	case EventApplied:
		if len(event.Changes) == 0 {
			line(&l.infos, slog.LevelInfo, "rule document applied; no rule changed")
		}
	}
	for _, change := range event.Changes {
		line(&l.infos, slog.LevelInfo, change)
	}
	for _, warning := range event.Warnings {
		line(&l.warnings, slog.LevelWarn, warning)
	}
	l.omitted += event.Omitted
}
