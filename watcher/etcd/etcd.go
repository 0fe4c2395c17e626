// Package etcd delivers documents from etcd v3: one key, or every key under a
// prefix. Each key is a document, and its version is the revision that last
// wrote it. A transaction arrives as one change.
package etcd

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/watcher"
)

// New returns a source for key. A key that ends in "/" is a prefix.
//
// The client stays the caller's, to close after whatever uses the source. The
// source opens its own connection with the client's settings, and replaces it
// when it fails, so the client's reconnect backoff does not delay rules. If
// the client's KV has been replaced, as etcd's namespace package does, the
// source goes through the client instead; make that one with [ClientConfig].
func New(client *clientv3.Client, key string) watcher.Source {
	if client == nil {
		return newSource(nil, key, nil)
	}
	return newSource(client.Endpoints(), key, func() []dialer { return clientDialers(client) })
}

// FromConfig is like [New] for a program that has no other use for a client:
// the source makes and closes its own. Prefer it with a user name, because
// clientv3.New logs in at once and so fails while etcd is down, where this
// source lets a service start and keeps trying.
func FromConfig(config clientv3.Config, key string) watcher.Source {
	return newSource(config.Endpoints, key, func() []dialer { return configDialers(config) })
}

type source struct {
	location string
	key      string
	dialers  func() []dialer // one for each way to reach the cluster; nil if there is no client
}

func newSource(endpoints []string, key string, dialers func() []dialer) *source {
	hosts := make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		hosts[i] = hostOf(endpoint)
	}
	slices.Sort(hosts)
	location := "etcd://" + strings.Join(hosts, ",")
	if strings.HasPrefix(key, "/") {
		location += key
	} else {
		location += "?key=" + url.QueryEscape(key)
	}
	return &source{location: location, key: key, dialers: dialers}
}

// hostOf drops an endpoint's scheme, and any credentials written into it.
func hostOf(endpoint string) string {
	if _, rest, found := strings.Cut(endpoint, "://"); found {
		endpoint = rest
	}
	return strings.TrimSuffix(endpoint[strings.LastIndex(endpoint, "@")+1:], "/")
}

func (s *source) Location() string { return s.location }

// Connect tries every member at once and keeps the first that can serve a
// read, so one that is down or cut off from its cluster costs no time.
func (s *source) Connect(ctx context.Context) (watcher.Conn, error) {
	switch {
	case s.dialers == nil:
		return nil, watcher.Permanent(errors.New("the etcd client is nil"))
	case s.key == "":
		return nil, watcher.Permanent(errors.New("the etcd key is empty"))
	}
	dialers := s.dialers()
	if len(dialers) == 0 {
		return nil, watcher.Permanent(clientv3.ErrNoAvailableEndpoints)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		link *link
		err  error
	}
	attempts := make(chan attempt)
	for _, dial := range dialers {
		go func() {
			link, err := s.probe(ctx, dial)
			attempts <- attempt{link, classify(err)}
		}()
	}
	var winner *link
	var failure error
	for range dialers {
		switch a := <-attempts; {
		case a.err == nil && winner == nil:
			winner = a.link
			cancel()
		case a.err == nil:
			a.link.close()
		case failure == nil || watcher.IsPermanent(a.err):
			failure = a.err
		}
	}
	if winner == nil {
		return nil, failure
	}
	return &conn{link: winner, key: s.key}, nil
}

func (s *source) probe(ctx context.Context, dial dialer) (*link, error) {
	link, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := link.kv.Get(clientv3.WithRequireLeader(ctx), s.key, clientv3.WithCountOnly()); err != nil {
		link.close()
		return nil, err
	}
	return link, nil
}
