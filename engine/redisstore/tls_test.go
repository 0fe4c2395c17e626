package redisstore_test

import (
	"net"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testcert"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/internal/tlsfiles"
)

func TestInstancesShareALimitOverTLS(t *testing.T) {
	t.Parallel()
	addr := testenv.ReserveAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	certFile, keyFile := testcert.New(t)
	redistest.Start(t, "tls-port "+port, "tls-cert-file "+certFile, "tls-key-file "+keyFile, "tls-ca-cert-file "+certFile)
	config, err := tlsfiles.Load(certFile, certFile, keyFile)
	if err != nil {
		t.Fatal(err)
	}
	fleet := joinAll(t, 2, func() redis.UniversalClient {
		return redis.NewClient(&redis.Options{Addr: addr, TLSConfig: config})
	}, monthly(sliding, 10))
	fleet[0].want(6, 6, "r")
	fleet[1].want(4, 20, "r")
}
