package grpclimit_test

import (
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/hotlimit/hotlimit/middleware/grpclimit"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

func Example() {
	set, _ := rules.Parse([]byte(`{"resource": "/grpc.health.v1.Health/Check", "count": 1, "intervalSec": 60}`))
	reg := registry.New() // or registry.Open, to follow a store
	defer reg.Close()
	_ = reg.Apply(set)

	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpclimit.UnaryServerInterceptor(reg)),
		grpc.ChainStreamInterceptor(grpclimit.StreamServerInterceptor(reg)),
	)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	conn, _ := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	defer conn.Close()
	for range 2 {
		_, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// ResourceExhausted
}
