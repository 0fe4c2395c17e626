package middlewaretest

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
)

const forwardedFor = "X-Forwarded-For"

// oncePer is a rule that admits one call for each value of key.
func oncePer(key string) string {
	return fmt.Sprintf(`{"resource":"*","count":1,"intervalSec":3600,"key":%q}`, key)
}

func keyScenarios() []scenario {
	return []scenario{
		{name: "header key", rules: oncePer("header:x-user"), run: func(s *service) {
			s.admits(with("X-User", "ann"), with("X-User", "bob"), with())
			s.refuses(with("X-User", "ann"), with("X-User", "ann", "X-User", "fresh"), with(), with("X-User", ""))
		}},
		{name: "cookie key", rules: oncePer("cookie:session"), run: func(s *service) {
			s.admits(with("Cookie", "session=a"), with("Cookie", "theme=dark; session=b"))
			s.refuses(with("Cookie", `session="a"`), with("Cookie", "session=a; session=fresh"), with("Cookie", "x=1", "Cookie", "session=b"))
		}},
		{name: "host key", rules: oncePer("host"), run: func(s *service) {
			s.admits(Request{Host: "a.test"}, Request{Host: "b.test"}, Request{Host: "[2001:db8::1]"})
			s.refuses(Request{Host: "A.Test"}, Request{Host: "a.test:8080"}, Request{Host: "a.test."}, Request{Host: "[2001:DB8::1]:80"})
		}},
		{name: "Host as a header key", rules: oncePer("header:host"), run: func(s *service) {
			s.admits(Request{Host: "a.test"}, Request{Host: "b.test"})
			s.refuses(Request{Host: "a.test:1"})
		}},
		{
			name:  "overrides, and skipping a missing key",
			rules: `{"resource":"*","count":1,"key":"header:X-User","overrides":{"vip":2,"banned":0},"skipMissingKey":true}`,
			run: func(s *service) {
				s.admits(with("X-User", "vip"), with("X-User", "vip"), with(), with())
				s.refuses(with("X-User", "vip"), with("X-User", "banned"), with("X-User", "banned", "X-User", "vip"))
			},
		},
		{name: "own key", rules: oncePer("tenant"), settings: Settings{KeyHeaders: map[string]string{"tenant": "Account"}}, run: func(s *service) {
			s.admits(with("Account", "a"), with("Account", "b"))
			s.refuses(with("Account", "a"))
		}},
		{name: "own key in place of a header", rules: oncePer("header:X-User"), settings: Settings{KeyHeaders: map[string]string{"header:x-user": "Account"}}, run: func(s *service) {
			s.admits(with("Account", "a"))
			s.refuses(with("Account", "a", "X-User", "fresh"))
		}},
	}
}

func from(peer string, headers ...string) Request {
	req := with(headers...)
	req.Peer = peer
	return req
}

func addressScenarios() []scenario {
	perIP := oncePer("ip")
	proxies := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("10.0.0.0/8")}
	via := func(headers ...string) Request { return from("127.0.0.1:5000", headers...) }
	return []scenario{
		{name: "forwarded headers count for nothing by default", rules: `{"resource":"*","count":2,"intervalSec":60,"key":"ip"}`, run: func(s *service) {
			for i := range 10 {
				claimed := fmt.Sprint("192.0.2.", i)
				s.expect(i < 2, []Request{from(fmt.Sprint("127.0.0.1:", 5000+i), forwardedFor, claimed, "X-Real-IP", claimed, "Forwarded", "for="+claimed)})
			}
		}},
		{name: "one quota for a /64, and for both forms of IPv4", rules: perIP, run: func(s *service) {
			s.admits(from("[2001:db8::1]:1"), from("[2001:db8:0:1::1]:1"), from("192.0.2.1:1"), from("192.0.2.2:1"))
			s.refuses(from("[2001:db8::ffff:2]:2"), from("[::ffff:192.0.2.1]:2"))
		}},
		{name: "an override names an address", rules: `{"resource":"*","count":9,"key":"ip","overrides":{"192.0.2.1":0,"2001:db8::1":0}}`, settings: Settings{Proxies: proxies}, run: func(s *service) {
			s.admits(from("192.0.2.2:1"))
			s.refuses(from("192.0.2.1:1"), from("[2001:db8::2]:1"), via(forwardedFor, "::ffff:192.0.2.1"))
		}},
		{name: "the rightmost untrusted address counts", rules: perIP, settings: Settings{Proxies: proxies}, run: func(s *service) {
			s.admits(via(forwardedFor, "192.0.2.1"), via(forwardedFor, "192.0.2.2"))
			s.refuses(
				via(forwardedFor, "203.0.113.1, 192.0.2.1"),
				via(forwardedFor, "203.0.113.2", forwardedFor, "192.0.2.1"),
				via(forwardedFor, "junk,192.0.2.1", forwardedFor, "10.1.1.1 , 10.2.2.2"),
				via(forwardedFor, "192.0.2.1", "X-Real-IP", "203.0.113.3"),
			)
		}},
		{name: "an unlisted peer is not believed", rules: perIP, settings: Settings{Proxies: proxies}, run: func(s *service) {
			s.admits(from("192.0.2.9:1", forwardedFor, "203.0.113.1"))
			s.refuses(from("192.0.2.9:1", forwardedFor, "203.0.113.2, 10.0.0.1"))
		}},
		{name: "ports in forwarded addresses are dropped", rules: perIP, settings: Settings{Proxies: proxies}, run: func(s *service) {
			s.admits(via(forwardedFor, "192.0.2.1:1111"), via(forwardedFor, "[2001:db8::1]:443"))
			s.refuses(via(forwardedFor, "192.0.2.1:2222"), via(forwardedFor, "2001:db8::2"))
		}},
		{name: "text that is no address counts as the proxy", rules: perIP, settings: Settings{Proxies: proxies}, run: func(s *service) {
			s.admits(via())
			s.refuses(via(forwardedFor, "junk"), via(forwardedFor, "203.0.113.1, unknown"), via(forwardedFor, ",,"))
		}},
		{name: "another forwarded header", rules: perIP, settings: Settings{Proxies: proxies, ForwardedHeader: "x-real-ip"}, run: func(s *service) {
			s.admits(via("X-Real-IP", "192.0.2.1"), via("X-Real-IP", "192.0.2.2"))
			s.refuses(via("X-Real-IP", "192.0.2.1", forwardedFor, "203.0.113.1"))
		}},
		{name: "the Forwarded header", rules: perIP, settings: Settings{Proxies: proxies, ForwardedHeader: "forwarded"}, run: func(s *service) {
			s.admits(via("Forwarded", "for=192.0.2.1"), via("Forwarded", `proto=https;For="[2001:db8::1]:443"`), via())
			s.refuses(via("Forwarded", `for="203.0.113.1, for=192.0.2.1;by=10.0.0.1, for=10.0.0.2`), via("Forwarded", `for="[2001:db8::2]"`))
		}},
	}
}

func listen(t *testing.T, network, address string) net.Listener {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func (a Adapter) testLoopback(t *testing.T) {
	listener := listen(t, "tcp", "127.0.0.1:0")
	s := a.start(t, `{"resource":"*","count":0,"key":"ip","overrides":{"127.0.0.1":1},"intervalSec":3600}`, Settings{}, listener,
		func(string) (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) })
	s.admits(Request{})
	s.refuses(Request{})
}

// testUnixSocket gives each client's socket a name that looks like a fresh address.
func (a Adapter) testUnixSocket(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	clients := 0
	start := func(socket string, settings Settings) *service {
		const document = `{"resource":"*","count":1,"intervalSec":3600,"key":"ip","skipMissingKey":true}`
		return a.start(t, document, settings, listen(t, "unix", socket), func(string) (net.Conn, error) {
			clients++
			return net.DialUnix("unix", &net.UnixAddr{Name: fmt.Sprint("192.0.2.", clients)}, &net.UnixAddr{Name: socket})
		})
	}
	s := start("untrusted", Settings{Proxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}})
	s.admits(with())
	s.refuses(with(), with(forwardedFor, "203.0.113.1"))

	s = start("trusted", Settings{TrustUnix: true})
	s.admits(with(forwardedFor, "203.0.113.1"), with(forwardedFor, "203.0.113.2"), with())
	s.refuses(with(forwardedFor, "203.0.113.3, 203.0.113.1"), with())
}
