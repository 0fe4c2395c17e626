package registry

import (
	"log/slog"

	"github.com/hotlimit/hotlimit/engine"
)

// An Option configures [New] or [Open].
type Option func(*options)

type options struct {
	logger *slog.Logger
	store  engine.Store
	feed   feedOptions
}

func collectOptions(opts []Option) options {
	var o options
	for _, set := range opts {
		set(&o)
	}
	if o.logger == nil {
		o.logger = slog.Default()
	}
	return o
}

// WithLogger sends the registry's logs to logger in place of [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	return func(o *options) { o.logger = logger }
}

// WithStore keeps the usage of cluster rules in store, which the registry
// closes. Without one, each instance enforces a cluster rule on its own.
func WithStore(store engine.Store) Option {
	return func(o *options) { o.store = store }
}
