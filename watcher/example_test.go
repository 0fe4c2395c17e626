package watcher_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/file"
)

func ExampleStart() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "greeting.txt")
	if err := os.WriteFile(path, []byte("hello"), 0o600); err != nil {
		fmt.Println(err)
	}

	w := watcher.Start(file.New(path), func(state watcher.State) {
		for _, doc := range state.Documents {
			fmt.Printf("%s: %s\n", filepath.Base(doc.Name), doc.Data)
		}
	}, watcher.Config{})
	defer w.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := w.Ready(ctx); err != nil {
		fmt.Println(err)
	}
	// Output: greeting.txt: hello
}
