package main

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strconv"
	"strings"

	"github.com/hotlimit/hotlimit/internal/nacosclient"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/nacos"
)

func nacosLocation(at address, access access) (*location, error) {
	names, err := at.segments(2)
	if err != nil {
		return nil, err
	}
	config := nacosclient.Config{
		Namespace: at.query.Get("namespace"), Group: names[0],
		Username: access.username, Password: access.password,
	}
	if config.GRPCPort, err = strconv.Atoi(cmp.Or(at.query.Get("grpcPort"), "0")); err != nil {
		return nil, errors.New("grpcPort must be a number")
	}
	for _, host := range at.hosts {
		if at.query.Has("contextPath") {
			host += path.Join("/", at.query.Get("contextPath"))
		}
		config.Addresses = append(config.Addresses, host)
	}
	if access.tls {
		config.TLS = &nacosclient.TLS{CAFile: access.caFile, CertFile: access.certFile, KeyFile: access.keyFile}
	}
	dataIDs := strings.Split(names[1], ",")
	place := storeLocation(nacos.New(nacos.Config{
		Addresses: config.Addresses, GRPCPort: config.GRPCPort, Namespace: config.Namespace, Group: config.Group, DataIDs: dataIDs,
		Username: config.Username, Password: config.Password, TLS: (*nacos.TLS)(config.TLS),
	}), len(dataIDs) > 1)
	place.swap = func(ctx context.Context, old *watcher.Document, text []byte) error {
		return swapNacos(ctx, config, dataIDs[0], old, text)
	}
	return place, nil
}

func swapNacos(ctx context.Context, config nacosclient.Config, dataID string, old *watcher.Document, text []byte) error {
	client, err := nacosclient.Dial(ctx, config)
	if err != nil {
		return err
	}
	defer client.Close()
	var previous string
	if old != nil {
		previous = string(old.Data)
	}
	if err = client.Publish(ctx, dataID, string(text), previous); errors.Is(err, nacosclient.ErrConflict) {
		return errConflict
	}
	return err
}
