package nacostest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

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

const startTimeout = 15 * time.Second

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
}

// StartRNacos starts an empty server. Each setting is an environment variable.
func StartRNacos(t testing.TB, settings ...string) *RNacos {
	t.Helper()
	r := &RNacos{program: testenv.Program(t, "rnacos"), dir: t.TempDir(), AdminPassword: rand.Text()}
	addr, consolePort := ReserveAddr(t), "0"
	if slices.Contains(settings, Console) {
		r.ConsoleAddr = testenv.ReserveAddr(t)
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

// Start starts a killed server at the same address, and waits until it works.
// Now and then r-nacos comes up and never does, so it gets three tries.
func (r *RNacos) Start() {
	r.t.Helper()
	_, err := os.Stat(filepath.Join(r.dir, "data"))
	empty := errors.Is(err, fs.ErrNotExist)
	for range 3 {
		r.launch()
		if err = r.awaitService(); err == nil {
			return
		}
		r.Kill()
		output, _ := os.ReadFile(filepath.Join(r.dir, "log")) // launch made it
		r.t.Logf("r-nacos did not come up: %v\n%s", err, output)
		if empty {
			r.Wipe()
		}
	}
	r.t.Fatal("gave up on r-nacos")
}

func (r *RNacos) launch() {
	r.t.Helper()
	log, err := os.Create(filepath.Join(r.dir, "log"))
	check(r.t, err)
	defer log.Close()
	process := exec.Command(r.program)
	process.Dir, process.Env, process.Stdout, process.Stderr = r.dir, r.env, log, log
	check(r.t, process.Start())
	r.process = process
}

// awaitService waits until a write can be read back. The ports open earlier,
// before r-nacos has elected itself leader and made its user.
func (r *RNacos) awaitService() (err error) {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if err = r.write(r.roundTrip); err == nil {
			break
		}
		r.disconnect()
	}
	return err
}

func (r *RNacos) roundTrip(ctx context.Context) error {
	id := "ready-" + rand.Text()
	if err := r.client.Overwrite(ctx, id, "[]"); err != nil {
		return err
	}
	if content, err := r.client.Read(ctx, id); err != nil || content == "" {
		return cmp.Or(err, errors.New("a write was accepted and cannot be read"))
	}
	return r.client.Delete(ctx, id)
}

// Kill ends the process at once, if it runs. Its data stays on disk.
func (r *RNacos) Kill() {
	r.disconnect()
	if r.process != nil {
		_ = r.process.Process.Kill() // It fails only if the process has already ended.
		_ = r.process.Wait()         // It reports the kill.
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
