package nacosclient_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/logger"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/hotlimit/hotlimit/internal/nacosclient"
	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

// useOnce logs in, listens, writes, reads and disconnects.
func useOnce(t *testing.T, double *nacostest.Double) {
	t.Helper()
	id := nacostest.NewDataID(t, double)
	client, err := nacosclient.Dial(t.Context(), double.Config())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	changed, err := client.Listen(id)
	if err := errors.Join(err, client.Publish(t.Context(), id, "[]", "")); err != nil {
		t.Fatal(err)
	}
	select {
	case <-changed:
	case <-time.After(10 * time.Second):
		t.Fatal("the listener never fired")
	}
	awaitContent(t, client, id, "[]")
}

func startGuardedDouble(t *testing.T) *nacostest.Double {
	return nacostest.StartDouble(t, nacostest.DoubleOptions{Username: "me", Password: "hunter2"})
}

func TestCloseLeavesNothingRunning(t *testing.T) {
	double := startGuardedDouble(t)
	before := goleak.IgnoreCurrent()
	useOnce(t, double)
	testenv.Eventually(t, 10*time.Second, "the session to end", func() bool { return double.Sessions() == 0 })
	goleak.VerifyNone(t, before)
}

// The SDK's defaults act on a fresh process: it prints to standard error, and
// makes folders beside the program. So this runs in one.
func TestNothingIsPrintedOrWritten(t *testing.T) {
	const inChild = "HOTLIMIT_TEST_CHILD"
	if os.Getenv(inChild) != "" {
		useOnce(t, startGuardedDouble(t))
		return
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	child := exec.CommandContext(t.Context(), program, "-test.run=^"+t.Name()+"$")
	child.Args[0], child.Dir = filepath.Join(home, "service"), home
	child.Env = append(os.Environ(), inChild+"=1", "HOME="+home, "TMPDIR="+home)
	var stderr strings.Builder
	child.Stderr = &stderr
	stdout, err := child.Output()
	if err != nil || stderr.Len() > 0 || !strings.HasPrefix(string(stdout), "PASS\n") {
		t.Errorf("%v: %s%s", err, stdout, &stderr)
	}
	if left, err := os.ReadDir(home); err != nil || len(left) != 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestTheApplicationKeepsItsSDKLogger(t *testing.T) {
	core, logged := observer.New(zap.InfoLevel)
	defer logger.SetLogger(logger.GetLogger())
	logger.SetLogger(&logger.NacosLogger{Logger: zap.New(core).Sugar()})
	useOnce(t, startGuardedDouble(t))

	logger.Warn("the application's own")
	var alarms []string
	for _, entry := range logged.All() {
		if entry.Level >= zap.WarnLevel && (strings.Contains(entry.Message, "file") || strings.Contains(entry.Message, "own")) {
			alarms = append(alarms, entry.Message)
		}
	}
	if got := fmt.Sprint(alarms); !strings.Contains(got, "the application's own") || strings.Contains(got, "file") {
		t.Errorf("the application's log has %q", alarms)
	}
}

func TestTheEnvironmentLeadsToNoOtherHost(t *testing.T) {
	var visits atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer other.Close()
	t.Setenv("ALIBABA_CLOUD_CREDENTIALS_URI", other.URL)
	t.Setenv("nacos_remote_client_rpc_tls_enable", "true") // the double speaks no TLS
	useOnce(t, startGuardedDouble(t))
	if visits.Load() != 0 {
		t.Errorf("%d requests went to another host", visits.Load())
	}
}
