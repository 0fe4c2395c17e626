// Package ginlimit enforces a registry's rules on a gin engine, with the same
// resources, keys and headers as package httplimit.
package ginlimit

import (
	"net/http"
	"net/netip"

	"github.com/gin-gonic/gin"

	"github.com/hotlimit/hotlimit/internal/httpguard"
	"github.com/hotlimit/hotlimit/registry"
)

// Middleware limits requests by their method and path. A refused request gets
// 429 and Retry-After, and is aborted; an admitted one holds its slot until the
// later handlers return or panic.
//
// The "ip" key is not [gin.Context.ClientIP], which by default believes any
// client's X-Forwarded-For. List proxies with [WithTrustedProxies].
func Middleware(reg *registry.Registry, opts ...Option) gin.HandlerFunc {
	var settings config
	for _, set := range opts {
		set(&settings)
	}
	server := httpguard.NewServer(reg, settings, func(c *gin.Context) *http.Request { return c.Request })
	return func(c *gin.Context) {
		permit, ok := server.Admit(c.Writer, c.Request, c)
		if !ok {
			c.Abort()
			return
		}
		defer permit.Release()
		c.Next()
	}
}

// An Option configures [Middleware]. Each is httplimit's option of the same
// name, given the gin context and so whatever earlier handlers stored in it.
type Option func(*config)

type config = httpguard.Config[*gin.Context]

// WithSkip exempts from every rule the requests for which skip reports true.
func WithSkip(skip func(*gin.Context) bool) Option {
	return func(c *config) { c.Skip = skip }
}

// WithResource names each request. An empty name leaves it its path.
func WithResource(name func(*gin.Context) string) Option {
	return func(c *config) { c.Resource = name }
}

// WithOrigin names the calling application, in place of the X-Caller header.
func WithOrigin(origin func(*gin.Context) string) Option {
	return func(c *config) { c.Origin = origin }
}

// WithKey supplies the key that rules call name, or replaces a built-in one.
func WithKey(name string, value func(*gin.Context) string) Option {
	return func(c *config) { c.SetKey(name, value) }
}

// WithTrustedProxies lists the proxies whose X-Forwarded-For counts.
func WithTrustedProxies(networks ...netip.Prefix) Option {
	return func(c *config) { c.Proxies.Trust(networks) }
}

// WithTrustedUnixSocket treats peers on a Unix socket as trusted proxies.
func WithTrustedUnixSocket() Option {
	return func(c *config) { c.Proxies.Unix = true }
}

// WithForwardedHeader names the header that trusted proxies write.
func WithForwardedHeader(name string) Option {
	return func(c *config) { c.Proxies.SetHeader(name) }
}

// WithoutHeaders leaves out the headers that describe the quota, but not Retry-After.
func WithoutHeaders() Option {
	return func(c *config) { c.NoHeaders = true }
}

// WithRefusal has respond answer refused requests. The status is 429 unless
// respond sets another.
func WithRefusal(respond func(*gin.Context, *registry.Refusal)) Option {
	return func(settings *config) {
		settings.Refuse = func(_ http.ResponseWriter, c *gin.Context, refusal *registry.Refusal) {
			c.Abort() // in case respond calls Next
			c.Status(http.StatusTooManyRequests)
			respond(c, refusal)
		}
	}
}
