package nacosclient

import (
	"strings"
	"testing"
)

func TestAddressesAreCompleted(t *testing.T) {
	t.Setenv("NO_PROXY", "*")
	for _, c := range []struct {
		address    string
		tls        *TLS
		base, grpc string
	}{
		{"nacos", nil, "http://nacos:8848/nacos", "nacos:9848"},
		{"nacos:80", &TLS{}, "https://nacos:80/nacos", "nacos:1080"},
		{"http://nacos/", &TLS{}, "http://nacos:8848/", "nacos:9848"},
		{"https://[::1]:1/config", nil, "https://[::1]:1/config", "[::1]:1001"},
	} {
		servers, err := Config{Addresses: []string{c.address}, TLS: c.tls}.servers()
		if err != nil {
			t.Fatal(err)
		}
		if s := servers[0]; s.base.String() != c.base || s.grpcAddress() != c.grpc {
			t.Errorf("%s gives %s and %s", c.address, s.base, s.grpcAddress())
		}
	}
}

func TestAnAddressThatWouldBeProxiedIsRefused(t *testing.T) {
	config := Config{Addresses: []string{"nacos"}}
	t.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
	t.Setenv("NO_PROXY", "elsewhere")
	if _, err := config.servers(); err == nil || !strings.Contains(err.Error(), "add nacos to NO_PROXY") {
		t.Errorf("got %v", err)
	}
	t.Setenv("NO_PROXY", "nacos")
	if _, err := config.servers(); err != nil {
		t.Error(err)
	}
}
