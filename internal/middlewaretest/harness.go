// Package middlewaretest is the one suite that every server middleware passes.
// It speaks the real protocol to a real server: in memory under a fake clock,
// where a test can choose the peer's address, and on real sockets.
package middlewaretest

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// The paths that the suite calls on every protocol. Each is also a gRPC method.
const (
	Create = "/shop.Orders/Create"
	List   = "/shop.Orders/List"
	Health = "/grpc.health.v1.Health/Check"
)

// An Adapter runs one middleware for the suite.
type Adapter struct {
	// Serve passes every admitted call on listener to handle, and survives its panics.
	Serve func(reg *registry.Registry, settings Settings, listener net.Listener, handle func(context.Context)) (stop func())
	// Send makes one call on conn, and abandons it if ctx ends.
	Send func(ctx context.Context, conn net.Conn, req Request) Response
}

// Settings stand for a middleware's options. A function that a service would
// supply is given as the header that it reads.
type Settings struct {
	SkipHeader, ResourceHeader, OriginHeader string
	KeyHeaders                               map[string]string // by the key's name

	Proxies         []netip.Prefix
	TrustUnix       bool
	ForwardedHeader string

	NoHeaders bool // HTTP only
	OwnBody   bool // HTTP only: a refusal's body is its rule's id, with no status set
}

// A Request is one call. Its zero value is a GET of [Create].
type Request struct {
	Method string // HTTP only
	Target string // the path and query, as sent
	Host   string
	Header http.Header
	Peer   string // "address:port"
}

// A Response is the outcome of a call. If neither flag is set, the call failed.
type Response struct {
	Admitted, Refused bool
	RetryAfter        time.Duration
	Header            http.Header // HTTP only
	Body              string      // HTTP only
}

// Registry returns a registry that enforces document until the test ends.
func Registry(t testing.TB, document string) *registry.Registry {
	t.Helper()
	reg := registry.New(registry.WithLogger(slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { reg.Close() })
	Apply(t, reg, document)
	return reg
}

// Apply puts document in force.
func Apply(t testing.TB, reg *registry.Registry, document string) {
	t.Helper()
	set, err := rules.Parse([]byte(document))
	if err == nil {
		err = reg.Apply(set)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// A service is a running server with the middleware in it.
type service struct {
	t       *testing.T
	reg     *registry.Registry
	adapter Adapter
	dial    func(peer string) (net.Conn, error)
	scripts chan func(context.Context) // the next admitted call runs one, if there is one
}

type scenario struct {
	name     string
	rules    string
	settings Settings
	run      func(*service)
}

func (a Adapter) runAll(t *testing.T, scenarios []scenario) {
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := &memoryNetwork{Listener: bufconn.Listen(1 << 16), peers: make(chan net.Addr, 1)}
				sc.run(a.start(t, sc.rules, sc.settings, network, network.dial))
			})
		})
	}
}

func (a Adapter) start(t *testing.T, document string, settings Settings, listener net.Listener, dial func(string) (net.Conn, error)) *service {
	s := &service{t: t, reg: Registry(t, document), adapter: a, dial: dial, scripts: make(chan func(context.Context), 1)}
	t.Cleanup(a.Serve(s.reg, settings, listener, func(ctx context.Context) {
		select {
		case script := <-s.scripts:
			script(ctx)
		default:
		}
	}))
	return s
}

func (s *service) sendUntil(ctx context.Context, req Request) Response {
	req.Target, req.Host = cmp.Or(req.Target, Create), cmp.Or(req.Host, "shop.test")
	conn, err := s.dial(cmp.Or(req.Peer, "198.51.100.1:4000"))
	if err != nil {
		s.t.Error(err)
		return Response{}
	}
	defer conn.Close()
	return s.adapter.Send(ctx, conn, req)
}

func (s *service) send(req Request) Response { return s.sendUntil(s.t.Context(), req) }

// admits and refuses send each request in turn, and return the last response.
func (s *service) admits(requests ...Request) Response { s.t.Helper(); return s.expect(true, requests) }
func (s *service) refuses(requests ...Request) Response {
	s.t.Helper()
	return s.expect(false, requests)
}

func (s *service) expect(admitted bool, requests []Request) (last Response) {
	s.t.Helper()
	for _, req := range requests {
		if last = s.send(req); last.Admitted != admitted || last.Refused == admitted {
			s.t.Errorf("%+v: got %+v, want Admitted:%v", req, last, admitted)
		}
	}
	return last
}

// with returns a request with headers, given as names and values in turn.
func with(pairs ...string) Request {
	header := http.Header{}
	for i := 0; i+1 < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	return Request{Header: header}
}

// A memoryNetwork gives each connection the peer address that its dialler chose.
type memoryNetwork struct {
	*bufconn.Listener
	peers chan net.Addr
}

func (n *memoryNetwork) dial(peer string) (net.Conn, error) {
	n.peers <- net.TCPAddrFromAddrPort(netip.MustParseAddrPort(peer))
	return n.Dial()
}

func (n *memoryNetwork) Accept() (net.Conn, error) {
	conn, err := n.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return peerConn{conn, <-n.peers}, nil
}

type peerConn struct {
	net.Conn
	peer net.Addr
}

func (c peerConn) RemoteAddr() net.Addr { return c.peer }
