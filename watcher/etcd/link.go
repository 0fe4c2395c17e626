package etcd

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/hotlimit/hotlimit/watcher"
)

var errClientClosed = watcher.Permanent(errors.New("the etcd client is closed"))

// A link is one way to reach the cluster.
type link struct {
	kv      clientv3.KV
	watcher clientv3.Watcher
	// broken ends when the link is known to be of no more use; its cause says why.
	broken context.Context
	close  func()
}

type dialer func(context.Context) (*link, error)

// clientDialers returns the ways to reach the cluster of a caller's client.
func clientDialers(client *clientv3.Client) []dialer {
	shared := client.ActiveConnection()
	customised := shared == nil || reflect.TypeOf(client.KV) != reflect.TypeOf(clientv3.NewKVFromKVClient(nil, nil))
	// Logging in always goes over the client's own connection, whose backoff
	// grows to two minutes by default.
	if shared != nil && (customised || client.Username != "") && shared.GetState() == connectivity.TransientFailure {
		shared.ResetConnectBackoff()
	}
	switch {
	case client.Ctx().Err() != nil:
		return []dialer{func(context.Context) (*link, error) { return nil, errClientClosed }}
	case customised:
		return []dialer{func(context.Context) (*link, error) {
			return &link{kv: client.KV, watcher: client.Watcher, broken: client.Ctx(), close: func() {}}, nil
		}}
	}
	return eachEndpoint(client.Endpoints(), func(_ context.Context, endpoint string) (*link, error) {
		channel, err := client.Dial(endpoint)
		if err != nil {
			return nil, err
		}
		return ownLink(client, channel, channel.Close), nil
	})
}

// configDialers returns a dialer for each endpoint, with a client of its own.
func configDialers(config clientv3.Config) []dialer {
	config.AutoSyncInterval = 0
	config.MaxUnaryRetries = 2 // the second try is for an expired token
	config.DialOptions = append(slices.Clip(config.DialOptions), grpc.WithChainUnaryInterceptor(failFast))
	if config.Logger == nil && config.LogConfig == nil {
		config.Logger = zap.NewNop()
	}
	return eachEndpoint(config.Endpoints, func(ctx context.Context, endpoint string) (*link, error) {
		// ctx must end the login in clientv3.New, but not the client after it.
		lifetime, end := context.WithCancel(context.Background())
		defer context.AfterFunc(ctx, end)()
		member := config
		member.Endpoints, member.Context = []string{endpoint}, lifetime
		client, err := clientv3.New(member)
		if err != nil {
			end()
			if ctx.Err() != nil {
				err = ctx.Err()
			}
			return nil, err
		}
		return ownLink(client, client.ActiveConnection(), client.Close), nil
	})
}

func eachEndpoint(endpoints []string, dial func(context.Context, string) (*link, error)) []dialer {
	dialers := make([]dialer, len(endpoints))
	for i, endpoint := range endpoints {
		dialers[i] = func(ctx context.Context) (*link, error) {
			if strings.Contains(endpoint, "@") && !strings.HasPrefix(endpoint, "unix") {
				// gRPC would quote it, password and all, in its errors.
				return nil, watcher.Permanent(errors.New("an etcd endpoint cannot hold credentials: set Username and Password"))
			}
			return dial(ctx, endpoint)
		}
	}
	return dialers
}

// ownLink makes a link of a channel that nobody else uses. It breaks as soon
// as the channel drops: the etcd client would resume a watch in silence, even
// on a server that has been restored to an earlier revision.
func ownLink(client *clientv3.Client, channel *grpc.ClientConn, closeChannel func() error) *link {
	broken, breakWith := context.WithCancelCause(client.Ctx())
	monitored := make(chan struct{})
	go func() {
		defer close(monitored)
		state := channel.GetState()
		for state != connectivity.Ready && channel.WaitForStateChange(broken, state) {
			state = channel.GetState()
		}
		channel.WaitForStateChange(broken, connectivity.Ready)
		breakWith(errors.New("the connection to etcd was lost"))
	}()
	watches := clientv3.NewWatchFromWatchClient(pb.NewWatchClient(channel), client)
	return &link{
		kv:      clientv3.NewKVFromKVClient(failFastKV{pb.NewKVClient(channel)}, client),
		watcher: watches,
		broken:  broken,
		close: func() {
			breakWith(nil)
			// The link is being thrown away, so its last errors help nobody.
			_ = watches.Close()
			_ = closeChannel()
			<-monitored
		},
	}
}

// By default a call waits for a connection until its deadline, and then says
// only "deadline exceeded". Failing fast keeps the cause, such as a refused
// connection or an untrusted certificate.
func failFast(ctx context.Context, method string, request, reply any, channel *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	return invoke(ctx, method, request, reply, channel, append(slices.Clip(opts), grpc.WaitForReady(false))...)
}

// failFastKV does the same on a channel whose interceptors are not ours to set.
type failFastKV struct{ pb.KVClient }

func (kv failFastKV) Range(ctx context.Context, request *pb.RangeRequest, opts ...grpc.CallOption) (*pb.RangeResponse, error) {
	return kv.KVClient.Range(ctx, request, append(slices.Clip(opts), grpc.WaitForReady(false))...)
}

// classify marks the errors that retrying will not cure.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return watcher.Permanent(fmt.Errorf("etcd needs a user name and password: %w", err))
	case errors.Is(err, rpctypes.ErrAuthFailed),
		errors.Is(err, rpctypes.ErrPermissionDenied),
		errors.Is(err, clientv3.ErrMutuallyExclusiveCfg),
		// gRPC keeps only the text of a handshake error.
		strings.Contains(err.Error(), "tls: "):
		return watcher.Permanent(err)
	}
	return err
}
