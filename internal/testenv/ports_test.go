package testenv

import (
	"net"
	"net/netip"
	"testing"
)

func TestNoPortIsReservedTwice(t *testing.T) {
	const offset = 1000
	given := map[uint16]bool{}
	for range 400 {
		port := netip.MustParseAddrPort(ReserveAddr(t, offset)).Port()
		if given[port] || given[port+offset] {
			t.Fatalf("%d or %d was given again", port, port+offset)
		}
		given[port], given[port+offset] = true, true
	}
}

func TestAReservedPortStaysReservedWhileItsServerComesAndGoes(t *testing.T) {
	addr := ReserveAddr(t)
	port := netip.MustParseAddrPort(addr).Port()
	for range 2 {
		server, err := net.Listen("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		if bindable(port) {
			t.Error("a port with a listener counts as free")
		}
		server.Close()
		if reserve(t, port) {
			t.Error("the port of a stopped server was given away")
		}
	}
}
