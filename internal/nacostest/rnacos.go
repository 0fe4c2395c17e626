package nacostest

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hotlimit/hotlimit/internal/nacosclient"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

// Settings for [StartRNacos].
const (
	// RequireLogin turns authentication on. Config then holds the credentials.
	RequireLogin = "RNACOS_ENABLE_OPEN_API_AUTH=true"
	// Console serves the web console at [RNacos.ConsoleAddr], with no captcha.
	Console = "RNACOS_CONSOLE_ENABLE_CAPTCHA=false"
)

// AdminName is the user that r-nacos starts with.
const AdminName = "admin"

// An RNacos is one r-nacos process on loopback. It needs rnacos on PATH.
type RNacos struct {
	*remote
	ConsoleAddr   string // empty without [Console]
	AdminPassword string

	program, dir string
	env          []string
	process      *exec.Cmd
	exited       chan struct{}
}

// StartRNacos starts an empty server. Each setting is an environment variable.
func StartRNacos(t testing.TB, settings ...string) *RNacos {
	t.Helper()
	r := &RNacos{program: testenv.Program(t, "rnacos"), dir: t.TempDir(), AdminPassword: rand.Text()}
	addr, consolePort := FreeAddr(t), "0"
	if slices.Contains(settings, Console) {
		r.ConsoleAddr = testenv.FreeAddr(t)
		consolePort = port(t, r.ConsoleAddr)
	}
	r.env = append([]string{
		"RNACOS_SDK_HOST=127.0.0.1",
		"RNACOS_CONSOLE_HOST=127.0.0.1",
		"RNACOS_HTTP_PORT=" + port(t, addr),
		"RNACOS_HTTP_CONSOLE_PORT=" + consolePort,
		"RNACOS_DATA_DIR=" + filepath.Join(r.dir, "data"),
		"RNACOS_INIT_ADMIN_USERNAME=" + AdminName,
		"RNACOS_INIT_ADMIN_PASSWORD=" + r.AdminPassword,
		"RNACOS_HTTP_WORKERS=1",
		"RUST_LOG=warn",
	}, settings...)
	config := nacosclient.Config{Addresses: []string{addr}}
	if slices.Contains(settings, RequireLogin) {
		config.Username, config.Password = AdminName, r.AdminPassword
	}
	r.remote = newRemote(t, config)
	t.Cleanup(r.Kill)
	r.Start()
	return r
}

// Start starts a killed server at the same address, and waits until it takes writes.
func (r *RNacos) Start() {
	r.t.Helper()
	log, err := os.Create(filepath.Join(r.dir, "log"))
	check(r.t, err)
	defer log.Close()
	process, exited := exec.Command(r.program), make(chan struct{})
	process.Dir, process.Env, process.Stdout, process.Stderr = r.dir, r.env, log, log
	check(r.t, process.Start())
	r.process, r.exited = process, exited
	go func() {
		_ = process.Wait() // Kill ends it, so its status says nothing.
		close(exited)
	}()
	// Its ports open before it has elected itself leader and made its user.
	testenv.Eventually(r.t, 2*patience, "r-nacos to take a write", func() bool {
		select {
		case <-exited:
			output, err := os.ReadFile(log.Name())
			r.t.Fatalf("r-nacos exited: %s (%v)", output, err)
		default:
		}
		return r.write(func(ctx context.Context) error { return r.client.Overwrite(ctx, "ready", "[]") }) == nil
	})
}

// Kill ends the process at once, if it runs. Its data stays on disk.
func (r *RNacos) Kill() {
	r.disconnect()
	if r.process != nil {
		_ = r.process.Process.Kill() // It fails only if the process has already ended.
		<-r.exited
		r.process = nil
	}
}

// Wipe erases the documents and tokens of a killed server.
func (r *RNacos) Wipe() {
	r.t.Helper()
	check(r.t, os.RemoveAll(filepath.Join(r.dir, "data")))
}

func port(t testing.TB, addr string) string {
	_, port, err := net.SplitHostPort(addr)
	check(t, err)
	return port
}
