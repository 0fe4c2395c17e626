// Package redistest starts real Redis servers on loopback for tests and
// benchmarks: one server, a cluster, or a pair that Sentinel watches. It needs
// redis-server 7 or later on PATH. Every server stops when its test ends.
package redistest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/internal/testenv"
)

const patience = 30 * time.Second

// A Server is one redis-server process, which saves nothing to disk.
type Server struct {
	t       testing.TB
	program string
	addr    string
	dir     string
	flags   []string
	process *exec.Cmd
	exited  chan struct{}
	admin   *redis.Client
}

// Start starts a server. Each setting is a line of redis.conf.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := Stopped(t, settings...)
	s.Start()
	return s
}

// Stopped is like [Start], but leaves the server for [Server.Start] to start.
func Stopped(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, program: testenv.Program(t, "redis-server"), addr: testenv.ReserveAddr(t), dir: t.TempDir()}
	settings = append([]string{"bind 127.0.0.1", "port " + port(s.addr), `save ""`, "logfile redis.log"}, settings...)
	s.check(os.WriteFile(filepath.Join(s.dir, "redis.conf"), []byte(strings.Join(settings, "\n")+"\n"), 0o600))
	s.admin = redis.NewClient(&redis.Options{Addr: s.addr})
	t.Cleanup(func() {
		s.admin.Close()
		s.Stop()
	})
	return s
}

// Addr returns the server's address, as "127.0.0.1:PORT".
func (s *Server) Addr() string { return s.addr }

// Admin returns a client for looking into the server. The test must not close it.
func (s *Server) Admin() *redis.Client { return s.admin }

// Start starts a stopped server, empty and at the same address, and waits until it listens.
func (s *Server) Start() {
	s.t.Helper()
	process, exited := exec.Command(s.program, append([]string{"./redis.conf"}, s.flags...)...), make(chan struct{})
	process.Dir = s.dir
	s.check(process.Start())
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // Stop kills it, so its status says nothing.
		close(exited)
	}()
	testenv.Eventually(s.t, patience, "redis-server to listen", func() bool {
		select {
		case <-exited:
			log, err := os.ReadFile(filepath.Join(s.dir, "redis.log"))
			s.t.Fatalf("redis-server exited: %s (%v)", log, err)
		default:
		}
		conn, err := net.Dial("tcp", s.addr)
		return err == nil && conn.Close() == nil
	})
}

// Stop kills the server, if it runs.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Kill() // It fails only if the process has already ended.
		<-s.exited
		s.process = nil
	}
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// await waits until the reply to a command holds some text.
func (s *Server) await(text string, command ...any) {
	s.t.Helper()
	testenv.Eventually(s.t, patience, fmt.Sprintf("%q in the reply to %v", text, command), func() bool {
		return strings.Contains(fmt.Sprint(s.admin.Do(context.Background(), command...).Val()), text)
	})
}

func port(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// A Cluster is the masters of a Redis Cluster that has no replicas.
type Cluster []*Server

// StartCluster starts three masters. Each goes on serving its slots when another is stopped.
func StartCluster(t testing.TB) Cluster {
	t.Helper()
	const slots = 16384
	cluster := make(Cluster, 3)
	for i := range cluster {
		bus := port(testenv.ReserveAddr(t))
		s := Start(t, "cluster-enabled yes", "cluster-port "+bus, "cluster-require-full-coverage no")
		s.check(s.admin.ClusterAddSlotsRange(t.Context(), i*slots/len(cluster), (i+1)*slots/len(cluster)-1).Err())
		s.check(s.admin.Do(t.Context(), "cluster", "set-config-epoch", i+1).Err())
		for _, earlier := range cluster[:i] {
			s.check(earlier.admin.Do(t.Context(), "cluster", "meet", "127.0.0.1", port(s.addr), bus).Err())
		}
		cluster[i] = s
	}
	for _, s := range cluster {
		s.await(fmt.Sprint("cluster_slots_ok:", slots), "cluster", "info")
		s.await("cluster_state:ok", "cluster", "info")
	}
	return cluster
}

// Addrs returns the masters' addresses.
func (c Cluster) Addrs() []string {
	addrs := make([]string, len(c))
	for i, s := range c {
		addrs[i] = s.addr
	}
	return addrs
}

// MasterName is the name by which a [Failover]'s Sentinel knows the master.
const MasterName = "main"

// A Failover is a master, its replica, and a Sentinel that promotes the replica
// when the master has stopped.
type Failover struct{ Master, Replica, Sentinel *Server }

// StartFailover starts all three, and waits until a failover could succeed. The
// master counts as stopped once it has been silent for downAfter.
func StartFailover(t testing.TB, downAfter time.Duration) Failover {
	t.Helper()
	master := Start(t, "repl-diskless-sync-delay 0")
	replica := Start(t, "replicaof 127.0.0.1 "+port(master.addr))
	replica.await("master_link_status:up", "info", "replication")
	master.await("state=online", "info", "replication")
	sentinel := Stopped(t,
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %s 1", MasterName, port(master.addr)),
		fmt.Sprintf("sentinel down-after-milliseconds %s %d", MasterName, downAfter.Milliseconds()),
		fmt.Sprintf("sentinel failover-timeout %s 3000", MasterName))
	sentinel.flags = []string{"--sentinel"}
	sentinel.Start()
	sentinel.await("master-link-status:ok", "sentinel", "replicas", MasterName)
	return Failover{master, replica, sentinel}
}
