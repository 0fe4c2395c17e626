// Package embedetcd runs a real etcd server inside the process, on loopback,
// for tests and examples. Its data is temporary and is not synced to disk.
package embedetcd

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

const startTimeout = time.Minute

// A Server is one etcd member. Its methods are not safe for concurrent use.
type Server struct {
	addr string
	dir  string
	tune []func(*embed.Config)

	etcd    *embed.Etcd // nil while stopped
	mu      sync.Mutex  // guards serving, which etcd's goroutines add to
	serving []*grpc.Server
}

// Start runs a server on addr, or on a free loopback port if addr is empty,
// and returns once it serves gRPC and the JSON gateway. If the port is taken,
// the error matches syscall.EADDRINUSE. Each tune function may adjust the
// settings, at this start and at every restart.
func Start(addr string, tune ...func(*embed.Config)) (*Server, error) {
	// Another program can take a free port before etcd binds it.
	const tries = 5
	for try := 1; ; try++ {
		s, err := start(addr, tune)
		if addr != "" || try == tries || !errors.Is(err, syscall.EADDRINUSE) {
			return s, err
		}
	}
}

func start(addr string, tune []func(*embed.Config)) (*Server, error) {
	if addr == "" {
		// The gateway dials the configured address, so port 0 is resolved first.
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("start etcd: %w", err)
		}
		addr = listener.Addr().String()
		listener.Close()
	}
	dir, err := os.MkdirTemp("", "hotlimit-etcd-")
	if err != nil {
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	s := &Server{addr: addr, dir: dir, tune: tune}
	if err := s.Restart(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Addr returns the address that clients dial, as "127.0.0.1:PORT".
func (s *Server) Addr() string { return s.addr }

// Dir returns the data directory, which may be replaced while stopped.
func (s *Server) Dir() string { return s.dir }

// Etcd returns the running server, or nil while it is stopped.
func (s *Server) Etcd() *embed.Etcd { return s.etcd }

// Restart stops the server if it is running, and starts it on the same address
// with whatever is in its data directory.
func (s *Server) Restart() error {
	s.Stop()
	etcd, err := embed.StartEtcd(s.config())
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}
	s.etcd = etcd
	select {
	case <-etcd.Server.ReadyNotify():
		return nil
	case <-time.After(startTimeout):
		s.Stop()
		return fmt.Errorf("start etcd: not ready after %v", startTimeout)
	}
}

func (s *Server) config() *embed.Config {
	clients := []url.URL{{Scheme: "http", Host: s.addr}}
	peers := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir = s.dir
	config.ListenClientUrls, config.AdvertiseClientUrls = clients, clients
	config.ListenPeerUrls, config.AdvertisePeerUrls = peers, peers
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.UnsafeNoFsync = true
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.ServiceRegister = func(server *grpc.Server) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.serving = append(s.serving, server)
	}
	for _, tune := range s.tune {
		tune(config)
	}
	return config
}

// Stop drops every client and stops the server. It keeps the data.
func (s *Server) Stop() {
	if s.etcd == nil {
		return
	}
	// Left to itself, etcd waits several seconds for open watches to end.
	s.mu.Lock()
	for _, server := range s.serving {
		server.Stop()
	}
	s.serving = nil
	s.mu.Unlock()
	s.etcd.Close()
	s.etcd = nil
}

// Close stops the server and removes its data.
func (s *Server) Close() error {
	s.Stop()
	return os.RemoveAll(s.dir)
}
