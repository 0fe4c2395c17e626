package redisstore_test

import (
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// Every instance that runs this shares 100 orders a minute.
func ExampleNew() {
	set, err := rules.Parse([]byte(`[{"resource": "order", "count": 100, "intervalSec": 60, "clusterMode": true}]`))
	if err != nil {
		log.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379"})
	defer client.Close()
	reg := registry.New(registry.WithStore(redisstore.New(client, redisstore.WithPrefix("shop"))))
	defer reg.Close()
	if err := reg.Apply(set); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(reg.Allow("order"))
}
