package nacosclient

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// spareLifetime outlasts the longest pause between a watcher's attempts.
const spareLifetime = 3 * time.Second

// Dial connects to the first server that answers, and logs in.
func Dial(ctx context.Context, config Config) (*Client, error) { return NewDialer(config).Dial(ctx) }

// A Dialer makes clients for a caller that retries. It is safe for concurrent use.
//
// The SDK keeps every client that it ever made in a process-wide table. So no
// client is made until a server has answered and accepted the login, and one
// whose reads keep failing is passed from attempt to attempt. However long a
// fault lasts, it then costs only a couple of entries.
type Dialer struct {
	config Config

	mu      sync.Mutex
	failing bool // the last client closed without one good read
	spare   *sdk
	expiry  *time.Timer
}

// NewDialer does no I/O and checks nothing.
func NewDialer(config Config) *Dialer { return &Dialer{config: config} }

// Dial is like the function [Dial]. It reads the TLS files afresh.
func (d *Dialer) Dial(ctx context.Context) (*Client, error) {
	servers, err := d.config.servers()
	if err != nil {
		return nil, invalid(err)
	}
	c := &Client{dialer: d, bell: newBell()}
	if d.config.TLS != nil || slices.ContainsFunc(servers, func(s server) bool { return s.base.Scheme == "https" }) {
		if c.trust, err = cmp.Or(d.config.TLS, &TLS{}).load(); err != nil {
			return nil, invalid(err)
		}
	}
	// Staying with the spare's server is what lets it be used again.
	spare := d.takeSpare()
	if spare != nil {
		servers = []server{spare.server}
	}
	if err := c.connect(ctx, servers, spare); err != nil {
		if spare != nil {
			spare.close()
		}
		return nil, err
	}
	return c, nil
}

func (d *Dialer) takeSpare() *sdk {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.spare == nil || !d.expiry.Stop() {
		return nil
	}
	spare := d.spare
	d.spare = nil
	return spare
}

// release closes s, unless it is at least the second in a row never to have
// worked. A caller that tries only once is thus left with nothing running.
func (d *Dialer) release(s *sdk, worked bool) {
	d.mu.Lock()
	keep := !worked && d.failing && d.spare == nil
	d.failing = !worked
	if keep {
		d.spare = s
		d.expiry = time.AfterFunc(spareLifetime, func() {
			d.mu.Lock()
			d.spare = nil
			d.mu.Unlock()
			s.close()
		})
	}
	d.mu.Unlock()
	if !keep {
		s.close()
	}
}
