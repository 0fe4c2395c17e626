package grpclimit

import (
	"context"
	"net/netip"

	"github.com/hotlimit/hotlimit/internal/guard"
)

// An Option configures an interceptor. Give both interceptors the same ones.
type Option func(*config)

type config = guard.Config[rpc]

func ofRPC[T any](read func(context.Context, string) T) func(rpc) T {
	return func(call rpc) T { return read(call.ctx, call.fullMethod) }
}

// WithSkip exempts from every rule the calls for which skip reports true.
func WithSkip(skip func(ctx context.Context, fullMethod string) bool) Option {
	return func(c *config) { c.Skip = ofRPC(skip) }
}

// WithResource names each call. An empty name leaves it its full method.
func WithResource(name func(ctx context.Context, fullMethod string) string) Option {
	return func(c *config) { c.Resource = ofRPC(name) }
}

// WithOrigin names the calling application, in place of the x-caller metadata.
func WithOrigin(origin func(ctx context.Context, fullMethod string) string) Option {
	return func(c *config) { c.Origin = ofRPC(origin) }
}

// WithKey supplies the key that rules call name, or replaces a built-in one.
// value runs only when such a rule applies, and returns "" for a missing key.
func WithKey(name string, value func(ctx context.Context, fullMethod string) string) Option {
	return func(c *config) { c.SetKey(name, ofRPC(value)) }
}

// WithTrustedProxies lists the service's own proxies. For a call from one, "ip"
// is the rightmost address in the x-forwarded-for metadata that is not listed.
func WithTrustedProxies(networks ...netip.Prefix) Option {
	return func(c *config) { c.Proxies.Trust(networks) }
}

// WithTrustedUnixSocket treats peers on a Unix socket as trusted proxies.
// Otherwise they all have the address "unix".
func WithTrustedUnixSocket() Option {
	return func(c *config) { c.Proxies.Unix = true }
}

// WithForwardedHeader names the metadata that trusted proxies write, in place of
// x-forwarded-for.
func WithForwardedHeader(name string) Option {
	return func(c *config) { c.Proxies.SetHeader(name) }
}
