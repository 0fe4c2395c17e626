package etcd

import (
	"crypto/tls"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/hotlimit/hotlimit/internal/tlsfiles"
)

// ClientConfig returns settings for a client that recovers quickly from a bad
// network. Unlike the zero clientv3.Config, it finds a dead link by keepalive,
// dials again at least every 2 s, bounds the login, and leaves logging to the
// source. Set Username, Password and TLS on the result as needed.
func ClientConfig(endpoints ...string) clientv3.Config {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 250*time.Millisecond, 1500*time.Millisecond
	return clientv3.Config{
		Endpoints:            endpoints,
		DialTimeout:          5 * time.Second,
		DialKeepAliveTime:    10 * time.Second, // the least that gRPC allows
		DialKeepAliveTimeout: 3 * time.Second,
		DialOptions: []grpc.DialOption{
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 4 * time.Second}),
		},
		Logger: zap.NewNop(),
	}
}

// LoadTLS reads PEM files into a value for clientv3.Config.TLS. The server's
// certificate is verified against caFile, or against the system's roots if
// that is empty. certFile and keyFile, both or neither, identify the client.
func LoadTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	return tlsfiles.Load(caFile, certFile, keyFile)
}
