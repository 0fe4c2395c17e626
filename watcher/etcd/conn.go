package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/watcher"
)

// A conn keeps a copy of the watched keys, and brings it up to date from
// watch events, so a change is delivered without another round trip.
type conn struct {
	link *link
	key  string

	cluster   uint64
	revision  int64 // documents is exact at this revision
	documents map[string]watcher.Document
	watch     *watch // nil until Wait needs one
}

// A watch is a subscription that may not be open yet: opening one blocks until
// the server confirms, and must not hold up the periodic read.
type watch struct {
	opened chan struct{}
	events clientv3.WatchChan // set before opened is closed
	cancel context.CancelFunc
}

func (c *conn) options() []clientv3.OpOption {
	if strings.HasSuffix(c.key, "/") {
		return []clientv3.OpOption{clientv3.WithPrefix()}
	}
	return nil
}

func (c *conn) Read(ctx context.Context) (watcher.State, error) {
	// A member that is cut off from its cluster would otherwise stay silent.
	response, err := c.link.kv.Get(clientv3.WithRequireLeader(ctx), c.key, c.options()...)
	if err != nil {
		return watcher.State{}, classify(err)
	}
	documents := make(map[string]watcher.Document, len(response.Kvs))
	for _, kv := range response.Kvs {
		documents[string(kv.Key)] = document(kv)
	}
	header := response.Header
	// A watch that missed something may be dead, or waiting for a revision that
	// a restored cluster will not reach for a long time.
	if header.ClusterId != c.cluster || header.Revision < c.revision || !maps.EqualFunc(documents, c.documents, sameWrite) {
		c.stopWatch()
	}
	c.cluster, c.revision, c.documents = header.ClusterId, header.Revision, documents
	return c.state(), nil
}

func (c *conn) Wait(ctx context.Context) (*watcher.State, error) {
	if c.watch == nil {
		c.startWatch()
	}
	select {
	case <-c.watch.opened:
	case <-c.link.broken.Done():
		return nil, c.whyBroken()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		select {
		case response, open := <-c.watch.events:
			switch {
			case !open:
				return nil, errors.New("etcd ended the watch")
			case response.Err() != nil:
				return nil, fmt.Errorf("etcd ended the watch: %w", response.Err())
			case response.Header.GetClusterId() != c.cluster:
				return nil, nil
			case c.apply(response.Events):
				return new(c.state()), nil
			}
		case <-c.link.broken.Done():
			return nil, c.whyBroken()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *conn) whyBroken() error {
	if cause := context.Cause(c.link.broken); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return errClientClosed
}

// apply takes in a whole response, which never splits a transaction, and
// reports whether any of it was newer than the last read.
func (c *conn) apply(events []*clientv3.Event) bool {
	known := c.revision
	for _, event := range events {
		if event.Kv.ModRevision <= known {
			continue
		}
		c.revision = event.Kv.ModRevision
		if event.Type == clientv3.EventTypeDelete {
			delete(c.documents, string(event.Kv.Key))
		} else {
			c.documents[string(event.Kv.Key)] = document(event.Kv)
		}
	}
	return c.revision > known
}

func (c *conn) startWatch() {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(context.Background()))
	w := &watch{opened: make(chan struct{}), cancel: cancel}
	options := append(c.options(), clientv3.WithRev(c.revision+1))
	go func() {
		defer close(w.opened)
		w.events = c.link.watcher.Watch(ctx, c.key, options...)
	}()
	c.watch = w
}

func (c *conn) stopWatch() {
	if c.watch != nil {
		c.watch.cancel()
		<-c.watch.opened
		c.watch = nil
	}
}

func (c *conn) Close() error {
	c.stopWatch()
	c.link.close()
	return nil
}

func (c *conn) state() watcher.State {
	return watcher.State{
		Documents: slices.Collect(maps.Values(c.documents)),
		Position:  watcher.Position{History: strconv.FormatUint(c.cluster, 16), Revision: c.revision},
	}
}

func document(kv *mvccpb.KeyValue) watcher.Document {
	return watcher.Document{Name: string(kv.Key), Version: strconv.FormatInt(kv.ModRevision, 10), Data: kv.Value}
}

func sameWrite(a, b watcher.Document) bool {
	return a.Version == b.Version && bytes.Equal(a.Data, b.Data)
}
