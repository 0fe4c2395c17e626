package apollo_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/apollotest"
	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/internal/testcert"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/internal/tlsfiles"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/apollo"
)

const namespace = "rules.json"

func configFor(addresses ...string) apollo.Config {
	return apollo.Config{Addresses: addresses, AppID: apollotest.AppID, Namespaces: []string{namespace}}
}

func newStore(t *testing.T, options apollotest.Options) sourcetest.Store {
	double := apollotest.Start(t, options)
	link := faultproxy.New(t, double.Addr())
	config := configFor(link.Addr())
	config.Secret = options.Secret
	return sourcetest.Store{
		Source: apollo.New(config),
		Put:    func(data string) { double.Put(namespace, data) },
		Delete: func() { double.Delete(namespace) },
		Links:  []*faultproxy.Proxy{link},
	}
}

func readOnce(t *testing.T, config apollo.Config) (watcher.State, error) {
	ctx, cancel := context.WithTimeout(t.Context(), sourcetest.Convergence)
	defer cancel()
	return watcher.Read(ctx, apollo.New(config))
}

func wantRefusal(t *testing.T, config apollo.Config, cause string) {
	t.Helper()
	_, err := readOnce(t, config)
	if !watcher.IsPermanent(err) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want a permanent error with %q and no secret", err, cause)
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	sourcetest.Run(t, func(t *testing.T) sourcetest.Store { return newStore(t, apollotest.Options{Secret: "hunter2"}) })
}

func TestCloseLeavesNothingRunning(t *testing.T) {
	sourcetest.LeavesNothingRunning(t, newStore(t, apollotest.Options{}))
}

func TestServerModes(t *testing.T) {
	sourcetest.Together(t, map[string]apollotest.Options{
		"incremental sync":  {Incremental: true},
		"a cache that lags": {StaleCache: true},
	}, func(t *testing.T, options apollotest.Options) {
		store := newStore(t, options)
		service := sourcetest.Start(t, store.Source)
		for edit := 1; edit <= 3; edit++ {
			store.Put(sourcetest.Rules(edit))
			service.Await(edit)
		}
	})
}

func TestSeveralNamespacesOfProperties(t *testing.T) {
	double := apollotest.Start(t, apollotest.Options{})
	double.PutProperties("application", map[string]string{"limits": "[1]", "other": "x"})
	double.PutProperties("shared", map[string]string{"limits": ""})
	double.PutProperties("unrelated", map[string]string{})
	config := configFor(double.Addr())
	config.Key, config.Namespaces = "limits", []string{"unrelated", "shared", "unreleased", "application.properties", "shared"}
	state, err := readOnce(t, config)
	var got []string
	for _, doc := range state.Documents {
		got = append(got, fmt.Sprintf("%s@%s=%s", doc.Name, doc.Version, doc.Data))
	}
	const want = "[application@release+1=[1] shared@release+2=] [unrelated unreleased]"
	if got := fmt.Sprint(got, state.Absent); got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestAnotherAddressTakesOver(t *testing.T) {
	double := apollotest.Start(t, apollotest.Options{})
	hung, first, second := faultproxy.New(t, double.Addr()), faultproxy.New(t, double.Addr()), faultproxy.New(t, double.Addr())
	hung.BlackHole()
	second.Cut()
	double.Put(namespace, sourcetest.Rules(1))
	service := sourcetest.Start(t, apollo.New(configFor(hung.Addr(), first.Addr(), second.Addr())))
	second.Heal()
	first.Cut()
	double.Put(namespace, sourcetest.Rules(2))
	service.Await(2)
}

func TestAGatewaysAnswerLiftsNoRules(t *testing.T) {
	t.Parallel()
	var visits atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer elsewhere.Close()
	text := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
	}
	sourcetest.Together(t, map[string]http.Handler{
		"404":          http.NotFoundHandler(),
		"a redirect":   http.RedirectHandler(elsewhere.URL, http.StatusFound),
		"a login page": text("<html>"),
		"other JSON":   text("{}"),
	}, func(t *testing.T, gateway http.Handler) {
		double := apollotest.Start(t, apollotest.Options{})
		double.Put(namespace, sourcetest.Rules(1))
		service := sourcetest.Start(t, apollo.New(configFor(double.Addr())))
		double.Override(gateway)
		service.AwaitStale()
		service.Holds(1)
		double.Override(nil)
		double.Put(namespace, sourcetest.Rules(2))
		service.Await(2)
	})
	if visits.Load() != 0 {
		t.Errorf("followed %d redirects", visits.Load())
	}
}

func TestPollsThatAreNotHeldArePaced(t *testing.T) {
	t.Parallel()
	var polls atomic.Int32
	double := apollotest.Start(t, apollotest.Options{})
	double.Override(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("notifications") == "[]" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		polls.Add(1)
		w.WriteHeader(http.StatusNotModified)
	}))
	began := time.Now()
	conn, err := apollo.New(configFor(double.Addr())).Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	testenv.Eventually(t, sourcetest.Convergence, "a third poll", func() bool { return polls.Load() >= 3 })
	if took := time.Since(began); took < 2*time.Second {
		t.Errorf("three polls in %v", took)
	}
}

func TestAWrongAccessKeyIsNamed(t *testing.T) {
	config := configFor(apollotest.Start(t, apollotest.Options{Secret: "right"}).Addr())
	for _, config.Secret = range []string{"", "hunter2"} {
		wantRefusal(t, config, "access key")
	}
}

func TestTheServerIsVerifiedByDefault(t *testing.T) {
	cert, key := testcert.New(t)
	settings, err := tlsfiles.Load(cert, cert, key)
	if err != nil {
		t.Fatal(err)
	}
	double := apollotest.Start(t, apollotest.Options{TLS: settings})
	double.Put(namespace, "[]")
	wantRefusal(t, configFor("https://"+double.Addr()), "unknown authority")

	config := configFor(double.Addr())
	config.TLS = settings
	if state, err := readOnce(t, config); err != nil || len(state.Documents) != 1 {
		t.Errorf("read %d documents: %v", len(state.Documents), err)
	}
}

func TestInvalidSettingsAreNamed(t *testing.T) {
	addr := apollotest.Start(t, apollotest.Options{}).Addr()
	for cause, spoil := range map[string]func(*apollo.Config){
		"no address":         func(c *apollo.Config) { c.Addresses = nil },
		"an app id":          func(c *apollo.Config) { c.AppID = "" },
		"a namespace":        func(c *apollo.Config) { c.Namespaces = nil },
		`".."`:               func(c *apollo.Config) { c.Cluster = ".." },
		`"a/b"`:              func(c *apollo.Config) { c.Namespaces = []string{"a/b"} },
		"credentials do not": func(c *apollo.Config) { c.Addresses = []string{"me:hunter2@" + addr} },
	} {
		config := configFor(addr)
		spoil(&config)
		wantRefusal(t, config, cause)
	}
}

func TestLocation(t *testing.T) {
	config := configFor("https://b/apollo", "a:8080") // in any order
	config.Secret, config.Key, config.Namespaces = "hunter2", "limits", []string{"y", "x"}
	const want = "apollo://a:8080,b/shop/default/x,y?key=limits"
	if got := apollo.New(config).Location(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
