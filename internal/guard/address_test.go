package guard

import (
	"math/rand/v2"
	"net/netip"
	"testing"
)

func trusting(networks ...string) *Proxies {
	p := new(Proxies)
	for _, network := range networks {
		p.Trust([]netip.Prefix{netip.MustParsePrefix(network)})
	}
	return p
}

func lines(values ...string) func(string) []string { return func(string) []string { return values } }

func TestClient(t *testing.T) {
	for _, c := range []struct{ name, network, peer, forwarded, want string }{
		{"no address", "10.0.0.0/8", "", "192.0.2.1", "unknown"},
		{"a peer that is no address", "0.0.0.0/0", "pipe", "192.0.2.1", "pipe"},
		{"a mapped peer", "10.0.0.0/8", "::ffff:10.0.0.1", "192.0.2.1", "192.0.2.1"},
		{"a mapped network", "::ffff:10.0.0.0/104", "10.0.0.1", "192.0.2.1", "192.0.2.1"},
		{"a peer with a zone", "fe80::/10", "fe80::1%eth0", "192.0.2.1", "192.0.2.1"},
		{"every hop is trusted", "10.0.0.0/8", "10.0.0.1", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{"junk behind a trusted hop", "10.0.0.0/8", "10.0.0.1", "192.0.2.1, junk, 10.0.0.2", "10.0.0.2"},
	} {
		if got := trusting(c.network).Client(c.peer, lines(c.forwarded)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNothingThatAClientWritesChangesItsAddress(t *testing.T) {
	pieces := []string{",", " ", `"`, ";", "[", "]", ":", "for=", "10.0.0.1", "203.0.113.9", "::1", "junk"}
	random := rand.New(rand.NewPCG(1, 2))
	for header, added := range map[string]string{"X-Forwarded-For": "192.0.2.1, 10.0.0.2", "Forwarded": "for=192.0.2.1, for=10.0.0.2"} {
		p := trusting("10.0.0.0/8")
		p.SetHeader(header)
		for range 10_000 {
			var written string
			for range random.IntN(8) {
				written += pieces[random.IntN(len(pieces))]
			}
			appended, ownLine := p.Client("10.0.0.1", lines(written+", "+added)), p.Client("10.0.0.1", lines(written, added))
			if appended != "192.0.2.1" || ownLine != "192.0.2.1" {
				t.Fatalf("%s: %q made the address %q and %q", header, written, appended, ownLine)
			}
		}
	}
}
