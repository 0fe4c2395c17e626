package main

import (
	"crypto/tls"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/hotlimit/hotlimit/internal/apollotest"
	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/internal/testcert"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

func startEtcd(t *testing.T, tune ...func(*embed.Config)) string {
	t.Helper()
	server, err := embedetcd.Start("", tune...)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server.Addr()
}

func etcdClient(t *testing.T, addr string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(etcd.ClientConfig(addr))
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func TestEtcd(t *testing.T) {
	t.Parallel()
	addr := startEtcd(t)
	sh, client := shell{t: t}, etcdClient(t, addr)
	dead := faultproxy.New(t, addr)
	dead.Cut()
	testPush(t, "etcd://"+dead.Addr()+","+addr+"/hotlimit/rules", nil)

	sh.piping(hundred).run("push", "-", "etcd://"+addr+"?key=bare").want(0)
	for key, want := range map[string]string{"/hotlimit/rules": "[]", "bare": hundred} {
		got, err := client.Get(t.Context(), key)
		if err != nil || len(got.Kvs) != 1 || string(got.Kvs[0].Value) != want {
			t.Errorf("the key %s holds %v, %v", key, got, err)
		}
	}

	for _, size := range []int{1600 << 10, 3 << 20} { // etcd refuses the first, gRPC the second
		sh.piping(hundred+strings.Repeat(" ", size)).run("push", "-", "etcd://"+addr+"/big").want(2, "--max-request-bytes")
	}

	prefix := "etcd://" + addr + "/teams/"
	sh.piping(five).run("diff", prefix, "-").want(0, "counts as no rules", "added")
	sh.piping(five).run("push", "-", prefix+"a").want(0)
	sh.piping(hundred).run("push", "-", prefix+"b").want(0)
	sh.run("check", prefix).want(0, "2 rules")
	sh.run("get", prefix).want(2, "such as /teams/a")
	_, err := client.Put(t.Context(), "/teams/c", broken)
	must(t, err)
	sh.run("check", prefix).want(1, "/teams/c:2:37: ")
	sh.run("get", prefix+"c").wantExactly(0, broken, "")
}

func TestEtcdLogin(t *testing.T) {
	t.Parallel()
	addr := startEtcd(t, func(config *embed.Config) { config.BcryptCost = 4 })
	client, place := etcdClient(t, addr), "etcd://"+addr+"/rules"
	_, err := client.UserAdd(t.Context(), "root", secret)
	must(t, err)
	_, err = client.UserGrantRole(t.Context(), "root", "root")
	must(t, err)
	_, err = client.AuthEnable(t.Context())
	must(t, err)

	shell{t: t}.run("get", place).want(2, addr, "user name and password")
	sh := shell{t: t, env: map[string]string{"HOTLIMIT_USERNAME": "root", "HOTLIMIT_PASSWORD": "for-others", "HOTLIMIT_ETCD_PASSWORD": secret}}
	sh.piping(hundred).run("push", "-", place).want(0, "wrote 1 rule")
	sh.run("get", "--password", secret+"x", place).want(2, "invalid user ID or password")
}

func TestEtcdTLS(t *testing.T) {
	t.Parallel()
	cert, key := testcert.New(t)
	place := "etcd://" + startEtcd(t, func(config *embed.Config) {
		urls := []url.URL{{Scheme: "https", Host: config.ListenClientUrls[0].Host}}
		config.ListenClientUrls, config.AdvertiseClientUrls, config.EnableGRPCGateway = urls, urls, false
		config.ClientTLSInfo = transport.TLSInfo{CertFile: cert, KeyFile: key, TrustedCAFile: cert, ClientCertAuth: true}
	}) + "/rules"
	sh := shell{t: t, stdin: hundred}
	sh.run("get", "--tls", place).want(2, "unknown authority")
	sh.run("push", "--ca-file", cert, "--cert-file", cert, "--key-file", key, "-", place).want(0, "wrote 1 rule")
}

func nacosPlace(t *testing.T, server nacostest.Server) (place, dataID string) {
	config, dataID := server.Config(), nacostest.NewDataID(t, server)
	return config.Location([]string{dataID}), dataID
}

func TestRealNacos(t *testing.T) {
	t.Parallel()
	server := nacostest.StartRNacos(t, nacostest.RequireLogin)
	place, _ := nacosPlace(t, server)
	shell{t: t}.run("get", place).want(2, "access denied")
	env := map[string]string{"HOTLIMIT_USERNAME": server.Config().Username, "HOTLIMIT_NACOS_PASSWORD": server.Config().Password}
	testPush(t, place+"?namespace=prod", env)
	shell{t: t, env: env}.run("get", place).want(2, "there is no document")
}

func TestNacosDouble(t *testing.T) {
	t.Parallel()
	place, _ := nacosPlace(t, nacostest.StartDouble(t, nacostest.DoubleOptions{}))
	testPush(t, place, nil)
}

// Only the server's compare-and-swap can catch this write, so it needs the double.
func TestNacosConflictAfterTheLastRead(t *testing.T) {
	t.Parallel()
	double := nacostest.StartDouble(t, nacostest.DoubleOptions{})
	place, dataID := nacosPlace(t, double)
	double.Put(dataID, "[]")
	var diffShown atomic.Bool
	double.BeforeReply(func(requestType string) {
		if requestType == "ConfigQueryRequest" && diffShown.Swap(false) {
			double.Put(dataID, hundred)
		}
	})
	shell{t: t, stdin: five, onOutput: func() { diffShown.Store(true) }}.run("push", "-", place).want(1, "someone else has changed")
	shell{t: t}.run("get", place).wantExactly(0, hundred, "")
	if got := double.Count("ConfigPublishRequest"); got == 0 {
		t.Error("the server was never asked to compare")
	}
}

func TestNacosTLS(t *testing.T) {
	t.Parallel()
	cert, key := testcert.New(t)
	pair, err := tls.LoadX509KeyPair(cert, key)
	must(t, err)
	double := nacostest.StartDouble(t, nacostest.DoubleOptions{Username: "ann", Password: secret, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}})
	_, port, _ := net.SplitHostPort(nacostest.GRPCAddr(t, double.Config().Addresses[0]))
	place := double.Config().Location([]string{"tls.json"}) + "?contextPath=nacos&grpcPort=" + port
	sh := shell{t: t, stdin: hundred, env: map[string]string{"HOTLIMIT_USERNAME": "ann", "HOTLIMIT_PASSWORD": secret, "HOTLIMIT_TLS": "true"}}
	sh.run("get", place).want(2, "unknown authority")
	sh.run("push", "--ca-file", cert, "-", place).want(0, "wrote 1 rule")
	sh.run("get", "--ca-file", cert, "--password", secret+"x", place).want(2, "access denied")
}

func TestApolloDouble(t *testing.T) {
	t.Parallel()
	double := apollotest.Start(t, apollotest.Options{Secret: secret})
	double.Put("rules.json", five)
	double.PutProperties("application", map[string]string{"limits": hundred})
	app := "apollo://" + double.Addr() + "/" + apollotest.AppID + "/" + apollotest.Cluster
	sh := shell{t: t, env: map[string]string{"HOTLIMIT_APOLLO_PASSWORD": secret}}
	sh.run("get", app+"/rules.json").wantExactly(0, five, "")
	sh.run("diff", app+"/application?key=limits", app+"/rules.json").want(0, "100 → 5")
	sh.run("check", app+"/rules.json,absent.json").want(2, "no document named absent.json")
}

func TestAnUnreachableStoreIsNamed(t *testing.T) {
	t.Parallel()
	etcdLink := faultproxy.New(t, startEtcd(t))
	nacosConfig, nacosLinks := nacostest.Behind(t, nacostest.StartDouble(t, nacostest.DoubleOptions{}))
	apolloLink := faultproxy.New(t, apollotest.Start(t, apollotest.Options{}).Addr())
	places := []string{"etcd://" + etcdLink.Addr() + "/rules", nacosConfig.Location([]string{"away.json"}), "apollo://" + apolloLink.Addr() + "/shop/default/rules.json"}
	links := append([]*faultproxy.Proxy{etcdLink, apolloLink}, nacosLinks...)
	breakAll := func(fault func(*faultproxy.Proxy)) {
		for _, link := range links {
			fault(link)
		}
	}

	// The store falls silent between the read and the write.
	for _, place := range places[:2] {
		sh := shell{t: t, stdin: hundred, onOutput: func() { breakAll((*faultproxy.Proxy).BlackHole) }}
		sh.run("push", "-", place).want(2, "cannot write "+place, "no answer in 5s")
		breakAll((*faultproxy.Proxy).Heal)
	}
	for _, fault := range []func(*faultproxy.Proxy){(*faultproxy.Proxy).BlackHole, (*faultproxy.Proxy).Cut} {
		breakAll(fault)
		for _, place := range places {
			shell{t: t}.run("get", "--timeout", "200ms", place).want(2, "cannot read "+place)
			shell{t: t}.run("get", "--timeout", "200ms", "--username", "ann", "--password", secret, place).want(2, "cannot read "+place)
		}
	}
}
