package main

import (
	"net"
	"net/http"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/examples/internal/exampletest"
	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, addr, document string) {
	t.Helper()
	client, err := clientv3.New(etcd.ClientConfig(addr))
	must(t, err)
	defer client.Close()
	_, err = client.Put(t.Context(), key, document)
	must(t, err)
}

func TestPrintedCommands(t *testing.T) {
	for name, edit := range map[string]string{"etcdctl": "etcdctl", "curl": "curl http"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := exampletest.Start(t, "", "-etcd", ":0")
			p.FollowsTheGuide(edit)
			p.Interrupt()
		})
	}
}

func TestDemoTrafficMeetsAnEditButTheMonitorsDoNot(t *testing.T) {
	t.Parallel()
	p := exampletest.Start(t, "", "-etcd", ":0", "-demo")
	p.Shows("/metrics", `hotlimit_rule_admitted_total\S+ [1-9]`)
	put(t, p.Prints(`started etcd on (\S+)\n`), `{"resource":"*","count":0}`)
	p.Shows("/metrics", `hotlimit_rule_refused_total{id="",resource="\*"\S+ [1-9]`)
	for path, want := range map[string]int{"/api/order": http.StatusTooManyRequests, "/status": http.StatusOK, "/": http.StatusOK} {
		if got, _ := p.Get(path); got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
	p.Interrupt()
}

func TestKeepsTheUsersRuleAndRestartsFromItsSnapshot(t *testing.T) {
	t.Parallel()
	server, err := embedetcd.Start(testenv.ReserveAddr(t))
	must(t, err)
	defer server.Close()
	put(t, server.Addr(), `{"resource":"/api/order","count":2,"intervalSec":3600}`)
	home := t.TempDir()
	first := exampletest.Start(t, home, "-etcd", server.Addr())
	first.Enforces(2)
	first.Interrupt()

	server.Stop()
	second := exampletest.Start(t, home, "-etcd", server.Addr())
	if got := second.Admits(5); got != 2 {
		t.Errorf("admitted %d with etcd down, want 2", got)
	}
	second.Interrupt()
}

func TestTwoInstancesShareOneLimit(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t).Addr()
	a := exampletest.Start(t, "", "-etcd", ":0", "-redis", redis, "-redis-timeout", "20s")
	addr := a.Prints(`started etcd on (\S+)\n`)
	a.Shows("/status?format=json", "shared by all instances")
	put(t, addr, `{"resource":"/api/order","count":6,"intervalSec":3600,"clusterMode":true}`)
	b := exampletest.Start(t, "", "-etcd", addr, "-redis", redis, "-redis-timeout", "20s")
	for _, p := range []*exampletest.Process{a, b} {
		p.Enforces(6)
		p.Shows("/metrics", `hotlimit_store_fallback 0\n(?s:.*)hotlimit_store_instances 2`)
	}
	if first, second := a.Admits(2), b.Admits(10); first != 2 || second != 4 {
		t.Errorf("admitted %d and %d, want 2 and 4", first, second)
	}
}

func TestAPortInUseNamesItsFlag(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	p := exampletest.Start(t, "", "-listen", taken.Addr().String())
	p.Exits(1)
	p.Prints(`in use\n.*-listen`)

	// If this fails, something else has the port, which does as well.
	if taken, err := net.Listen("tcp", usualAddr); err == nil {
		defer taken.Close()
	}
	p = exampletest.Start(t, "")
	p.Exits(1)
	p.Prints(`in use\n.*-etcd`)
}
