package nacos_test

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/internal/testcert"
	"github.com/hotlimit/hotlimit/internal/tlsfiles"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/nacos"
)

func wantRefusal(t *testing.T, config nacos.Config, cause string) {
	t.Helper()
	_, err := readOnce(t, config)
	if !watcher.IsPermanent(err) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want a permanent error with %q", err, cause)
	}
	if config.Password != "" && strings.Contains(err.Error(), config.Password) {
		t.Errorf("the password is in: %v", err)
	}
}

func wantDocument(t *testing.T, config nacos.Config) {
	t.Helper()
	if state, err := readOnce(t, config); err != nil || len(state.Documents) != 1 {
		t.Fatalf("read %d documents: %v", len(state.Documents), err)
	}
}

func TestLogin(t *testing.T) {
	check := func(t *testing.T, server nacostest.Server) {
		id := nacostest.NewDataID(t, server)
		server.Put(id, "[]")
		config := configFor(server.Config(), id)
		wantDocument(t, config)
		config.Password = "not-the-password"
		wantRefusal(t, config, "wrong user name or password")
		if _, reconnects := server.(*nacostest.RNacos); canBreakLinks || !reconnects { // its refusals make the SDK reconnect
			config.Username, config.Password = "", ""
			wantRefusal(t, config, "access denied")
		}
	}
	t.Parallel()
	cases{
		"double": func(t *testing.T) {
			check(t, nacostest.StartDouble(t, nacostest.DoubleOptions{Username: "me", Password: "a&b=c +%é"}))
		},
		"r-nacos": func(t *testing.T) { check(t, nacostest.StartRNacos(t, nacostest.RequireLogin)) },
	}.run(t)
}

func TestLoginFollowsNoRedirect(t *testing.T) {
	var visits atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer elsewhere.Close()
	redirector := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirector.Close()
	addr := nacostest.ReserveAddr(t)
	faultproxy.NewAt(t, addr, redirector.Listener.Addr().String())
	faultproxy.NewAt(t, nacostest.GRPCAddr(t, addr), nacostest.GRPCAddr(t, startDouble(t).Config().Addresses[0]))

	_, err := readOnce(t, nacos.Config{Addresses: []string{addr}, DataIDs: []string{"rules"}, Username: "me", Password: "hunter2"})
	if err == nil || !strings.Contains(err.Error(), "HTTP 307") || visits.Load() != 0 {
		t.Errorf("got %v, and %d visits elsewhere", err, visits.Load())
	}
}

// startTLSDouble returns a double that holds one document, the config that
// finds it, and files that serve as CA and as either side's identity.
func startTLSDouble(t *testing.T, clientAuth tls.ClientAuthType) (*nacostest.Double, nacos.Config, nacos.TLS) {
	cert, key := testcert.New(t)
	settings, err := tlsfiles.Load(cert, cert, key)
	if err != nil {
		t.Fatal(err)
	}
	settings.ClientAuth, settings.ClientCAs = clientAuth, settings.RootCAs
	double := nacostest.StartDouble(t, nacostest.DoubleOptions{Username: "me", Password: "hunter2", TLS: settings})
	id := nacostest.NewDataID(t, double)
	double.Put(id, "1")
	return double, configFor(double.Config(), id), nacos.TLS{CAFile: cert, CertFile: cert, KeyFile: key}
}

func TestTheServerIsVerifiedByDefault(t *testing.T) {
	double, config, files := startTLSDouble(t, tls.NoClientCert)
	otherCA, _ := testcert.New(t)
	for _, config.TLS = range []*nacos.TLS{{}, {CAFile: otherCA}} {
		wantRefusal(t, config, "unknown authority")
	}
	config.Addresses, config.TLS = []string{"https://" + config.Addresses[0]}, nil
	wantRefusal(t, config, "unknown authority")
	if logins := double.Count("login"); logins != 0 {
		t.Errorf("the password went to an unverified server %d times", logins)
	}
	for _, config.TLS = range []*nacos.TLS{{CAFile: files.CAFile}, {InsecureSkipVerify: true}} {
		wantDocument(t, config)
	}
}

func TestBadCertificateFilesAreNamed(t *testing.T) {
	_, config, files := startTLSDouble(t, tls.NoClientCert)
	_, otherKey := testcert.New(t)
	absent := filepath.Join(t.TempDir(), "absent.pem")
	for cause, settings := range map[string]nacos.TLS{
		absent:                            {CAFile: absent},
		"holds no PEM certificate":        {CAFile: files.KeyFile},
		"client certificate " + absent:    {CertFile: absent, KeyFile: files.KeyFile},
		"private key does not match":      {CertFile: files.CertFile, KeyFile: otherKey},
		"certificate file and a key file": {CertFile: files.CertFile},
	} {
		config.TLS = &settings
		wantRefusal(t, config, cause)
	}
}

func TestMutualTLS(t *testing.T) {
	double, config, files := startTLSDouble(t, tls.RequireAndVerifyClientCert)
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	config.TLS = &nacos.TLS{CAFile: files.CAFile}
	if _, err := readOnce(t, config); err == nil {
		t.Error("read without a client certificate")
	}

	config.TLS = &files
	f := follow(t, config)
	f.await(config.DataIDs[0] + "=1")
	double.Put(config.DataIDs[0], "2")
	f.await(config.DataIDs[0] + "=2")

	f.Close()
	if left, err := os.ReadDir(temp); err != nil || len(left) != 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
