package etcd_test

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

const key = "/hotlimit/rules"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T, tune ...func(*embed.Config)) *embedetcd.Server {
	t.Helper()
	server, err := embedetcd.Start(testenv.ReserveAddr(t), tune...)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

func newClient(t *testing.T, config clientv3.Config) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(config)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// plainConfig is what most users have: no keepalive, and a backoff of up to 120 s.
func plainConfig(endpoints ...string) clientv3.Config {
	return clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()}
}

// An operator writes to etcd directly.
type operator struct {
	*clientv3.Client
	t *testing.T
}

func newOperator(t *testing.T, server *embedetcd.Server) operator {
	return operator{newClient(t, etcd.ClientConfig(server.Addr())), t}
}

// do retries, because a write can time out during an election or a restart.
func (o operator) do(op clientv3.Op) clientv3.OpResponse {
	o.t.Helper()
	for attempt := 1; ; attempt++ {
		ctx, cancel := context.WithTimeout(o.t.Context(), 3*time.Second)
		response, err := o.Do(ctx, op)
		cancel()
		if err == nil || attempt == 10 {
			must(o.t, err)
			return response
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (o operator) put(key, value string) { o.t.Helper(); o.do(clientv3.OpPut(key, value)) }
func (o operator) edit(n int)            { o.t.Helper(); o.put(key, sourcetest.Rules(n)) }
func (o operator) remove(key string)     { o.t.Helper(); o.do(clientv3.OpDelete(key)) }

// A scene is a service on a plain client, behind a proxy, with edit 1 in force.
type scene struct {
	server   *embedetcd.Server
	operator operator
	link     *faultproxy.Proxy
	service  *sourcetest.Service
}

func newScene(t *testing.T, tune ...func(*embed.Config)) scene {
	t.Helper()
	s := scene{server: startServer(t, tune...)}
	s.operator, s.link = newOperator(t, s.server), faultproxy.New(t, s.server.Addr())
	s.operator.edit(1)
	s.service = sourcetest.Start(t, etcd.New(newClient(t, plainConfig(s.link.Addr())), key))
	s.service.Await(1)
	return s
}

func together(t *testing.T, cases map[string]func(*testing.T)) {
	sourcetest.Together(t, cases, func(t *testing.T, run func(*testing.T)) { run(t) })
}
