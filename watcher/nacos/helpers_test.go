package nacos_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/hotlimit/hotlimit/internal/nacosclient"
	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/nacos"
)

// cases are subtests that mostly wait, and so run all at once.
type cases map[string]func(*testing.T)

func (c cases) run(t *testing.T) {
	sourcetest.Together(t, c, func(t *testing.T, test func(*testing.T)) { test(t) })
}

func startDouble(t *testing.T) *nacostest.Double {
	return nacostest.StartDouble(t, nacostest.DoubleOptions{})
}

func configFor(server nacosclient.Config, dataIDs ...string) nacos.Config {
	return nacos.Config{
		Addresses: server.Addresses,
		Namespace: server.Namespace,
		Username:  server.Username,
		Password:  server.Password,
		DataIDs:   dataIDs,
	}
}

// newStore returns a new document of server, watched through proxies.
func newStore(t *testing.T, server nacostest.Server) sourcetest.Store {
	proxied, links := nacostest.Behind(t, server)
	id := nacostest.NewDataID(t, server)
	return sourcetest.Store{
		Source: nacos.New(configFor(proxied, id)),
		Put:    func(data string) { server.Put(id, data) },
		Delete: func() { server.Delete(id) },
		Links:  links,
	}
}

// serving returns a service that has read edit 1 from store.
func serving(t *testing.T, store sourcetest.Store) *sourcetest.Service {
	store.Put(sourcetest.Rules(1))
	service := sourcetest.Start(t, store.Source)
	service.Await(1)
	return service
}

func readOnce(t *testing.T, config nacos.Config) (watcher.State, error) {
	ctx, cancel := context.WithTimeout(t.Context(), sourcetest.Convergence)
	defer cancel()
	return watcher.Read(ctx, nacos.New(config))
}

// A follower shows the latest state of a source as "name=data name=data".
type follower struct {
	*watcher.Watcher
	t *testing.T

	mu     sync.Mutex
	latest string
}

func follow(t *testing.T, config nacos.Config) *follower {
	f := &follower{t: t}
	f.Watcher = watcher.Start(nacos.New(config), func(state watcher.State) {
		var pairs []string
		for _, doc := range state.Documents {
			pairs = append(pairs, doc.Name+"="+string(doc.Data))
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.latest = strings.Join(pairs, " ")
	}, watcher.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	t.Cleanup(f.Close)
	return f
}

func (f *follower) state() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest
}

func (f *follower) await(want string) {
	f.t.Helper()
	testenv.Eventually(f.t, sourcetest.Convergence, want, func() bool { return f.state() == want && !f.Health().Stale })
}

// hadNoOutage checks that the source has never reported an error.
func (f *follower) hadNoOutage() {
	f.t.Helper()
	if err := f.Health().Err; err != nil {
		f.t.Errorf("the source failed: %v", err)
	}
}
