package apollo

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hotlimit/hotlimit/watcher"
)

const (
	// pollLifetime is shorter than the 60 s for which Apollo holds a poll:
	// gateways often cut a request at 30 or 60 s, which would look like an outage.
	pollLifetime = 25 * time.Second
	// idlePollSpacing paces polls that something answers at once with no news.
	idlePollSpacing = time.Second
	neverNotified   = -1
)

// A conn keeps one poll open, and reads when asked.
type conn struct {
	service  service
	releases map[string]release

	changed     chan struct{}
	polling     context.Context // its cause says why polling ended
	stopPolling context.CancelCauseFunc
	poller      sync.WaitGroup

	mu   sync.Mutex
	news map[string]*messages // by namespace
}

func newConn(s service) *conn {
	c := &conn{service: s, releases: map[string]release{}, news: map[string]*messages{}, changed: make(chan struct{}, 1)}
	c.polling, c.stopPolling = context.WithCancelCause(context.Background())
	c.poller.Go(func() { c.stopPolling(fmt.Errorf("poll for changes: %w", c.keepPolling())) })
	return c
}

func (c *conn) Read(ctx context.Context) (watcher.State, error) {
	var state watcher.State
	for _, namespace := range c.service.config.Namespaces {
		c.mu.Lock()
		news := c.news[namespace]
		c.mu.Unlock()
		current, err := c.service.read(ctx, namespace, c.releases[namespace], news)
		if err != nil {
			return watcher.State{}, err
		}
		c.releases[namespace] = current
		if text, found := current.Items[c.service.config.Key]; found {
			state.Documents = append(state.Documents, watcher.Document{Name: namespace, Version: current.Key, Data: []byte(text)})
		} else {
			state.Absent = append(state.Absent, namespace)
		}
	}
	state.Reset = c.polling.Err() != nil // an outage that Wait has yet to report
	return state, nil
}

func (c *conn) Wait(ctx context.Context) (*watcher.State, error) {
	select {
	case <-c.changed:
		return nil, nil
	case <-c.polling.Done():
		return nil, context.Cause(c.polling)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *conn) Close() error {
	c.stopPolling(nil)
	c.poller.Wait()
	c.service.transport.CloseIdleConnections()
	return nil
}

// keepPolling returns only with an error.
func (c *conn) keepPolling() error {
	var known []notification
	for _, namespace := range c.service.config.Namespaces {
		known = append(known, notification{Namespace: namespace, ID: neverNotified})
	}
	for {
		spaced := time.After(idlePollSpacing)
		ctx, cancel := context.WithTimeout(c.polling, pollLifetime)
		newer, err := c.service.poll(ctx, known)
		cutShort := ctx.Err() != nil
		cancel()
		if err != nil && !cutShort {
			return err
		}
		if c.note(known, newer) {
			continue
		}
		select {
		case <-spaced:
		case <-c.polling.Done():
			return c.polling.Err()
		}
	}
}

// note advances known, and wakes Wait if it moved.
func (c *conn) note(known, newer []notification) (moved bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range newer {
		for i, old := range known {
			if strings.EqualFold(old.Namespace, n.Namespace) && n.ID > old.ID {
				known[i].ID, c.news[old.Namespace], moved = n.ID, n.Messages, true
			}
		}
	}
	if moved {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
	return moved
}
