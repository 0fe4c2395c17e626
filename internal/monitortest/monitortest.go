// Package monitortest gives the tests of the monitors registries to look at.
package monitortest

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

// Patience is how long a test waits for something that should take a moment.
const Patience = 30 * time.Second

// Prefix is where an [Etcd] keeps its documents.
const Prefix = "/rules/"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func quiet() registry.Option { return registry.WithLogger(slog.New(slog.DiscardHandler)) }

// New returns a registry with the rules of document and no source.
func New(t testing.TB, document string, opts ...registry.Option) *registry.Registry {
	t.Helper()
	reg := registry.New(append(opts, quiet())...)
	t.Cleanup(func() { check(t, reg.Close()) })
	Apply(t, reg, document)
	return reg
}

// Open returns a registry that follows src.
func Open(t testing.TB, src watcher.Source, opts ...registry.Option) *registry.Registry {
	t.Helper()
	reg, err := registry.Open(t.Context(), src, append(opts, quiet())...)
	check(t, err)
	t.Cleanup(func() { check(t, reg.Close()) })
	return reg
}

// Apply puts document in force.
func Apply(t testing.TB, reg *registry.Registry, document string) {
	t.Helper()
	set, err := rules.Parse([]byte(document))
	check(t, err)
	check(t, reg.Apply(set))
}

// Many returns a document of n rules, on /api/item/0 and up.
func Many(n int) string {
	written := make([]string, n)
	for i := range written {
		written[i] = fmt.Sprintf(`{"resource":"/api/item/%d","count":10,"intervalSec":3600}`, i)
	}
	return "[" + strings.Join(written, ",") + "]"
}

// Call makes n calls.
func Call(reg *registry.Registry, n int, resource string, attrs ...registry.Attr) {
	for range n {
		reg.Allow(resource, attrs...)
	}
}

// DeadRedis returns a store whose Redis refuses connections.
func DeadRedis(t testing.TB, password string) registry.Option {
	client := redis.NewClient(&redis.Options{Addr: testenv.ReserveAddr(t), Password: password})
	t.Cleanup(func() { client.Close() })
	return registry.WithStore(redisstore.New(client))
}

// An Etcd is a real server that stops when the test ends.
type Etcd struct {
	*embedetcd.Server
	t      testing.TB
	client *clientv3.Client
}

// StartEtcd starts an empty server.
func StartEtcd(t testing.TB) *Etcd {
	t.Helper()
	server, err := embedetcd.Start(testenv.ReserveAddr(t))
	check(t, err)
	t.Cleanup(func() { check(t, server.Close()) })
	client, err := clientv3.New(etcd.ClientConfig(server.Addr()))
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return &Etcd{server, t, client}
}

// Put writes the document Prefix+name, and returns its version.
func (e *Etcd) Put(name, document string) string {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.t.Context(), Patience)
	defer cancel()
	response, err := e.client.Put(ctx, Prefix+name, document)
	check(e.t, err)
	return fmt.Sprint(response.Header.Revision)
}

// Open returns a registry that follows every document.
func (e *Etcd) Open() *registry.Registry {
	e.t.Helper()
	return Open(e.t, etcd.New(e.client, Prefix))
}
