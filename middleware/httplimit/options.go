package httplimit

import (
	"net/http"
	"net/netip"

	"github.com/hotlimit/hotlimit/internal/httpguard"
	"github.com/hotlimit/hotlimit/registry"
)

// An Option configures [Middleware] or [Transport].
type Option func(*config)

type config = httpguard.Config[*http.Request]

func configure(opts []Option) (c config) {
	for _, set := range opts {
		set(&c)
	}
	return c
}

// WithSkip exempts from every rule the requests for which skip reports true.
func WithSkip(skip func(*http.Request) bool) Option {
	return func(c *config) { c.Skip = skip }
}

// WithResource names each request. An empty name leaves it its usual one.
func WithResource(name func(*http.Request) string) Option {
	return func(c *config) { c.Resource = name }
}

// WithOrigin names the calling application, in place of the X-Caller header.
func WithOrigin(origin func(*http.Request) string) Option {
	return func(c *config) { c.Origin = origin }
}

// WithKey supplies the key that rules call name, or replaces a built-in one.
// value runs only when such a rule applies, and returns "" for a missing key.
func WithKey(name string, value func(*http.Request) string) Option {
	return func(c *config) { c.SetKey(name, value) }
}

// WithTrustedProxies lists the service's own proxies. For a request from one,
// "ip" is the rightmost address in X-Forwarded-For that is not listed.
func WithTrustedProxies(networks ...netip.Prefix) Option {
	return func(c *config) { c.Proxies.Trust(networks) }
}

// WithTrustedUnixSocket treats peers on a Unix socket as trusted proxies.
// Otherwise they all have the address "unix".
func WithTrustedUnixSocket() Option {
	return func(c *config) { c.Proxies.Unix = true }
}

// WithForwardedHeader names the header that trusted proxies write, such as
// X-Real-IP or Forwarded, in place of X-Forwarded-For.
func WithForwardedHeader(name string) Option {
	return func(c *config) { c.Proxies.SetHeader(name) }
}

// WithoutHeaders leaves out the headers that describe the quota. A refusal keeps
// its Retry-After.
func WithoutHeaders() Option {
	return func(c *config) { c.NoHeaders = true }
}

// WithRefusal has respond answer refused requests. The headers are already set,
// and the status is 429 unless respond writes another.
func WithRefusal(respond func(http.ResponseWriter, *http.Request, *registry.Refusal)) Option {
	return func(c *config) {
		c.Refuse = func(w http.ResponseWriter, r *http.Request, refusal *registry.Refusal) {
			response := &refusalWriter{ResponseWriter: w}
			respond(response, r, refusal)
			response.start()
		}
	}
}
