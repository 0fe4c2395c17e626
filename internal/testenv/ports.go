package testenv

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
	"testing"
)

// Reserved ports lie below those that systems give to outgoing connections and
// to listeners on port 0.
const lowestPort, portCount = 11000, 20000

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// ReserveAddr returns a loopback address, "127.0.0.1:PORT", on which nothing
// listens, and reserves the ports that lie the given offsets above it as well.
// No other test, in any process, gets them until this one ends, so a server
// can start there late, or again.
func ReserveAddr(t testing.TB, offsets ...uint16) string {
	t.Helper()
	for range 100 {
		port := lowestPort + rand.N[uint16](portCount)
		reserved := reserve(t, port)
		for _, offset := range offsets {
			reserved = reserved && reserve(t, port+offset)
		}
		if reserved {
			return netip.AddrPortFrom(loopback, port).String()
		}
	}
	t.Fatal("found no free port")
	return ""
}

// reserve holds the UDP port of the same number as a lock, which every process
// sees and which leaves the TCP port to the server.
func reserve(t testing.TB, port uint16) bool {
	lock, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback, port)))
	if err != nil {
		return false
	}
	t.Cleanup(func() { lock.Close() })
	return bindable(port)
}

// bindable binds a TCP port without listening on it. A listener would keep the
// server out for as long as a child process, forked just then, held a copy.
func bindable(port uint16) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	syscall.CloseOnExec(socket)
	return syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: loopback.As4(), Port: int(port)}) == nil
}
