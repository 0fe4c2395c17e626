package nacosclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	nacosgrpc "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_response"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/hotlimit/hotlimit/internal/fastest"
)

// A probe is a second connection to the server that the SDK talks to. It tells
// what the SDK keeps to itself: why a server cannot be reached, and that the
// connection broke and came back.
type probe struct {
	server server
	conn   *grpc.ClientConn
	local  string // this end of the connection, when last compared

	brokeAt atomic.Pointer[time.Time] // when the connection was last seen to fail
}

// fastestProbe returns a probe of the first server to be ready.
func fastestProbe(ctx context.Context, servers []server, trust *trust) (winner *probe, err error) {
	var probes []*probe
	defer func() {
		for _, p := range probes {
			if p != winner {
				p.conn.Close()
			}
		}
	}()
	for _, s := range servers {
		p, err := newProbe(s, trust)
		if err != nil {
			return nil, err
		}
		probes = append(probes, p)
	}
	return fastest.Of(ctx, probes, func(ctx context.Context, p *probe) (err error) {
		p.local, err = p.check(ctx)
		return err
	})
}

func newProbe(s server, trust *trust) (*probe, error) {
	security := insecure.NewCredentials()
	if trust != nil {
		security = credentials.NewTLS(trust.config)
	}
	conn, err := grpc.NewClient("passthrough:///"+s.grpcAddress(),
		grpc.WithTransportCredentials(security), grpc.WithNoProxy(), grpc.WithIdleTimeout(0))
	if err != nil {
		return nil, invalid(err)
	}
	return &probe{server: s, conn: conn}, nil
}

// check asks whether the server is ready. It returns the local address of the
// connection that it used, which changes with every redial.
func (p *probe) check(ctx context.Context) (local string, err error) {
	request := rpc_request.NewServerCheckRequest()
	var used peer.Peer
	reply, err := nacosgrpc.NewRequestClient(p.conn).Request(ctx, &nacosgrpc.Payload{
		Metadata: &nacosgrpc.Metadata{Type: request.GetRequestType()},
		Body:     &anypb.Any{Value: []byte(request.GetBody(request))},
	}, grpc.Peer(&used))

	var answer rpc_response.Response
	switch {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case err != nil && isBadCertificate(err):
		err = fmt.Errorf("%w: %s", ErrDenied, status.Convert(err).Message())
	case err != nil:
		p.brokeAt.Store(new(time.Now()))
		err = errors.New(status.Convert(err).Message())
	case json.Unmarshal(reply.GetBody().GetValue(), &answer) != nil || answer.ErrorCode != 0:
		err = fmt.Errorf("the server is not ready: %.200q", answer.Message)
	default:
		return used.LocalAddr.String(), nil
	}
	return "", fmt.Errorf("gRPC port %s: %w", p.server.grpcAddress(), err)
}

// onBreak calls broke whenever the connection is lost, until ctx ends.
func (p *probe) onBreak(ctx context.Context, broke func()) {
	for state := p.conn.GetState(); p.conn.WaitForStateChange(ctx, state); state = p.conn.GetState() {
		if state == connectivity.Ready {
			p.brokeAt.Store(new(time.Now()))
			broke()
		}
	}
}
