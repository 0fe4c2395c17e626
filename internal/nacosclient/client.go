// Package nacosclient makes the config client of nacos-sdk-go safe to embed.
// Its calls take a context and fail with a cause. It never answers from a
// cache, writes no cache or log, and leaves the application's own SDK logger
// in place.
package nacosclient

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"golang.org/x/sync/errgroup"
)

const (
	// readSpacing is the time in which the SDK earns another read: it allows 5
	// a second for each data id, across the whole process.
	readSpacing   = 200 * time.Millisecond
	parallelReads = 8
	// listenGrace lets the SDK finish a round of listening. Closing it in the
	// middle of one strands a goroutine.
	listenGrace = 100 * time.Millisecond
	// reconnectGrace is how long after a break the SDK may be completing a reconnect.
	reconnectGrace = time.Second
)

// A Client is a connection to one Nacos server, for one namespace and group.
// Call its methods one at a time. After an error, close it and dial again.
type Client struct {
	dialer *Dialer
	trust  *trust
	sdk    *sdk
	probe  *probe

	listening      map[string]bool
	bell           *bell
	stopBackground context.CancelFunc
	background     sync.WaitGroup

	worked bool // the server has served a request
	failed bool // the last read failed, and was not just abandoned
}

func (c *Client) connect(ctx context.Context, servers []server, spare *sdk) (err error) {
	if c.probe, err = fastestProbe(ctx, servers, c.trust); err != nil {
		return err
	}
	session, err := c.dialer.config.logIn(ctx, c.probe.server, c.trust)
	switch {
	case err != nil:
	case spare != nil:
		c.sdk = spare
		c.sdk.settings.agent.current.Store(&session)
	default:
		c.sdk, err = newSDK(c.dialer.config, c.probe.server, c.trust, session)
	}
	if err != nil {
		c.probe.conn.Close()
		return err
	}
	ctx, c.stopBackground = context.WithCancel(context.Background())
	c.background.Go(func() { c.probe.onBreak(ctx, c.bell.ring) })
	if session.token != "" {
		c.background.Go(func() { c.keepLoggedIn(ctx) })
	}
	return nil
}

// Listen makes the returned channel fire when one of dataIDs may have changed,
// or the connection breaks. Call it once, before the first read: the SDK
// subscribes when it connects, and otherwise only after 5 s. It may still lose
// a change, so read now and then regardless.
func (c *Client) Listen(dataIDs ...string) (<-chan struct{}, error) {
	if err := CheckDataIDs(dataIDs...); err != nil {
		return nil, err
	}
	c.listening = map[string]bool{}
	for _, id := range dataIDs {
		c.listening[id] = true
		if err := c.sdk.ListenConfig(c.param(id)); err != nil {
			return nil, err
		}
	}
	return c.bell.rung, nil
}

// param ignores the content that the SDK reports, as it comes in no order.
func (c *Client) param(dataID string) vo.ConfigParam {
	bell := c.bell // the SDK never frees this callback, so it must not hold c
	return vo.ConfigParam{
		DataId:   dataID,
		Group:    c.dialer.config.group(),
		OnChange: func(_, _, _, _ string) { bell.ring() },
	}
}

// Read returns the content of dataID, or "" if there is no such document:
// Nacos stores no empty one.
func (c *Client) Read(ctx context.Context, dataID string) (string, error) {
	contents, err := c.ReadAll(ctx, []string{dataID})
	if err != nil {
		return "", err
	}
	return contents[0], nil
}

// ReadAll is like Read for several documents. They are not read at one instant.
func (c *Client) ReadAll(ctx context.Context, dataIDs []string) ([]string, error) {
	if err := CheckDataIDs(dataIDs...); err != nil {
		return nil, err
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(1) // while one call dials, the SDK fails the others
	if c.worked {
		reads.SetLimit(parallelReads)
	}
	contents := make([]string, len(dataIDs))
	for i, id := range dataIDs {
		reads.Go(func() (err error) {
			contents[i], err = c.read(ctx, id)
			return err
		})
	}
	err := reads.Wait()
	c.failed = err != nil && !errors.Is(err, context.Canceled)
	if err != nil {
		return nil, err
	}
	if !c.worked && len(c.listening) > 0 {
		c.bell.ringLater() // connecting has started the SDK's first round
	}
	c.worked = true
	return contents, nil
}

func (c *Client) read(ctx context.Context, dataID string) (string, error) {
	for {
		content, err := c.sdk.call(ctx, func() (string, error) { return c.sdk.GetConfig(c.param(dataID)) })
		switch {
		case err == nil:
			return content, nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case isLimited(err):
			if err := c.awaitTurn(ctx, dataID); err != nil {
				return "", fmt.Errorf("the SDK allows this process only 5 reads of %s a second: %w", dataID, err)
			}
		case isPassing(err):
			if _, err := c.probe.check(ctx); err != nil {
				return "", err
			}
			if err := pause(ctx, readSpacing); err != nil {
				return "", err
			}
		default:
			return "", c.explain(ctx, err)
		}
	}
}

// awaitTurn waits until the SDK allows another read. Its listener is off
// meanwhile: once limited, it spins and takes each read as it becomes free.
// The read that follows sees whatever the listener missed.
func (c *Client) awaitTurn(ctx context.Context, dataID string) error {
	if c.listening[dataID] {
		// Both calls fail only on names that Listen would have refused.
		_ = c.sdk.CancelListenConfig(c.param(dataID))
		defer func() { _ = c.sdk.ListenConfig(c.param(dataID)) }()
	}
	return pause(ctx, readSpacing+rand.N(readSpacing/4))
}

// explain names the cause of an error from the SDK.
func (c *Client) explain(ctx context.Context, err error) error {
	if _, unreachable := c.probe.check(ctx); unreachable != nil {
		return unreachable
	}
	return refusal(err)
}

// Reconnected reports whether the connection has broken and come back since
// Dial, or since the last call. The SDK hides that, though the server may have
// restarted and lost its data.
func (c *Client) Reconnected(ctx context.Context) (bool, error) {
	local, err := c.probe.check(ctx)
	if err != nil {
		return false, err
	}
	moved := local != c.probe.local
	c.probe.local = local
	return moved, nil
}

// Close disconnects. Call it once.
func (c *Client) Close() {
	c.stopBackground()
	c.background.Wait()
	c.probe.conn.Close()
	for id := range c.listening {
		_ = c.sdk.CancelListenConfig(c.param(id)) // as in awaitTurn
	}
	defer c.bell.echo.Stop()
	c.awaitReconnect()
	// After a failure a pause would only give the SDK time to start a reconnect.
	if len(c.listening) > 0 && !c.failed {
		c.sdk.calls.Wait()
		time.Sleep(listenGrace)
	}
	c.dialer.release(c.sdk, c.worked)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitReconnect lets the SDK finish the reconnect that it starts at a break.
// Closed in the middle of one, it keeps the new connection for ever. Only a
// request can tell that it has finished; the data id need not exist.
func (c *Client) awaitReconnect() {
	for broke := c.probe.brokeAt.Load(); broke != nil && time.Since(*broke) < reconnectGrace; {
		if _, err := c.sdk.GetConfig(c.param("hotlimit-closing")); err == nil {
			return
		}
		time.Sleep(listenGrace)
	}
}
