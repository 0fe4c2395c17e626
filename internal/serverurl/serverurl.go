// Package serverurl reads the addresses of HTTP servers as people write them:
// "host", "host:port" or a URL. It never repeats one that may hold a password.
package serverurl

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// Parse completes at least one address. A missing scheme is https if secure,
// else http. A missing port is defaultPort, which may be empty.
func Parse(addresses []string, secure bool, defaultPort string) ([]*url.URL, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no address is given")
	}
	urls := make([]*url.URL, len(addresses))
	for i, address := range addresses {
		var err error
		if urls[i], err = parse(address, secure, defaultPort); err != nil {
			return nil, fmt.Errorf("address %d: %w", i+1, err)
		}
	}
	return urls, nil
}

// Hosts lists the hosts and ports of addresses, with commas between.
func Hosts(addresses []string, defaultPort string) string {
	hosts := make([]string, len(addresses))
	for i, address := range addresses {
		hosts[i] = "invalid-address"
		if u, err := parse(address, false, defaultPort); err == nil {
			hosts[i] = u.Host
		}
	}
	return strings.Join(hosts, ",")
}

func parse(address string, secure bool, defaultPort string) (*url.URL, error) {
	switch {
	case strings.Contains(address, "@"):
		return nil, errors.New("credentials do not belong in an address")
	case strings.Contains(address, "://"):
	case secure:
		address = "https://" + address
	default:
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.RawQuery != "" || strings.Contains(address, ",") ||
		u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New(`want one "host", "host:port" or "http(s)://host:port/path"`)
	}
	if u.Port() == "" && defaultPort != "" {
		u.Host = net.JoinHostPort(u.Hostname(), defaultPort)
	}
	return u, nil
}
