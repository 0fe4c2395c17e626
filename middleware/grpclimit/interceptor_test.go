package grpclimit_test

import (
	"context"
	"errors"
	"net"
	"path"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/hotlimit/hotlimit/internal/guard"
	"github.com/hotlimit/hotlimit/internal/middlewaretest"
	"github.com/hotlimit/hotlimit/middleware/grpclimit"
	"github.com/hotlimit/hotlimit/registry"
)

func options(s middlewaretest.Settings) []grpclimit.Option {
	header := func(name string) func(context.Context, string) string {
		return func(ctx context.Context, _ string) string {
			return guard.First(metadata.ValueFromIncomingContext(ctx, name))
		}
	}
	opts := []grpclimit.Option{grpclimit.WithTrustedProxies(s.Proxies...)}
	if s.SkipHeader != "" {
		opts = append(opts, grpclimit.WithSkip(func(ctx context.Context, method string) bool { return header(s.SkipHeader)(ctx, method) != "" }))
	}
	if s.ResourceHeader != "" {
		opts = append(opts, grpclimit.WithResource(header(s.ResourceHeader)))
	}
	if s.OriginHeader != "" {
		opts = append(opts, grpclimit.WithOrigin(header(s.OriginHeader)))
	}
	for name, source := range s.KeyHeaders {
		opts = append(opts, grpclimit.WithKey(name, header(source)))
	}
	if s.TrustUnix {
		opts = append(opts, grpclimit.WithTrustedUnixSocket())
	}
	if s.ForwardedHeader != "" {
		opts = append(opts, grpclimit.WithForwardedHeader(s.ForwardedHeader))
	}
	return opts
}

// survive turns a panic into an error, as a recovery interceptor does.
func survive(err *error) {
	if recover() != nil {
		*err = status.Error(codes.Internal, "panic")
	}
}

func start(server *grpc.Server, listener net.Listener) (stop func()) {
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	return server.Stop
}

func TestSuiteUnary(t *testing.T) {
	middlewaretest.Run(t, middlewaretest.Adapter{Send: send, Serve: func(reg *registry.Registry, s middlewaretest.Settings, listener net.Listener, handle func(context.Context)) func() {
		server := grpc.NewServer(grpc.UnaryInterceptor(grpclimit.UnaryServerInterceptor(reg, options(s)...)))
		services := map[string][]grpc.MethodDesc{}
		for _, method := range []string{middlewaretest.Create, middlewaretest.List, middlewaretest.Health} {
			name := path.Dir(method)[1:]
			services[name] = append(services[name], grpc.MethodDesc{
				MethodName: path.Base(method),
				Handler: func(_ any, ctx context.Context, _ func(any) error, intercept grpc.UnaryServerInterceptor) (_ any, err error) {
					defer survive(&err)
					return intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: method}, func(ctx context.Context, _ any) (any, error) {
						handle(ctx)
						return new(emptypb.Empty), nil
					})
				},
			})
		}
		for name, methods := range services {
			server.RegisterService(&grpc.ServiceDesc{ServiceName: name, Methods: methods}, nil)
		}
		return start(server, listener)
	}})
}

func TestSuiteStream(t *testing.T) {
	recovery := func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
		defer survive(&err)
		return handler(server, stream)
	}
	middlewaretest.Run(t, middlewaretest.Adapter{Send: send, Serve: func(reg *registry.Registry, s middlewaretest.Settings, listener net.Listener, handle func(context.Context)) func() {
		return start(grpc.NewServer(
			grpc.ChainStreamInterceptor(recovery, grpclimit.StreamServerInterceptor(reg, options(s)...)),
			grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
				err := stream.SendMsg(new(emptypb.Empty))
				handle(stream.Context()) // the stream is still open
				return err
			}),
		), listener)
	}})
}

func send(ctx context.Context, conn net.Conn, req middlewaretest.Request) middlewaretest.Response {
	client, err := grpc.NewClient("passthrough:///test", grpc.WithAuthority(req.Host), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil }))
	if err != nil {
		return middlewaretest.Response{}
	}
	defer client.Close()
	md := metadata.MD{}
	for name, values := range req.Header {
		md.Append(name, values...)
	}
	result := status.Convert(client.Invoke(metadata.NewOutgoingContext(ctx, md), req.Target, new(emptypb.Empty), new(emptypb.Empty)))
	response := middlewaretest.Response{Admitted: result.Code() == codes.OK}
	for _, detail := range result.Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			response.Refused, response.RetryAfter = result.Code() == codes.ResourceExhausted, retry.GetRetryDelay().AsDuration()
		}
	}
	return response
}

func nothing(context.Context, any) (any, error) { return nil, nil }

func TestStatusOfAQueuedCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		intercept := grpclimit.UnaryServerInterceptor(middlewaretest.Registry(t, `{"id":"é\n1","resource":"*","count":1,"controlBehavior":2,"maxQueueingTimeMs":5000}`))
		call := func(ctx context.Context) error {
			_, err := intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: middlewaretest.Create}, nothing)
			return err
		}
		if err := call(t.Context()); err != nil {
			t.Fatal(err)
		}
		hurried, stop := context.WithTimeout(t.Context(), time.Millisecond)
		defer stop()
		err := call(hurried)
		if got := status.Convert(err); got.Code() != codes.ResourceExhausted || got.Message() != `refused by rule "%C3%A9%0A1": the deadline cannot be met` || !errors.Is(err, registry.ErrLimited) {
			t.Errorf("with a deadline before its turn: got %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		if err := call(ctx); status.Code(err) != codes.Canceled {
			t.Errorf("cancelled in the queue: got %v", err)
		}
	})
}

func BenchmarkUnary(b *testing.B) {
	ctx := peer.NewContext(b.Context(), &peer.Peer{Addr: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 4000}})
	ctx = metadata.NewIncomingContext(ctx, metadata.Pairs(":authority", "shop.test", "content-type", "application/grpc", "user-agent", "grpc-go", "x-user", "ann"))
	for _, bench := range []struct{ name, rules string }{
		{"no key", `{"resource":"/shop.Orders/Create","count":1e9}`},
		{"ip", middlewaretest.OpenPerIP},
		{"metadata", `{"resource":"/shop.Orders/Create","count":1e9,"key":"header:x-user"}`},
		{"refused", `{"resource":"*","count":1,"intervalSec":3600}`},
	} {
		b.Run(bench.name, func(b *testing.B) {
			intercept, info := grpclimit.UnaryServerInterceptor(middlewaretest.Registry(b, bench.rules)), &grpc.UnaryServerInfo{FullMethod: middlewaretest.Create}
			b.ReportAllocs()
			for b.Loop() {
				_, _ = intercept(ctx, nil, info, nothing)
			}
		})
	}
}
