package httplimit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/hotlimit/hotlimit/internal/guard"
	"github.com/hotlimit/hotlimit/internal/httpguard"
	"github.com/hotlimit/hotlimit/registry"
)

// Transport limits the requests sent through next, or through
// [http.DefaultTransport] if next is nil. A request's resource is its URL's host,
// in lower case, with the port unless that is the scheme's own: "api.example.com",
// "10.0.0.7:8080". Rules for the service's own paths therefore never meet it.
//
// A refused request is not sent, and its error is a [*registry.Refusal]. An
// admitted one holds its slot until the response's body is closed or read to its end.
//
// Of the options, [WithSkip], [WithResource], [WithOrigin] and [WithKey] apply.
func Transport(reg *registry.Registry, next http.RoundTripper, opts ...Option) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return &transport{guard: guard.New(reg, configure(opts).Config, httpguard.Key), next: next}
}

type transport struct {
	guard *guard.Guard[*http.Request]
	next  http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	permit, err := t.admit(r)
	if err != nil {
		if r.Body != nil {
			r.Body.Close() // a RoundTripper always does
		}
		return nil, err
	}
	defer func() { permit.Release() }() // unless the body has taken it over
	response, err := t.next.RoundTrip(r)
	if err != nil || permit == (registry.Permit{}) || response.Body == nil || response.Body == http.NoBody {
		return response, err
	}
	if conn, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
		response.Body = &heldConn{conn, permit}
	} else {
		response.Body = &heldBody{response.Body, permit}
	}
	permit = registry.Permit{}
	return response, nil
}

func (t *transport) admit(r *http.Request) (registry.Permit, error) {
	ctx := r.Context()
	if err := ctx.Err(); err != nil {
		return registry.Permit{}, err
	}
	decision := t.guard.Decide(ctx, r, &registry.Call{
		Resource: destination(r.URL),
		Method:   cmp.Or(r.Method, http.MethodGet),
	})
	if decision.Reason == registry.Abandoned {
		return registry.Permit{}, fmt.Errorf("%w: %w", decision.Err(), ctx.Err())
	}
	return decision.Permit, decision.Err()
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach the next transport.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.next}).CloseIdleConnections()
}

func destination(u *url.URL) string {
	host, port := guard.Host(u.Host), u.Port()
	if port == "" || port == "80" && u.Scheme == "http" || port == "443" && u.Scheme == "https" {
		return host
	}
	return net.JoinHostPort(host, port)
}

// A heldBody is a response's body that holds the request's slot.
type heldBody struct {
	io.ReadCloser
	permit registry.Permit
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.permit.Release()
	}
	return n, err
}

func (b *heldBody) Close() error {
	defer b.permit.Release()
	return b.ReadCloser.Close()
}

// A heldConn is the body of a 101 response, which callers also write to.
type heldConn struct {
	io.ReadWriteCloser
	permit registry.Permit
}

func (c *heldConn) Close() error {
	defer c.permit.Release()
	return c.ReadWriteCloser.Close()
}

// CloseWrite lets a reverse proxy pass on a half-close.
func (c *heldConn) CloseWrite() error {
	if conn, ok := c.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
