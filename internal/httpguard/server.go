// Package httpguard is the part of limiting that HTTP servers share, whatever
// their framework: what a request is called, its keys, and the response's headers.
package httpguard

import (
	"cmp"
	"errors"
	"net/http"
	"sync"

	"github.com/hotlimit/hotlimit/internal/guard"
	"github.com/hotlimit/hotlimit/registry"
)

// Config is a service's settings. R is what its framework calls a request.
type Config[R any] struct {
	guard.Config[R]
	NoHeaders bool
	Refuse    func(http.ResponseWriter, R, *registry.Refusal) // may be nil
}

// A Server judges the requests that a server receives. It is safe for concurrent use.
type Server[R any] struct {
	guard     *guard.Guard[R]
	noHeaders bool
	refuse    func(http.ResponseWriter, R, *registry.Refusal)
	desks     sync.Pool
}

// A desk is the memory that one request at a time is judged and answered with.
type desk[R any] struct {
	keys  guard.Keys[R]
	sheet sheet
}

// NewServer returns a Server that finds the HTTP request in an R with unwrap.
func NewServer[R any](reg *registry.Registry, config Config[R], unwrap func(R) *http.Request) *Server[R] {
	key := func(req R, name string) string {
		if name == "ip" {
			return clientAddress(unwrap(req), &config.Proxies)
		}
		return Key(unwrap(req), name)
	}
	return &Server[R]{
		guard:     guard.New(reg, config.Config, key),
		noHeaders: config.NoHeaders,
		refuse:    config.Refuse,
		desks:     sync.Pool{New: func() any { return new(desk[R]) }},
	}
}

// Admit judges r, which its framework calls req, and sets the response's headers.
// If it reports false it has answered the request. Otherwise the caller releases
// the permit when the handler ends.
func (s *Server[R]) Admit(w http.ResponseWriter, r *http.Request, req R) (registry.Permit, bool) {
	var decision registry.Decision
	desk := s.desks.Get().(*desk[R])
	s.guard.DecideWith(r.Context(), req, &registry.Call{
		Resource: cmp.Or(r.URL.Path, "/"),
		Method:   r.Method,
		RawPath:  r.URL.RawPath,
		Probe:    guard.IsProbe(r.URL.Path), // as sent: a path that only cleans to one may be routed elsewhere
	}, &desk.keys, &decision)
	// A call that gave up in a queue has a rule, but no reading of its quota.
	if decision.Rule != nil && !s.noHeaders && decision.Reason != registry.Abandoned {
		desk.sheet.setQuota(w.Header(), &decision)
	}
	s.desks.Put(desk)
	if decision.Admitted() {
		return decision.Permit, true
	}
	setRetryAfter(w.Header(), &decision)
	if s.refuse == nil {
		http.Error(w, http.StatusText(http.StatusTooManyRequests), http.StatusTooManyRequests)
	} else {
		refusal, _ := errors.AsType[*registry.Refusal](decision.Err())
		s.refuse(w, req, refusal)
	}
	return registry.Permit{}, false
}
