// Package grpclimit enforces a registry's rules on a gRPC server.
//
// A call's resource is its full method, such as "/shop.Orders/Create". That is a
// path, so a rule on "/shop.Orders/**" covers the service. Rules on "*" and "/**"
// leave out the health service.
//
// A rule's key is read from the call with no code: "ip" is the peer, "host" the
// authority, and "header:NAME" and "cookie:NAME" come from the metadata. The
// origin, for rules with a limitApp, is the x-caller metadata.
package grpclimit

import (
	"context"
	"net/http"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hotlimit/hotlimit/internal/guard"
	"github.com/hotlimit/hotlimit/registry"
)

// UnaryServerInterceptor limits unary calls. A refusal is ResourceExhausted with
// a RetryInfo; to outer interceptors it is also a [*registry.Refusal].
func UnaryServerInterceptor(reg *registry.Registry, opts ...Option) grpc.UnaryServerInterceptor {
	g := newGuard(reg, opts)
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		permit, err := admit(ctx, g, info.FullMethod)
		if err != nil {
			return nil, err
		}
		defer permit.Release()
		return handler(ctx, req)
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. A stream is
// one call, whatever its messages, and holds its slot until its handler ends.
func StreamServerInterceptor(reg *registry.Registry, opts ...Option) grpc.StreamServerInterceptor {
	g := newGuard(reg, opts)
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		permit, err := admit(stream.Context(), g, info.FullMethod)
		if err != nil {
			return err
		}
		defer permit.Release()
		return handler(server, stream)
	}
}

func newGuard(reg *registry.Registry, opts []Option) *guard.Guard[rpc] {
	var settings config
	for _, set := range opts {
		set(&settings)
	}
	return guard.New(reg, settings, func(call rpc, name string) string { return call.key(name, &settings.Proxies) })
}

func admit(ctx context.Context, g *guard.Guard[rpc], fullMethod string) (registry.Permit, error) {
	call := rpc{ctx, fullMethod}
	decision := g.Decide(ctx, call, &registry.Call{
		Resource: fullMethod,
		Method:   http.MethodPost, // as on the wire
		Probe:    guard.IsProbe(fullMethod),
	})
	if decision.Admitted() {
		return decision.Permit, nil
	}
	return registry.Permit{}, &statusError{status: statusOf(ctx, &decision), refusal: decision.Err()}
}

func statusOf(ctx context.Context, d *registry.Decision) *status.Status {
	if d.Reason == registry.Abandoned {
		return status.FromContextError(ctx.Err())
	}
	plain := status.Newf(codes.ResourceExhausted, "refused by rule %s: %v", guard.AppendLabel(nil, d.Rule), d.Reason)
	detailed, err := plain.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(guard.RetryAfter(d))})
	if err != nil {
		return plain
	}
	return detailed
}

// A statusError is a status to the client, and a refusal to the server's own code.
type statusError struct {
	status  *status.Status
	refusal error
}

func (e *statusError) Error() string              { return e.status.String() }
func (e *statusError) GRPCStatus() *status.Status { return e.status }
func (e *statusError) Unwrap() error              { return e.refusal }
