package main

import (
	"strings"

	"github.com/hotlimit/hotlimit/watcher/apollo"
)

// apolloLocation is for reading only: Apollo publishes through its portal, which is another service.
func apolloLocation(at address, access access) (*location, error) {
	names, err := at.segments(3)
	if err != nil {
		return nil, err
	}
	config := apollo.Config{
		Addresses: at.hosts, AppID: names[0], Cluster: names[1], Namespaces: strings.Split(names[2], ","),
		Key: at.query.Get("key"), Label: at.query.Get("label"), Secret: access.password,
	}
	if config.TLS, err = access.tlsConfig(); err != nil {
		return nil, err
	}
	return storeLocation(apollo.New(config), len(config.Namespaces) > 1), nil
}
