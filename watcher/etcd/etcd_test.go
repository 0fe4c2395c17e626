package etcd_test

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

type sourceMaker func(t *testing.T, endpoint, key string) watcher.Source

func sourceMakers() map[string]sourceMaker {
	return map[string]sourceMaker{
		"plain client": func(t *testing.T, endpoint, key string) watcher.Source {
			client := newClient(t, plainConfig(endpoint))
			return etcd.New(client, key)
		},
		"own client": func(_ *testing.T, endpoint, key string) watcher.Source {
			return etcd.FromConfig(etcd.ClientConfig(endpoint), key)
		},
	}
}

func newStore(t *testing.T, server *embedetcd.Server, newSource sourceMaker) sourcetest.Store {
	operator, link, key := newOperator(t, server), faultproxy.New(t, server.Addr()), "/"+t.Name()
	return sourcetest.Store{
		Source: newSource(t, link.Addr(), key),
		Put:    func(data string) { operator.put(key, data) },
		Delete: func() { operator.remove(key) },
		Links:  []*faultproxy.Proxy{link},
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	sourcetest.Together(t, sourceMakers(), func(t *testing.T, newSource sourceMaker) {
		sourcetest.Run(t, func(t *testing.T) sourcetest.Store { return newStore(t, server, newSource) })
	})
}

func TestCloseLeavesNothingRunning(t *testing.T) {
	server := startServer(t)
	for name, newSource := range sourceMakers() {
		t.Run(name, func(t *testing.T) { sourcetest.LeavesNothingRunning(t, newStore(t, server, newSource)) })
	}
}

func TestEditWithEtcdctl(t *testing.T) {
	etcdctl := testenv.Program(t, "etcdctl")
	s := newScene(t)
	run := func(args ...string) {
		command := exec.CommandContext(t.Context(), etcdctl, append([]string{"--endpoints", s.server.Addr()}, args...)...)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("etcdctl %v: %v\n%s", args, err, output)
		}
	}
	run("put", key, sourcetest.Rules(2))
	s.service.Await(2)
	s.service.ExpectLifting()
	run("del", key)
	s.service.AwaitNone()
}

func TestPrefixDeliversATransactionWhole(t *testing.T) {
	operator := newOperator(t, startServer(t))
	operator.put("/rules-old/a", "outside the prefix")
	states := make(chan string, 1000)
	w := watcher.Start(etcd.New(operator.Client, "/rules/"), func(state watcher.State) {
		var text strings.Builder
		for _, doc := range state.Documents {
			fmt.Fprintf(&text, "%s=%s ", doc.Name, doc.Data)
		}
		states <- text.String()
	}, watcher.Config{Logger: slog.New(slog.DiscardHandler)})
	defer w.Close()

	// Each transaction writes two keys and deletes the one before it wrote.
	order, last := map[string]int{"": 0}, ""
	for n := range 200 {
		operator.do(clientv3.OpTxn(nil, []clientv3.Op{
			clientv3.OpPut("/rules/a", fmt.Sprint(n)),
			clientv3.OpPut(fmt.Sprint("/rules/b", n), "x"),
			clientv3.OpDelete(fmt.Sprint("/rules/b", n-1)),
		}, nil))
		last = fmt.Sprintf("/rules/a=%d /rules/b%d=x ", n, n)
		order[last] = n + 1
	}
	for previous := ""; previous != last; {
		select {
		case state := <-states:
			if n, whole := order[state]; !whole || n < order[previous] {
				t.Fatalf("delivered %q after %q", state, previous)
			}
			previous = state
		case <-time.After(sourcetest.Convergence):
			t.Fatal("the last transaction did not arrive")
		}
	}
}

func TestKeyWithoutSlashIsNoPrefix(t *testing.T) {
	operator := newOperator(t, startServer(t))
	operator.put("/rules-old", "[]")
	revision := operator.do(clientv3.OpPut("/rules", "[]")).Put().Header.Revision
	state, err := watcher.Read(t.Context(), etcd.New(operator.Client, "/rules"))
	must(t, err)
	if docs := state.Documents; len(docs) != 1 || docs[0].Name != "/rules" || docs[0].Version != fmt.Sprint(revision) {
		t.Errorf("read %+v, want /rules at revision %d", docs, revision)
	}
}

func TestNamespacedClientKeepsItsNamespace(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	operator, link := newOperator(t, server), faultproxy.New(t, server.Addr())
	operator.edit(99)
	operator.put("tenant"+key, sourcetest.Rules(1))
	client := newClient(t, plainConfig(link.Addr()))
	client.KV, client.Watcher = namespace.NewKV(client.KV, "tenant"), namespace.NewWatcher(client.Watcher, "tenant")

	service := sourcetest.Start(t, etcd.New(client, key))
	service.Await(1)
	link.Cut()
	operator.put("tenant"+key, sourcetest.Rules(2))
	service.AwaitStale()
	link.Heal()
	service.Await(2)
	operator.put("tenant"+key, sourcetest.Rules(3))
	service.Await(3)
}

func TestLocation(t *testing.T) {
	for _, c := range []struct {
		endpoints []string
		key, want string
	}{
		{[]string{"127.0.0.1:2379"}, "/hotlimit/rules", "etcd://127.0.0.1:2379/hotlimit/rules"},
		{[]string{"https://b:2379/", "https://a:2379"}, "/rules/", "etcd://a:2379,b:2379/rules/"},
		{[]string{"http://root:secret@a:2379"}, "/rules", "etcd://a:2379/rules"},
		{[]string{"a:2379"}, "rules", "etcd://a:2379?key=rules"},
	} {
		if got := etcd.FromConfig(etcd.ClientConfig(c.endpoints...), c.key).Location(); got != c.want {
			t.Errorf("location of %v is %s, want %s", c.endpoints, got, c.want)
		}
	}
}

func TestWrongUseIsAPermanentError(t *testing.T) {
	addr := startServer(t).Addr()
	closed := newClient(t, plainConfig(addr))
	closed.Close()
	for want, src := range map[string]watcher.Source{
		"client is nil":           etcd.New(nil, key),
		"client is closed":        etcd.New(closed, key),
		"key is empty":            etcd.FromConfig(etcd.ClientConfig(addr), ""),
		"no available endpoints":  etcd.FromConfig(etcd.ClientConfig(), key),
		"cannot hold credentials": etcd.FromConfig(etcd.ClientConfig("http://root:secret@"+addr), key),
	} {
		wantPermanent(t, src, want)
	}
}

func wantPermanent(t *testing.T, src watcher.Source, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := registry.Open(ctx, src, registry.WithLogger(slog.New(slog.DiscardHandler)))
	if text := fmt.Sprint(err); !watcher.IsPermanent(err) || !strings.Contains(text, want) || strings.Contains(text, "secret") {
		t.Errorf("got %v, want a permanent error with %q and no password", err, want)
	}
}
