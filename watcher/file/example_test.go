package file_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher/file"
)

func ExampleNew() {
	// The file allows one call a minute to /api/order.
	reg, err := registry.Open(context.Background(), file.New("testdata/rules.json"))
	if err != nil {
		log.Fatal(err)
	}
	defer reg.Close()
	fmt.Println(reg.Allow("/api/order"), reg.Allow("/api/order"))
	// Output: true false
}
