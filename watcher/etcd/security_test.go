package etcd_test

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/internal/testcert"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

const password = "right-secret"

// enableAuth adds "root", and "reader", who may only read key.
func enableAuth(t *testing.T, o operator) {
	ctx := t.Context()
	for _, name := range []string{"root", "reader"} {
		_, err := o.UserAdd(ctx, name, password)
		must(t, err)
		_, err = o.RoleAdd(ctx, name)
		must(t, err)
		_, err = o.UserGrantRole(ctx, name, name)
		must(t, err)
	}
	_, err := o.RoleGrantPermission(ctx, "reader", key, "", clientv3.PermissionType(clientv3.PermRead))
	must(t, err)
	_, err = o.AuthEnable(ctx)
	must(t, err)
}

// startWithShortLogins returns a server that holds edit 1 and whose tokens last a
// second, and an operator who has not logged in.
func startWithShortLogins(t *testing.T) (*embedetcd.Server, operator) {
	server := startServer(t, func(config *embed.Config) { config.AuthTokenTTL, config.BcryptCost = 1, 4 })
	anonymous := newOperator(t, server)
	anonymous.edit(1)
	enableAuth(t, anonymous)
	return server, anonymous
}

func withUser(config clientv3.Config, name, password string) clientv3.Config {
	config.Username, config.Password = name, password
	return config
}

func TestAuthentication(t *testing.T) {
	t.Parallel()
	server, anonymous := startWithShortLogins(t)
	config := etcd.ClientConfig(server.Addr())

	wantPermanent(t, etcd.FromConfig(withUser(config, "reader", "wrong-secret"), key), "invalid user ID or password")
	wantPermanent(t, etcd.FromConfig(withUser(config, "reader", password), "/forbidden"), "permission denied")
	wantPermanent(t, etcd.New(anonymous.Client, key), "needs a user name and password")

	link := faultproxy.New(t, server.Addr())
	reader := withUser(plainConfig(link.Addr()), "reader", password)
	services := []*sourcetest.Service{sourcetest.Start(t, etcd.New(newClient(t, reader), key))}
	link.Cut()
	services = append(services, sourcetest.StartWhileDown(t, etcd.FromConfig(reader, key)))
	link.Heal()

	root := operator{newClient(t, withUser(config, "root", password)), t}
	editAndAwait := func(n int) {
		root.edit(n)
		for _, service := range services {
			service.Await(n)
		}
	}
	const tokenExpiry = 3 * time.Second // the server looks for old tokens once a second
	editAndAwait(2)
	time.Sleep(tokenExpiry)
	editAndAwait(3)
	link.Cut()
	time.Sleep(tokenExpiry)
	link.Heal()
	editAndAwait(4)
}

func TestAnExpiredLoginIsRenewedDespiteAHalfOpenLink(t *testing.T) {
	t.Parallel()
	server, _ := startWithShortLogins(t)
	link := faultproxy.New(t, server.Addr())
	keepingAlive := withUser(etcd.ClientConfig(link.Addr()), "reader", password)
	onCallersClient := sourcetest.Start(t, etcd.New(newClient(t, keepingAlive), key))
	onOwnClient := sourcetest.Start(t, etcd.FromConfig(withUser(plainConfig(link.Addr()), "reader", password), key))

	link.BlackHole()
	link.Heal()
	firstPing := time.After(keepingAlive.DialKeepAliveTime)
	operator{newClient(t, withUser(etcd.ClientConfig(server.Addr()), "root", password)), t}.edit(2)
	onOwnClient.Await(2)
	<-firstPing // The caller's client logs in over its old connection, until keepalive ends that.
	onCallersClient.Await(2)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := testcert.New(t)
	clientCert, clientKey := testcert.New(t)
	server := startServer(t, func(config *embed.Config) {
		urls := []url.URL{{Scheme: "https", Host: config.ListenClientUrls[0].Host}}
		config.ListenClientUrls, config.AdvertiseClientUrls, config.EnableGRPCGateway = urls, urls, false
		config.ClientTLSInfo = transport.TLSInfo{CertFile: serverCert, KeyFile: serverKey, TrustedCAFile: clientCert, ClientCertAuth: true}
	})
	configWith := func(caFile, certFile, keyFile string) clientv3.Config {
		config := etcd.ClientConfig("https://" + server.Addr())
		var err error
		config.TLS, err = etcd.LoadTLS(caFile, certFile, keyFile)
		must(t, err)
		return config
	}

	trusted := configWith(serverCert, clientCert, clientKey)
	operator := operator{newClient(t, trusted), t}
	for _, src := range []watcher.Source{etcd.New(operator.Client, key), etcd.FromConfig(trusted, key)} {
		operator.edit(1)
		service := sourcetest.Start(t, src)
		service.Await(1)
		operator.edit(2)
		service.Await(2)
	}

	const untrusted = "certificate signed by unknown authority"
	byDefault := etcd.ClientConfig("https://" + server.Addr())
	wantPermanent(t, etcd.New(newClient(t, byDefault), key), untrusted)
	wantPermanent(t, etcd.FromConfig(withUser(byDefault, "reader", password), key), untrusted)
	wantPermanent(t, etcd.FromConfig(configWith(clientCert, clientCert, clientKey), key), untrusted)
	if _, err := watcher.Read(t.Context(), etcd.FromConfig(configWith(serverCert, "", ""), key)); err == nil {
		t.Error("read without the client certificate that the server requires")
	}
}

func TestLoadTLSNamesTheBadFile(t *testing.T) {
	cert, key := testcert.New(t)
	_, otherKey := testcert.New(t)
	absent := filepath.Join(t.TempDir(), "absent.pem")
	for want, files := range map[string][3]string{
		absent:                       {absent, "", ""},
		key + " holds no PEM":        {key, "", ""},
		"both a certificate file":    {"", cert, ""},
		"private key does not match": {"", cert, otherKey},
	} {
		config, err := etcd.LoadTLS(files[0], files[1], files[2])
		if config != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
