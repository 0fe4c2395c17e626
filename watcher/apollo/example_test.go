package apollo_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher/apollo"
)

func Example() {
	source := apollo.New(apollo.Config{
		Addresses:  []string{"127.0.0.1:8080"},
		AppID:      "shop",
		Namespaces: []string{"rules.json"},
		Secret:     os.Getenv("APOLLO_SECRET"),
	})
	reg, err := registry.Open(context.Background(), source, registry.WithSnapshot("rules.snapshot"))
	if err != nil {
		log.Fatal(err)
	}
	defer reg.Close()
	fmt.Println(reg.Allow("/api/order"))
}

func ExampleNew() {
	source := apollo.New(apollo.Config{
		Addresses:  []string{"https://apollo-config"},
		AppID:      "shop",
		Namespaces: []string{"application"},
		Key:        "hotlimit.rules",
	})
	fmt.Println(source.Location())
	// Output: apollo://apollo-config/shop/default/application?key=hotlimit.rules
}
