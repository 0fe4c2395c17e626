// Package nacostest gives tests and benchmarks a server that speaks the Nacos
// protocol: a double in this process, r-nacos on loopback, or whatever Nacos
// the environment names. Whatever it starts stops when the test ends.
package nacostest

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/nacosclient"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

const (
	patience       = 30 * time.Second
	grpcPortOffset = 1000
)

// A Server holds documents in DEFAULT_GROUP. Its methods fail the test on an
// error, and are safe for concurrent use.
type Server interface {
	// Config reaches the server. Its one address is "host:port", and the gRPC
	// port is 1000 higher.
	Config() nacosclient.Config
	Put(dataID, content string)
	Delete(dataID string)
}

// Real returns the Nacos at HOTLIMIT_TEST_NACOS, a "host:port", with the
// optional HOTLIMIT_TEST_NACOS_USERNAME, _PASSWORD and _NAMESPACE. If that is
// unset it starts r-nacos.
func Real(t testing.TB) Server {
	t.Helper()
	const variable = "HOTLIMIT_TEST_NACOS"
	if os.Getenv(variable) == "" {
		return StartRNacos(t)
	}
	return Connect(t, nacosclient.Config{
		Addresses: []string{os.Getenv(variable)},
		Namespace: os.Getenv(variable + "_NAMESPACE"),
		Username:  os.Getenv(variable + "_USERNAME"),
		Password:  os.Getenv(variable + "_PASSWORD"),
	})
}

// NewDataID returns a data id that nothing else uses, and deletes its document
// when the test ends. Tests must not share one even across servers, as the SDK
// limits reads by data id across the process.
func NewDataID(t testing.TB, server Server) string {
	id := "hotlimit-test-" + rand.Text()
	t.Cleanup(func() { server.Delete(id) })
	return id
}

// Behind puts a proxy in front of both ports of server, and returns a config
// that goes through them. The HTTP port's proxy comes first.
func Behind(t testing.TB, server Server) (nacosclient.Config, []*faultproxy.Proxy) {
	t.Helper()
	config := server.Config()
	front, back := ReserveAddr(t), config.Addresses[0]
	config.Addresses = []string{front}
	return config, []*faultproxy.Proxy{
		faultproxy.NewAt(t, front, back),
		faultproxy.NewAt(t, GRPCAddr(t, front), GRPCAddr(t, back)),
	}
}

// ReserveAddr is [testenv.ReserveAddr] for an HTTP address and its gRPC port.
func ReserveAddr(t testing.TB) string {
	t.Helper()
	return testenv.ReserveAddr(t, grpcPortOffset)
}

// GRPCAddr returns the gRPC address that goes with an HTTP address.
func GRPCAddr(t testing.TB, addr string) string {
	t.Helper()
	host, port, err := net.SplitHostPort(addr)
	check(t, err)
	number, err := strconv.Atoi(port)
	check(t, err)
	return net.JoinHostPort(host, strconv.Itoa(number+grpcPortOffset))
}

// Connect returns the running server that config reaches, which may name any
// namespace and group. It writes over gRPC, the one way that all versions share.
func Connect(t testing.TB, config nacosclient.Config) Server { return newRemote(t, config) }

type remote struct {
	t      testing.TB
	config nacosclient.Config

	mu     sync.Mutex
	client *nacosclient.Client // nil until the first write
}

func newRemote(t testing.TB, config nacosclient.Config) *remote {
	r := &remote{t: t, config: config}
	t.Cleanup(r.disconnect)
	return r
}

func (r *remote) Config() nacosclient.Config { return r.config }

func (r *remote) Put(dataID, content string) {
	r.t.Helper()
	check(r.t, r.write(func(ctx context.Context) error { return r.client.Overwrite(ctx, dataID, content) }))
}

func (r *remote) Delete(dataID string) {
	r.t.Helper()
	check(r.t, r.write(func(ctx context.Context) error { return r.client.Delete(ctx, dataID) }))
}

func (r *remote) write(send func(context.Context) error) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), patience) // t.Context has ended by cleanup
	defer cancel()
	if r.client == nil {
		if r.client, err = nacosclient.Dial(ctx, r.config); err != nil {
			return err
		}
	}
	return send(ctx)
}

func (r *remote) disconnect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client != nil {
		r.client.Close()
		r.client = nil
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
