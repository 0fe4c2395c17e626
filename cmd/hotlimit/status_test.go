package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hotlimit/hotlimit/internal/memsource"
	"github.com/hotlimit/hotlimit/internal/monitortest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/monitor/page"
	"github.com/hotlimit/hotlimit/registry"
)

// serveStatus returns the address of an instance, which is also its name in the output.
func serveStatus(t *testing.T, handler http.Handler) string {
	mux := http.NewServeMux()
	mux.Handle("/status", handler)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String() + "/status"
}

func awaitStatus(t *testing.T, phrase string, urls ...string) result {
	t.Helper()
	var r result
	testenv.Eventually(t, monitortest.Patience, phrase, func() bool {
		r = shell{t: t}.run(append([]string{"status"}, urls...)...)
		return strings.Contains(strings.Join(strings.Fields(r.stdout), " "), phrase)
	})
	return r
}

func TestStatusOfAFleet(t *testing.T) {
	t.Parallel()
	store := monitortest.StartEtcd(t)
	first := store.Put("orders", hundred)
	lagging := store.Open()
	a, b := serveStatus(t, page.Handler(store.Open())), serveStatus(t, page.Handler(lagging))
	row := func(name, version string) string { return fmt.Sprintf("%s %s 1 ", name, version) }
	awaitStatus(t, row(b, first), "http://"+a, b).want(exitOK, a, "ok")

	bad := store.Put("orders", broken)
	awaitStatus(t, "edit refused", a).want(exitOK, "version "+bad+" of /rules/orders was refused", "count")

	must(t, lagging.Close())
	second := store.Put("orders", five)
	awaitStatus(t, row(a, second), a, b).want(exitRefused, "disagree")

	other := store.Put("users", `[]`)
	awaitStatus(t, "2 documents", a, b).want(exitRefused,
		"/rules/orders: version "+first+" on "+b, "/rules/orders: version "+second+" on "+a, "/rules/users: version "+other+" on "+a)

	store.Stop()
	awaitStatus(t, "stale", a).want(exitRefused, "last answered", "the source is stale on 1 of 1")
}

func TestStatusComparesRulesGivenInCode(t *testing.T) {
	serve := func(document string, opts ...registry.Option) string {
		return serveStatus(t, page.Handler(monitortest.New(t, document, opts...)))
	}
	sh := shell{t: t}
	sh.run("status", serve(hundred), serve("// the same\n"+hundred)).want(exitOK)
	sh.run("status", serve(hundred), serve(five)).want(exitRefused, "2 different sets of rules")
	awaitStatus(t, "Redis away", serve(`{"resource":"a","count":1,"clusterMode":true}`, monitortest.DeadRedis(t, secret))).want(exitOK)
}

func TestStatusNamesAnUnusableSnapshot(t *testing.T) {
	store := memsource.New("memory://rules")
	store.Put("orders", hundred)
	reg := monitortest.Open(t, store, registry.WithSnapshot(t.TempDir()))
	awaitStatus(t, "no snapshot", serveStatus(t, page.Handler(reg))).want(exitOK, "the snapshot is unusable")
}

func TestStatusOfWhatIsNoStatusPage(t *testing.T) {
	says := func(body string) string {
		return serveStatus(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
	}
	good := serveStatus(t, page.Handler(monitortest.New(t, hundred)))
	hangs := serveStatus(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	sh := shell{t: t}
	sh.run("status").want(exitTrouble, "usage")
	sh.run("status", "etcd://u:"+secret+"@127.0.0.1/x").want(exitTrouble, "URL 1: expected")
	sh.run("status", good, "http://u:"+secret+"@"+testenv.ReserveAddr(t)+"/?token="+secret).want(exitTrouble, "ok", "no answer", "refused")
	sh.run("status", good+"/wrong").want(exitTrouble, "404")
	sh.run("status", says("<html>")).want(exitTrouble, "not a hotlimit status page")
	sh.run("status", says("{}")).want(exitTrouble, "not a hotlimit status page")
	sh.run("status", says(`{"format":2}`)).want(exitTrouble, "newer hotlimit")
	sh.run("status", "--timeout=50ms", hangs).want(exitTrouble, "see --timeout")
	escapes := says(`{"format":1,"fingerprint":"\u001b[2J","source":{"stale":true,"error":"\u001b[2J","documents":[{"name":"\u001b[2J","version":"\u001b[2J","missing":true}]}}`)
	if r := sh.run("status", escapes).want(exitRefused); strings.Contains(r.stdout, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", r.stdout)
	}
}

func TestStatusBehindALogin(t *testing.T) {
	status := page.Handler(monitortest.New(t, hundred))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		status.ServeHTTP(w, r)
	}))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	with := func(prefix string) shell {
		return shell{t: t, env: map[string]string{prefix + "USERNAME": "ops", prefix + "PASSWORD": secret}}
	}
	with("HOTLIMIT_STATUS_").run("status", server.URL).want(exitTrouble, "certificate")
	with("HOTLIMIT_STATUS_").run("status", "--ca-file", authority, server.URL).want(exitOK)
	with("HOTLIMIT_").run("status", "--ca-file", authority, server.URL).want(exitTrouble, "401") // the store's login is not sent
}
