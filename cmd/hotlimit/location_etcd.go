package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hotlimit/hotlimit/internal/serverurl"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

func etcdLocation(at address, access access) (*location, error) {
	key := at.path + at.query.Get("key")
	if key == "" || at.path != "" && at.query.Has("key") {
		return nil, errForm
	}
	// The client would go on as nobody.
	if (access.username == "") != (access.password == "") {
		return nil, errors.New("a user name and a password must be given together")
	}
	servers, err := serverurl.Parse(at.hosts, access.tls, "2379")
	if err != nil {
		return nil, errForm
	}
	config := etcd.ClientConfig()
	for _, server := range servers {
		config.Endpoints = append(config.Endpoints, server.String())
	}
	config.Username, config.Password = access.username, access.password
	if config.TLS, err = access.tlsConfig(); err != nil {
		return nil, err
	}
	place := storeLocation(etcd.FromConfig(config, key), strings.HasSuffix(key, "/"))
	place.swap = func(ctx context.Context, old *watcher.Document, text []byte) error {
		return swapEtcd(ctx, config, key, old, text)
	}
	return place, nil
}

func swapEtcd(ctx context.Context, config clientv3.Config, key string, old *watcher.Document, text []byte) (err error) {
	var revision int64 // zero for a key that does not exist
	if old != nil {
		if revision, err = strconv.ParseInt(old.Version, 10, 64); err != nil {
			return fmt.Errorf("the stored version is not a revision: %w", err)
		}
	}
	config.Context = ctx
	config.MaxCallSendMsgSize = math.MaxInt32 // the server's limit decides
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	response, err := client.Txn(ctx).
		If(clientv3.Compare(clientv3.ModRevision(key), "=", revision)).
		Then(clientv3.OpPut(key, string(text))).
		Commit()
	switch {
	case errors.Is(err, rpctypes.ErrRequestTooLarge) || status.Code(err) == codes.ResourceExhausted:
		return fmt.Errorf("%w; raise etcd's --max-request-bytes, or split the rules into keys under a prefix", err)
	case err == nil && !response.Succeeded:
		return errConflict
	}
	return err
}
