// Package guard holds what every middleware does, whatever the protocol: it
// applies the service's settings to a request, finds the client's address, and
// asks the registry.
package guard

import (
	"cmp"
	"context"
	"net/textproto"
	"strings"
	"sync"

	"github.com/hotlimit/hotlimit/internal/resource"
	"github.com/hotlimit/hotlimit/registry"
)

// originKey names the calling application, unless [Config.Origin] is set.
const originKey = HeaderPrefix + "X-Caller"

// HeaderPrefix starts the name of a key that is a header's value.
const HeaderPrefix = "header:"

// Config is a service's settings for requests of type R. Any field may be zero.
type Config[R any] struct {
	Skip     func(R) bool
	Resource func(R) string
	Origin   func(R) string
	Proxies  Proxies

	keys map[string]func(R) string
}

// SetKey makes value the source of the key that rules call name.
func (c *Config[R]) SetKey(name string, value func(R) string) {
	if header, ok := strings.CutPrefix(name, HeaderPrefix); ok {
		name = HeaderPrefix + textproto.CanonicalMIMEHeaderKey(header) // as rules hold it
	}
	if c.keys == nil {
		c.keys = map[string]func(R) string{}
	}
	c.keys[name] = value
}

// A Guard judges requests of type R. It is safe for concurrent use.
type Guard[R any] struct {
	registry   *registry.Registry
	config     Config[R]
	builtinKey func(req R, name string) string
	keys       sync.Pool
}

// New returns a guard that reads with builtinKey the keys that config does not supply.
func New[R any](reg *registry.Registry, config Config[R], builtinKey func(req R, name string) string) *Guard[R] {
	return &Guard[R]{registry: reg, config: config, builtinKey: builtinKey}
}

// Decide judges req. The protocol describes it in call, which Decide changes
// where the service's settings say otherwise.
func (g *Guard[R]) Decide(ctx context.Context, req R, call *registry.Call) (decision registry.Decision) {
	keys, ok := g.keys.Get().(*Keys[R])
	if !ok {
		keys = new(Keys[R])
	}
	g.DecideWith(ctx, req, call, keys, &decision)
	g.keys.Put(keys)
	return decision
}

// DecideWith is Decide for a protocol that keeps keys in a pool of its own. It fills in a zero decision.
func (g *Guard[R]) DecideWith(ctx context.Context, req R, call *registry.Call, keys *Keys[R], decision *registry.Decision) {
	c := &g.config
	if c.Skip != nil && c.Skip(req) {
		return
	}
	if c.Resource != nil {
		if method, name := resource.Split(c.Resource(req)); name != "" {
			call.Method, call.Resource, call.RawPath = cmp.Or(method, call.Method), name, ""
		}
	}
	keys.guard, keys.req, call.Keys = g, req, keys
	*decision = g.registry.Decide(ctx, *call)
	var none R
	keys.req = none
}

// Keys gives the registry the keys of one request at a time. It is reused, so
// that passing it as an interface allocates nothing.
type Keys[R any] struct {
	guard *Guard[R]
	req   R
}

// Key implements [registry.KeySource].
func (k *Keys[R]) Key(name string) string {
	if value := k.guard.config.keys[name]; value != nil {
		return value(k.req)
	}
	return k.guard.builtinKey(k.req, name)
}

// Origin implements [registry.OriginSource].
func (k *Keys[R]) Origin() string {
	if origin := k.guard.config.Origin; origin != nil {
		return origin(k.req)
	}
	return k.guard.builtinKey(k.req, originKey)
}

// First returns the value that counts when a header is repeated. It is the one
// that handlers read, so adding another earns a client no fresh quota.
func First(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// IsProbe reports whether path is one of the usual health checks.
func IsProbe(path string) bool {
	switch path {
	case "/healthz", "/livez", "/readyz", "/health",
		"/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch", "/grpc.health.v1.Health/List":
		return true
	}
	return false
}
