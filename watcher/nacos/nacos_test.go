package nacos_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/nacos"
)

// onBoth runs test against the double, and against r-nacos or the Nacos that
// HOTLIMIT_TEST_NACOS names.
func onBoth(t *testing.T, test func(*testing.T, nacostest.Server)) {
	t.Parallel()
	cases{
		"double": func(t *testing.T) { test(t, startDouble(t)) },
		"real":   func(t *testing.T) { test(t, nacostest.Real(t)) },
	}.run(t)
}

func TestContract(t *testing.T) {
	onBoth(t, func(t *testing.T, server nacostest.Server) {
		sourcetest.Run(t, func(t *testing.T) sourcetest.Store {
			store := newStore(t, server)
			if !canBreakLinks {
				store.Links = nil
			}
			return store
		})
	})
}

func TestSeveralDataIDs(t *testing.T) {
	onBoth(t, func(t *testing.T, server nacostest.Server) {
		ids := []string{nacostest.NewDataID(t, server), nacostest.NewDataID(t, server), nacostest.NewDataID(t, server)}
		slices.Sort(ids)
		a, b, c := ids[0], ids[1], ids[2]
		server.Put(a, "1")
		server.Put(b, "1")
		f := follow(t, configFor(server.Config(), c, b, a, b))
		f.await(a + "=1 " + b + "=1")

		for _, id := range ids {
			server.Put(id, "2")
		}
		f.await(a + "=2 " + b + "=2 " + c + "=2")
		server.Delete(b)
		f.await(a + "=2 " + c + "=2")
		f.hadNoOutage()
	})
}

func TestPublicIsTheDefaultNamespace(t *testing.T) {
	onBoth(t, func(t *testing.T, server nacostest.Server) {
		unnamed := server.Config()
		unnamed.Namespace = ""
		server = nacostest.Connect(t, unnamed)
		id := nacostest.NewDataID(t, server)
		config := configFor(unnamed, id)
		config.Namespace = "public"

		server.Put(id, "1")
		f := follow(t, config)
		f.await(id + "=1")
		server.Put(id, "2")
		f.await(id + "=2")
	})
}

func TestNamespaceAndGroupPickTheDocument(t *testing.T) {
	onBoth(t, func(t *testing.T, server nacostest.Server) {
		place := server.Config()
		place.Namespace, place.Group = "hotlimit-test", "SHOP"
		elsewhere := nacostest.Connect(t, place)
		id := nacostest.NewDataID(t, elsewhere)
		server.Put(id, "default")
		defer server.Delete(id)
		config := configFor(place, id)
		config.Group = place.Group

		f := follow(t, config)
		f.await("")
		elsewhere.Put(id, "shop")
		f.await(id + "=shop")
	})
}

// A delete and a create that land within one round of the SDK leave the
// checksum as it was, and r-nacos forgets the subscribers of a deleted document.
func TestQuickDeleteThenCreate(t *testing.T) {
	onBoth(t, func(t *testing.T, server nacostest.Server) {
		store := newStore(t, server)
		service := serving(t, store)
		service.ExpectLifting()
		const last = 6 // The edits differ, so that only this one shows that no deletion is on its way.
		for n := 2; n <= last; n++ {
			store.Delete()
			store.Put(sourcetest.Rules(n))
		}
		service.Await(last)
		store.Put(sourcetest.Rules(last + 1))
		service.Await(last + 1)
	})
}

func TestRemappedGRPCPort(t *testing.T) {
	double := startDouble(t)
	id := nacostest.NewDataID(t, double)
	double.Put(id, "1")
	config := configFor(double.Config(), id)
	remapped := faultproxy.New(t, nacostest.GRPCAddr(t, config.Addresses[0]))
	if _, err := fmt.Sscanf(remapped.Addr(), "127.0.0.1:%d", &config.GRPCPort); err != nil {
		t.Fatal(err)
	}
	config.Addresses = []string{nacostest.ReserveAddr(t)}
	follow(t, config).await(id + "=1")
}

func TestLocation(t *testing.T) {
	for want, config := range map[string]nacos.Config{
		"nacos://nacos:8848/DEFAULT_GROUP/rules": {
			Addresses: []string{"nacos"}, Namespace: "public", DataIDs: []string{"rules"}, Username: "u", Password: "p",
		},
		"nacos://[::1]:8848,a:1/SHOP/x,y?namespace=dev": {
			Addresses: []string{"https://a:1/nacos", "[::1]"}, Namespace: "dev", Group: "SHOP", DataIDs: []string{"y", "x"},
		},
		"nacos://invalid-address/DEFAULT_GROUP/a%0Ab": {Addresses: []string{"u:secret@nacos"}, DataIDs: []string{"a\nb"}},
	} {
		if got := nacos.New(config).Location(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestInvalidSettingsAreNamed(t *testing.T) {
	nothingThere := nacostest.ReserveAddr(t)
	for want, spoil := range map[string]func(*nacos.Config){
		"no address":          func(c *nacos.Config) { c.Addresses = nil },
		"no data id":          func(c *nacos.Config) { c.DataIDs = nil },
		`data id "../rules"`:  func(c *nacos.Config) { c.DataIDs = []string{"ok", "../rules"} },
		"1 to 256 bytes":      func(c *nacos.Config) { c.DataIDs = []string{strings.Repeat("x", 257)} },
		`group "a b"`:         func(c *nacos.Config) { c.Group = "a b" },
		`namespace id "a@@b"`: func(c *nacos.Config) { c.Namespace = "a@@b" },
		"given together":      func(c *nacos.Config) { c.Password = "hunter2" },
		"address 2: want one": func(c *nacos.Config) { c.Addresses = append(c.Addresses, nothingThere+","+nothingThere) },
		"address 1: want one": func(c *nacos.Config) { c.Addresses = []string{"ftp://" + nothingThere} },
		"credentials do not":  func(c *nacos.Config) { c.Addresses = []string{"http://me:hunter2@" + nothingThere} },
		"gRPC port must be":   func(c *nacos.Config) { c.GRPCPort = 70000 },
	} {
		config := nacos.Config{Addresses: []string{nothingThere}, DataIDs: []string{"rules"}}
		spoil(&config)
		_, err := readOnce(t, config)
		if !watcher.IsPermanent(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want a permanent error with %q", err, want)
		}
	}
}

func TestAClosedPortIsNamed(t *testing.T) {
	addr := nacostest.ReserveAddr(t)
	_, err := readOnce(t, nacos.Config{Addresses: []string{addr}, DataIDs: []string{"rules"}})
	if err == nil || watcher.IsPermanent(err) || !strings.Contains(err.Error(), "gRPC port "+nacostest.GRPCAddr(t, addr)) {
		t.Errorf("got %v", err)
	}
}
