// Package nacos delivers documents from Nacos 2 or later, or from r-nacos, on
// nacos-sdk-go v2.
//
// It contacts only the addresses that it is given, verifies certificates
// unless told not to, and writes no cache or log folder.
package nacos

import (
	"context"
	"errors"
	"slices"

	"github.com/hotlimit/hotlimit/internal/nacosclient"
	"github.com/hotlimit/hotlimit/watcher"
)

// Config says which documents to watch, and where. Addresses and DataIDs are
// required.
type Config struct {
	// Addresses are the servers of one cluster, each as "host", "host:port" or
	// a URL such as "https://host:8848/nacos". The port is the HTTP port, by
	// default 8848. The first server to answer is used until it fails.
	Addresses []string
	// GRPCPort is for a remapped gRPC port. Zero means the HTTP port plus 1000.
	GRPCPort int

	// Namespace is the namespace's id, not its display name. Both "" and
	// "public" mean the default one.
	Namespace string
	// Group is the group of every data id. Empty means DEFAULT_GROUP.
	Group string
	// DataIDs name the documents.
	DataIDs []string

	// Username and Password are for a server that has authentication on.
	Username, Password string
	// TLS, if set, encrypts gRPC, and the login too unless the address starts
	// with "http://". An "https://" address turns it on with the defaults.
	TLS *TLS
}

// TLS holds the paths of PEM files, which are read anew for each connection.
// The zero value verifies the server against the system's authorities.
type TLS struct {
	// CAFile holds the authorities that sign the server's certificate.
	CAFile string
	// CertFile and KeyFile identify this client to a server that asks.
	CertFile, KeyFile string
	// InsecureSkipVerify accepts any server.
	InsecureSkipVerify bool
}

// New returns a source with one document for each data id. It does no I/O:
// mistakes in config are reported when the source is opened.
func New(config Config) watcher.Source {
	client := nacosclient.Config{
		Addresses: slices.Clone(config.Addresses),
		GRPCPort:  config.GRPCPort,
		Namespace: config.Namespace,
		Group:     config.Group,
		Username:  config.Username,
		Password:  config.Password,
	}
	if config.TLS != nil {
		client.TLS = new(nacosclient.TLS(*config.TLS))
	}
	dataIDs := slices.Compact(slices.Sorted(slices.Values(config.DataIDs)))
	return &source{dialer: nacosclient.NewDialer(client), dataIDs: dataIDs, location: client.Location(dataIDs)}
}

type source struct {
	dialer   *nacosclient.Dialer
	dataIDs  []string
	location string
}

func (s *source) Location() string { return s.location }

func (s *source) Connect(ctx context.Context) (watcher.Conn, error) {
	if err := nacosclient.CheckDataIDs(s.dataIDs...); err != nil {
		return nil, classified(err)
	}
	client, err := s.dialer.Dial(ctx)
	if err != nil {
		return nil, classified(err)
	}
	changed, err := client.Listen(s.dataIDs...)
	if err != nil {
		client.Close()
		return nil, err
	}
	return &conn{client: client, dataIDs: s.dataIDs, changed: changed}, nil
}

type conn struct {
	client  *nacosclient.Client
	dataIDs []string
	changed <-chan struct{}
	worked  bool
}

func (c *conn) Read(ctx context.Context) (watcher.State, error) {
	contents, err := c.client.ReadAll(ctx, c.dataIDs)
	if err != nil {
		if c.worked {
			return watcher.State{}, err // a token that stopped working is cured by the next login
		}
		return watcher.State{}, classified(err)
	}
	c.worked = true
	// Asked after the reads, so that it covers a restart in the middle of them.
	reconnected, err := c.client.Reconnected(ctx)
	if err != nil {
		return watcher.State{}, err
	}
	state := watcher.State{Reset: reconnected}
	for i, id := range c.dataIDs {
		if contents[i] == "" {
			state.Absent = append(state.Absent, id)
		} else {
			state.Documents = append(state.Documents, watcher.Document{Name: id, Data: []byte(contents[i])})
		}
	}
	return state, nil
}

func (c *conn) Wait(ctx context.Context) (*watcher.State, error) {
	select {
	case <-c.changed:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *conn) Close() error {
	c.client.Close()
	return nil
}

// classified marks the errors that only a person can cure.
func classified(err error) error {
	if errors.Is(err, nacosclient.ErrInvalid) || errors.Is(err, nacosclient.ErrDenied) {
		return watcher.Permanent(err)
	}
	return err
}
