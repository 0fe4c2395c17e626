// Package faultproxy is a loopback TCP proxy that breaks on demand, for tests
// that put a bad network between a client and a real server.
package faultproxy

import (
	"net"
	"sync"
	"testing"
)

type fault uint8

const (
	healthy fault = iota
	cut
	stalled
	blackHole
	dropReplies
)

// A Proxy forwards connections to one target. Each fault replaces the one
// before it, and lasts until Heal. It is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	fault   fault
	closed  bool
	links   map[*link]struct{}
}

// A link is one proxied connection. Proxy.mu guards its fields.
type link struct {
	client, server net.Conn // server is nil if it could not be dialled
	dead           bool     // nothing passes any more, not even a close
	deaf           bool     // replies no longer pass
}

// New starts a proxy to target on a free port. It stops when the test ends.
func New(t testing.TB, target string) *Proxy {
	t.Helper()
	return NewAt(t, "127.0.0.1:0", target)
}

// NewAt is like New, but listens on the loopback address addr.
func NewAt(t testing.TB, addr, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(p.accept)
	t.Cleanup(p.Close)
	return p
}

// Addr returns the address that clients dial, as "127.0.0.1:PORT".
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes every connection, and each new one as it arrives.
func (p *Proxy) Cut() { p.set(cut) }

// Stall passes nothing and closes nothing. After Heal the same connections go
// on where they stopped, as TCP does after a spell of packet loss.
func (p *Proxy) Stall() { p.set(stalled) }

// BlackHole discards everything and closes nothing. The connections that it
// touched stay open and silent even after Heal, as when a firewall forgets
// them: only a client that dials again recovers.
func (p *Proxy) BlackHole() { p.set(blackHole) }

// DropReplies lets requests reach the server and discards its replies. Heal
// closes the connections that lost a reply.
func (p *Proxy) DropReplies() { p.set(dropReplies) }

// Heal ends the fault.
func (p *Proxy) Heal() { p.set(healthy) }

// Close closes the port and every connection, and waits for the goroutines.
func (p *Proxy) Close() {
	p.listener.Close()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Cut()
	p.running.Wait()
}

func (p *Proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
	for l := range p.links {
		l.dead = l.dead || f == blackHole
		if f == cut || f == healthy && l.deaf {
			p.drop(l)
		}
	}
	p.changed.Broadcast()
}

// drop closes both ends of l. The caller holds p.mu.
func (p *Proxy) drop(l *link) {
	delete(p.links, l)
	l.client.Close()
	if l.server != nil {
		l.server.Close()
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.target)
	l := &link{client: client, server: server}

	p.mu.Lock()
	p.links[l] = struct{}{}
	l.dead = p.fault == blackHole
	refused := p.closed || p.fault == cut || err != nil && !l.dead
	if refused {
		p.drop(l)
	}
	p.mu.Unlock()
	if refused || err != nil {
		return
	}
	p.running.Go(func() { p.pipe(l, server, client) })
	p.pipe(l, client, server)
}

func (p *Proxy) pipe(l *link, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if p.passes(l, from, err != nil) {
			// A failed write shows as a failed read in the other direction.
			_, _ = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// passes waits out a stall, then decides the fate of what was read from one
// end of l: some bytes, or that end's close.
func (p *Proxy) passes(l *link, from net.Conn, ended bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.fault == stalled {
		p.changed.Wait()
	}
	switch {
	case l.dead:
		return false
	case ended:
		p.drop(l)
		return false
	case from == l.client:
		return true
	}
	l.deaf = l.deaf || p.fault == dropReplies
	return !l.deaf
}
