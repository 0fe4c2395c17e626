package etcd_test

import (
	"context"
	"fmt"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

func ExampleNew() {
	server, err := embedetcd.Start("") // stands for your cluster
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	ctx := context.Background()
	client, err := clientv3.New(etcd.ClientConfig(server.Addr()))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()
	if _, err := client.Put(ctx, "/hotlimit/rules", `{"resource":"/api/order","count":1,"intervalSec":60}`); err != nil {
		fmt.Println(err)
		return
	}

	reg, err := registry.Open(ctx, etcd.New(client, "/hotlimit/rules"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer reg.Close()
	fmt.Println(reg.Allow("/api/order"), reg.Allow("/api/order"))
	// Output: true false
}
