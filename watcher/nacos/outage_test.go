//go:build !race

// These tests make the SDK reconnect, and it has data races of its own when it
// does: on its current connection and on its status. So they stay out of race
// builds.

package nacos_test

import (
	"crypto/tls"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/watcher"
)

const canBreakLinks = true

func each(links []*faultproxy.Proxy, fault func(*faultproxy.Proxy)) {
	for _, link := range links {
		fault(link)
	}
}

func TestOutages(t *testing.T) {
	t.Parallel()
	cases{
		"killed and restarted":         killedAndRestarted,
		"restarted without its data":   restartedEmpty,
		"restarted without its tokens": restartedWithoutTokens,
		"token expired":                tokenExpired,
		"deleted while cut off":        deletedWhileCutOff,
		"data lost in a blink":         lostInABlink,
		"key file gone at a reconnect": keyFileGone,
	}.run(t)
}

func TestLongOutage(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const outage = 150 * time.Second
	cases{
		"server down": func(t *testing.T) {
			server := nacostest.StartRNacos(t)
			store := newStore(t, server)
			service := serving(t, store)
			server.Kill()
			time.Sleep(outage)
			service.Holds(1)
			each(store.Links, (*faultproxy.Proxy).Cut)
			server.Start()
			store.Put(sourcetest.Rules(2))
			each(store.Links, (*faultproxy.Proxy).Heal)
			service.Await(2)
		},
		"link silent": func(t *testing.T) {
			store := newStore(t, nacostest.Real(t))
			service := serving(t, store)
			each(store.Links, (*faultproxy.Proxy).BlackHole)
			store.Put(sourcetest.Rules(2))
			time.Sleep(outage)
			service.Holds(1)
			each(store.Links, (*faultproxy.Proxy).Heal)
			service.Await(2)
		},
	}.run(t)
}

func killedAndRestarted(t *testing.T) {
	server := nacostest.StartRNacos(t)
	store := newStore(t, server)
	service := serving(t, store)
	server.Kill()
	service.AwaitStale()
	service.Holds(1)
	server.Start()
	store.Put(sourcetest.Rules(2))
	service.Await(2)
}

func restartedEmpty(t *testing.T) {
	server := nacostest.StartRNacos(t)
	store := newStore(t, server)
	service := serving(t, store)
	server.Kill()
	server.Wipe()
	server.Start()
	service.AwaitMissing(1)
	store.Put(sourcetest.Rules(2))
	service.Await(2)
}

func restartedWithoutTokens(t *testing.T) {
	server := nacostest.StartRNacos(t, nacostest.RequireLogin)
	store := newStore(t, server)
	service := serving(t, store)
	server.Kill()
	server.Wipe()
	server.Start()
	store.Put(sourcetest.Rules(2))
	service.Await(2)
}

func tokenExpired(t *testing.T) {
	server := nacostest.StartRNacos(t, nacostest.RequireLogin, "RNACOS_API_LOGIN_TIMEOUT=15")
	store := newStore(t, server)
	service := serving(t, store)
	logins := store.Links[0]
	logins.Cut()
	time.Sleep(12 * time.Second) // most of the token's life
	service.AwaitStale()
	store.Put(sourcetest.Rules(2))
	service.Holds(1)
	logins.Heal()
	service.Await(2)
}

// Nacos keeps no history by which to tell this from a loss.
func deletedWhileCutOff(t *testing.T) {
	store := newStore(t, nacostest.Real(t))
	service := serving(t, store)
	each(store.Links, (*faultproxy.Proxy).Cut)
	service.AwaitStale()
	store.Delete()
	each(store.Links, (*faultproxy.Proxy).Heal)
	service.AwaitMissing(1)
}

// The SDK gets over so short a break without an error.
func lostInABlink(t *testing.T) {
	double := startDouble(t)
	store := newStore(t, double)
	service := serving(t, store)
	each(store.Links, (*faultproxy.Proxy).Cut)
	double.Wipe()
	each(store.Links, (*faultproxy.Proxy).Heal)
	service.AwaitMissing(1)

	store.Put(sourcetest.Rules(2))
	service.Await(2)
	service.ExpectLifting()
	store.Delete()
	service.AwaitNone()
}

func keyFileGone(t *testing.T) {
	double, config, files := startTLSDouble(t, tls.RequireAndVerifyClientCert)
	proxied, links := nacostest.Behind(t, double)
	config.Addresses, config.TLS = proxied.Addresses, &files
	f := follow(t, config)
	f.await(config.DataIDs[0] + "=1")

	// The SDK reconnects at once, and would exit if it looked for this file.
	if err := os.Rename(files.KeyFile, files.KeyFile+".old"); err != nil {
		t.Fatal(err)
	}
	each(links, (*faultproxy.Proxy).Cut)
	testenv.Eventually(t, sourcetest.Convergence, "the lost key to be reported", func() bool { return watcher.IsPermanent(f.Health().Err) })
	each(links, (*faultproxy.Proxy).Heal)
	if err := os.Rename(files.KeyFile+".old", files.KeyFile); err != nil {
		t.Fatal(err)
	}
	double.Put(config.DataIDs[0], "2")
	f.await(config.DataIDs[0] + "=2")
}

func TestAnotherAddressTakesOver(t *testing.T) {
	onBoth(t, func(t *testing.T, server nacostest.Server) {
		hung, hungLinks := nacostest.Behind(t, server)
		first, firstLinks := nacostest.Behind(t, server)
		second, secondLinks := nacostest.Behind(t, server)
		each(hungLinks, (*faultproxy.Proxy).BlackHole)
		each(secondLinks, (*faultproxy.Proxy).Cut)
		id := nacostest.NewDataID(t, server)
		config := configFor(first, id)
		config.Addresses = slices.Concat(hung.Addresses, first.Addresses, second.Addresses)

		server.Put(id, "1")
		f := follow(t, config)
		f.await(id + "=1")
		each(secondLinks, (*faultproxy.Proxy).Heal)
		each(firstLinks, (*faultproxy.Proxy).Cut)
		server.Put(id, "2")
		f.await(id + "=2")
	})
}

func TestCloseAfterAReconnectLeavesNothingRunning(t *testing.T) {
	t.Run("double", func(t *testing.T) { sourcetest.LeavesNothingRunning(t, newStore(t, startDouble(t))) })
	t.Run("real", func(t *testing.T) { sourcetest.LeavesNothingRunning(t, newStore(t, nacostest.Real(t))) })
}
