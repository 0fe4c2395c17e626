package registry_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher/file"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "rules.json")

	events := make(chan registry.Event, 1)
	reg, err := registry.Open(context.Background(), file.New(path),
		registry.WithSnapshot(filepath.Join(dir, "rules.snapshot")),
		registry.WithHook(func(event registry.Event) { events <- event }))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer reg.Close()

	for _, text := range []string{`{"resource":"/api/order","count":100}`, `{"resource":"/api/order","count":5}`} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println((<-events).Changes[0])
	}
	// Output:
	// added /api/order: at most 100 calls a second; the rest are refused
	// /api/order: 100 → 5 per second
}
