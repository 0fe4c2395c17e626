package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

const firstLoadTimeout = 10 * time.Second

type feedOptions struct {
	snapshot string
	fallback *rules.Set
	hook     func(Event)
}

// WithSnapshot has [Open] keep the last good documents in the file at path,
// and start from them if the store is down or holds a bad document. Its
// directory is made if need be. Give each source its own path.
func WithSnapshot(path string) Option {
	return func(o *options) { o.feed.snapshot = path }
}

// WithFallback has [Open] start with set if the store is down or holds only
// bad documents, and no snapshot has any. The store's own rules replace set as
// soon as they can be used, even if there are none.
func WithFallback(set *rules.Set) Option {
	return func(o *options) { o.feed.fallback = set }
}

// WithHook calls hook after each [Event], in order, on a goroutine of its own.
// Nothing waits for it: a panic is logged, and a hook that falls 1,024 events
// behind loses the oldest.
func WithHook(hook func(Event)) Option {
	return func(o *options) { o.feed.hook = hook }
}

// Open returns a registry that follows src until it is closed. The deadline of
// ctx, or else 10 s, bounds the first load; ctx has no effect after that.
//
// Open fails if the store cannot be read in that time, or if every document in
// it is invalid. With rules from [WithSnapshot] or [WithFallback] it starts
// with those instead, after one attempt, and catches up later. A store with no
// document yet gives no rules and a warning.
func Open(ctx context.Context, src watcher.Source, opts ...Option) (*Registry, error) {
	if src == nil {
		return nil, errors.New("hotlimit: Open needs a source; for rules given in code, use New and Apply")
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, firstLoadTimeout)
		defer cancel()
	}
	o := collectOptions(opts)
	r := newRegistry(o, src.Location())
	if err := r.follow(ctx, src, o.feed); err != nil {
		return nil, errors.Join(fmt.Errorf("hotlimit: %w", err), r.Close())
	}
	return r, nil
}

// follow starts the feed and sees it through the first load.
func (r *Registry) follow(ctx context.Context, src watcher.Source, o feedOptions) error {
	f := &feed{registry: r, location: src.Location()}
	var err error
	if f.snapshot, err = newSnapshotFile(o.snapshot, f.location, r.logger); err != nil {
		return err
	}
	resume, restored := f.restore()
	if len(f.documents) == 0 && o.fallback != nil {
		r.swap(o.fallback)
		f.onFallback = true
	}
	canStartAlone := restored || f.onFallback

	f.watcher = watcher.Start(src, f.receive, watcher.Config{Logger: r.logger, Resume: resume})
	r.feed = f

	if canStartAlone {
		err = f.watcher.Tried(ctx)
	} else {
		err = f.watcher.Ready(ctx)
	}
	if err != nil && (!canStartAlone || errors.Is(ctx.Err(), context.Canceled)) {
		return err
	}
	return f.checkFirstLoad(ctx, err)
}

// checkFirstLoad says what the registry starts with, or why it cannot start.
// unread is why the store has not been read, if it has not.
func (f *feed) checkFirstLoad(ctx context.Context, unread error) error {
	f.mu.Lock()
	invalid, onFallback := f.documents.unusable(), f.onFallback
	f.mu.Unlock()
	switch logger := f.registry.logger; {
	case onFallback:
		logger.Warn("starting with the fallback rules", "source", f.location, "error", errors.Join(unread, invalid))
	case invalid != nil:
		return fmt.Errorf("no valid rules at %s: %w", f.location, invalid)
	case unread != nil:
		logger.Warn("starting with the rules of the snapshot", "path", f.snapshot.path, "error", unread)
	}
	f.snapshot.flush(ctx)
	return nil
}
