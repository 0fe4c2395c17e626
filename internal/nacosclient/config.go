package nacosclient

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"golang.org/x/net/http/httpproxy"

	"github.com/hotlimit/hotlimit/internal/serverurl"
)

const (
	defaultPort     = "8848"
	maxNameLength   = 256
	namePunctuation = "_-.:"
)

// Config says where Nacos is and how to log in. The fields mean what they do
// in the public watcher/nacos.Config.
type Config struct {
	Addresses          []string
	GRPCPort           int
	Namespace, Group   string
	Username, Password string
	TLS                *TLS
}

// Location names dataIDs in the form "nacos://host:port/GROUP/dataId". It
// ignores the order of the addresses, and holds no credentials even if one does.
func (c Config) Location(dataIDs []string) string {
	place := url.URL{Path: "/" + c.group() + "/" + strings.Join(dataIDs, ",")}
	if c.tenant() != "" {
		place.RawQuery = url.Values{"namespace": {c.tenant()}}.Encode()
	}
	return "nacos://" + serverurl.Hosts(slices.Sorted(slices.Values(c.Addresses)), defaultPort) + place.String()
}

func (c Config) group() string { return cmp.Or(c.Group, constant.DEFAULT_GROUP) }

// tenant spells the public namespace as "", which every Nacos understands.
// Some versions take "public" for another namespace, or never notify it.
func (c Config) tenant() string {
	if c.Namespace == "public" {
		return ""
	}
	return c.Namespace
}

// A server is one member of a Nacos cluster.
type server struct {
	base     *url.URL // of the HTTP API, with its context path
	grpcPort int
}

func (s server) grpcAddress() string {
	return net.JoinHostPort(s.base.Hostname(), strconv.Itoa(s.grpcPort))
}

// servers checks every setting but the TLS files, and lists the servers.
func (c Config) servers() ([]server, error) {
	if (c.Username == "") != (c.Password == "") {
		return nil, errors.New("a user name and a password must be given together")
	}
	if err := checkName("group", c.group()); err != nil {
		return nil, err
	}
	if c.tenant() != "" {
		if err := checkName("namespace id", c.tenant()); err != nil {
			return nil, err
		}
	}
	bases, err := serverurl.Parse(c.Addresses, c.TLS != nil, defaultPort)
	if err != nil {
		return nil, err
	}
	servers := make([]server, len(bases))
	for i, base := range bases {
		if servers[i], err = c.server(base); err != nil {
			return nil, err
		}
	}
	return servers, nil
}

func (c Config) server(base *url.URL) (server, error) {
	base.Path = cmp.Or(base.Path, constant.WEB_CONTEXT)
	port, err := strconv.Atoi(base.Port())
	if err != nil {
		return server{}, err
	}
	s := server{base: base, grpcPort: cmp.Or(c.GRPCPort, port+constant.RpcPortOffset)}
	if s.grpcPort < 1 || s.grpcPort > math.MaxUint16 {
		return server{}, fmt.Errorf("the gRPC port must be from 1 to 65535, not %d", s.grpcPort)
	}
	// The SDK cannot be told to ignore a proxy, and would hand it the token.
	proxy, err := httpproxy.FromEnvironment().ProxyFunc()(&url.URL{Scheme: "https", Host: s.grpcAddress()})
	if proxy != nil || err != nil {
		return server{}, fmt.Errorf("HTTPS_PROXY would divert the connection: add %s to NO_PROXY", base.Hostname())
	}
	return s, nil
}

// CheckDataIDs reports the first id that Nacos would refuse.
func CheckDataIDs(dataIDs ...string) error {
	if len(dataIDs) == 0 {
		return invalid(errors.New("no data id is given"))
	}
	for _, id := range dataIDs {
		if err := checkName("data id", id); err != nil {
			return invalid(err)
		}
	}
	return nil
}

func checkName(kind, name string) error {
	forbidden := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(namePunctuation, r)
	}
	if name == "" || len(name) > maxNameLength || strings.ContainsFunc(name, forbidden) {
		return fmt.Errorf("%s %.40q must be 1 to %d bytes of letters, digits and %q", kind, name, maxNameLength, namePunctuation)
	}
	return nil
}
