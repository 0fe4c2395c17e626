package nacos_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher/nacos"
)

func Example() {
	source := nacos.New(nacos.Config{
		Addresses: []string{"127.0.0.1:8848"},
		DataIDs:   []string{"shop-rules.json"},
		Username:  os.Getenv("NACOS_USERNAME"),
		Password:  os.Getenv("NACOS_PASSWORD"),
	})
	reg, err := registry.Open(context.Background(), source, registry.WithSnapshot("rules.snapshot"))
	if err != nil {
		log.Fatal(err)
	}
	defer reg.Close()
	fmt.Println(reg.Allow("/api/order"))
}

func ExampleNew() {
	source := nacos.New(nacos.Config{
		Addresses: []string{"nacos-1", "nacos-2"},
		Namespace: "prod",
		Group:     "SHOP",
		DataIDs:   []string{"flow.json", "gateway.json"},
		TLS:       &nacos.TLS{CAFile: "ca.pem"},
	})
	fmt.Println(source.Location())
	// Output: nacos://nacos-1:8848,nacos-2:8848/SHOP/flow.json,gateway.json?namespace=prod
}
