package faultproxy_test

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

// echo starts a server that returns each byte, and counts them in received.
func echo(t *testing.T, received *atomic.Int64) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for {
					if _, err := io.CopyN(conn, conn, 1); err != nil {
						return
					}
					received.Add(1)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// ping sends a byte and says what came of it. It is patient unless it expects silence.
func ping(conn net.Conn, expected string) string {
	patience := 10 * time.Second
	if expected == "silent" {
		patience = 100 * time.Millisecond
	}
	_ = conn.SetDeadline(time.Now().Add(patience)) // a closed conn shows in the read
	_, _ = conn.Write([]byte{1})
	switch _, err := conn.Read(make([]byte, 1)); {
	case err == nil:
		return "answered"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "silent"
	}
	return "closed"
}

func TestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault         func(*faultproxy.Proxy)
		during, after string
		reachesServer int64
	}{
		"cut":          {(*faultproxy.Proxy).Cut, "closed", "closed", 0},
		"stall":        {(*faultproxy.Proxy).Stall, "silent", "answered", 0},
		"black hole":   {(*faultproxy.Proxy).BlackHole, "silent", "silent", 0},
		"drop replies": {(*faultproxy.Proxy).DropReplies, "silent", "closed", 1},
	} {
		t.Run(name, func(t *testing.T) {
			var received atomic.Int64
			proxy := faultproxy.New(t, echo(t, &received))
			dial := func() net.Conn {
				conn, err := net.Dial("tcp", proxy.Addr())
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { conn.Close() })
				return conn
			}
			expect := func(when string, conn net.Conn, want string) {
				if got := ping(conn, want); got != want {
					t.Errorf("%s: %s, want %s", when, got, want)
				}
			}
			conn := dial()
			expect("before", conn, "answered")
			c.fault(proxy)
			expect("during", conn, c.during)
			testenv.Eventually(t, 10*time.Second, "the server's count", func() bool { return received.Load() == 1+c.reachesServer })
			expect("still", conn, c.during)
			proxy.Heal()
			expect("after", conn, c.after)
			expect("a new connection", dial(), "answered")
		})
	}
}
