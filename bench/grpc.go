package main

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/middleware/grpclimit"
)

const createOrder = "/shop.Orders/Create"

// grpcRows time the interceptor as a server calls it, beside one that only passes the call on.
func grpcRows() []harness.Row {
	passOn := func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		return handler(ctx, req)
	}
	return oneAndAll(clientCount, harness.AllAdmitted, func(load harness.Load) harness.Row {
		return harness.Row{
			Name:    "gRPC unary interceptor",
			Figures: timed(harness.Adds(400)),
			Ours: oursCalling(load, func(t testing.TB) harness.Call {
				return unaryCall(grpclimit.UnaryServerInterceptor(guarding(t, []string{rule(createOrder, ampleRate)})))
			}),
			Peers: []harness.Contender{
				calling("an empty interceptor", load, func(testing.TB) harness.Call { return unaryCall(passOn) }),
			},
		}
	})
}

// incoming returns, for each client, the context that a gRPC server gives its call.
func incoming() []context.Context {
	contexts := make([]context.Context, clientCount)
	for client := range contexts {
		from := &grpcpeer.Peer{Addr: &net.TCPAddr{IP: net.ParseIP(clientIP(client)), Port: 40000}}
		contexts[client] = metadata.NewIncomingContext(grpcpeer.NewContext(context.Background(), from), metadata.Pairs(
			":authority", "shop.example", "content-type", "application/grpc",
			"user-agent", "grpc-go/"+grpc.Version, "x-api-key", clientIP(client)))
	}
	return contexts
}

func unaryCall(intercept grpc.UnaryServerInterceptor) harness.Call {
	contexts, info := incoming(), &grpc.UnaryServerInfo{FullMethod: createOrder}
	echo := func(_ context.Context, req any) (any, error) { return req, nil }
	return func(i int) bool {
		_, err := intercept(contexts[i], nil, info, echo)
		return err == nil
	}
}

func streamCall(intercept grpc.StreamServerInterceptor) harness.Call {
	var streams []grpc.ServerStream
	for _, ctx := range incoming() {
		streams = append(streams, idleStream{ctx: ctx})
	}
	info := &grpc.StreamServerInfo{FullMethod: createOrder, IsServerStream: true}
	end := func(any, grpc.ServerStream) error { return nil }
	return func(i int) bool { return intercept(nil, streams[i], info, end) == nil }
}

// An idleStream has a context, and carries no message.
type idleStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s idleStream) Context() context.Context { return s.ctx }
