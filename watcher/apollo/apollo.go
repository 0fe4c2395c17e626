// Package apollo delivers documents from Apollo, through its HTTP client API:
// long-poll notifications, uncached reads and access keys.
//
// It is tested against a double of that API, not against an Apollo server.
package apollo

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/hotlimit/hotlimit/internal/fastest"
	"github.com/hotlimit/hotlimit/internal/serverurl"
	"github.com/hotlimit/hotlimit/watcher"
)

const (
	defaultCluster = "default"
	contentKey     = "content" // where Apollo puts the text of a JSON namespace
	namePattern    = `^[0-9A-Za-z_.-]*[0-9A-Za-z_-]$`
)

// Config says which namespaces to watch, and where. Addresses, AppID and
// Namespaces are required.
type Config struct {
	// Addresses are config services, not the portal, each as "host:port" or a
	// URL such as "https://host/apollo". The first to answer is used until it
	// fails.
	Addresses []string

	AppID string
	// Cluster is the application's cluster. Empty means "default".
	Cluster string
	// Namespaces hold one document each. A JSON namespace is named with its
	// suffix, as in "rules.json".
	Namespaces []string
	// Key is for namespaces of properties: the property that holds the document.
	Key string
	// Label selects the gray releases that name it.
	Label string

	// Secret is the application's access key, if it has one.
	Secret string
	// TLS, if set, replaces the default settings for "https://" addresses, and
	// makes that the scheme of an address that has none.
	TLS *tls.Config
}

// New returns a source with one document for each namespace. It does no I/O:
// mistakes in config are reported when the source is opened.
func New(config Config) watcher.Source {
	config.Addresses = slices.Clone(config.Addresses)
	config.Cluster = cmp.Or(config.Cluster, defaultCluster)
	config.Key = cmp.Or(config.Key, contentKey)
	config.Namespaces = slices.Clone(config.Namespaces)
	for i, namespace := range config.Namespaces {
		// Notifications leave this suffix out.
		config.Namespaces[i] = strings.TrimSuffix(namespace, ".properties")
	}
	slices.Sort(config.Namespaces)
	config.Namespaces = slices.Compact(config.Namespaces)
	return &source{config}
}

type source struct{ Config }

func (s *source) Location() string {
	place := url.URL{Path: "/" + s.AppID + "/" + s.Cluster + "/" + strings.Join(s.Namespaces, ",")}
	if s.Key != contentKey {
		place.RawQuery = url.Values{"key": {s.Key}}.Encode()
	}
	return "apollo://" + serverurl.Hosts(slices.Sorted(slices.Values(s.Addresses)), "") + place.String()
}

func (s *source) Connect(ctx context.Context) (watcher.Conn, error) {
	// No proxy is used and no redirect followed, so no other host is contacted.
	transport := &http.Transport{TLSClientConfig: s.TLS.Clone()}
	services, err := s.services(transport)
	if err != nil {
		return nil, watcher.Permanent(fmt.Errorf("invalid Apollo settings: %w", err))
	}
	chosen, err := fastest.Of(ctx, services, func(ctx context.Context, s service) error { return s.identify(ctx) })
	if err != nil {
		transport.CloseIdleConnections()
		return nil, err
	}
	return newConn(chosen), nil
}

// services checks the settings, and lists the config services.
func (s *source) services(transport *http.Transport) ([]service, error) {
	if s.AppID == "" || len(s.Namespaces) == 0 {
		return nil, errors.New("an app id and a namespace are required")
	}
	valid := regexp.MustCompile(namePattern)
	for _, name := range append([]string{s.AppID, s.Cluster}, s.Namespaces...) {
		if !valid.MatchString(name) {
			return nil, fmt.Errorf("the name %.40q must be letters, digits and _-. with no final dot", name)
		}
	}
	bases, err := serverurl.Parse(s.Addresses, s.TLS != nil, "")
	if err != nil {
		return nil, err
	}
	services := make([]service, len(bases))
	for i, base := range bases {
		services[i] = service{config: &s.Config, base: base, transport: transport}
	}
	return services, nil
}
