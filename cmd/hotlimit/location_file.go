package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

func streamLocation(stream io.Reader) *location {
	return &location{name: "<stdin>", local: true, read: func(context.Context) ([]watcher.Document, error) {
		return readDocument(stream)
	}}
}

func fileLocation(path string) *location {
	return &location{
		name:  printable.Text(path),
		local: true,
		read:  func(context.Context) ([]watcher.Document, error) { return readFile(path) },
		swap:  func(_ context.Context, old *watcher.Document, text []byte) error { return swapFile(path, old, text) },
	}
}

// readDocument reads one byte past the largest document, which is enough to refuse a larger one.
func readDocument(stream io.Reader) ([]watcher.Document, error) {
	data, err := io.ReadAll(io.LimitReader(stream, rules.MaxDocumentSize+1))
	if err != nil {
		return nil, err
	}
	return []watcher.Document{{Version: watcher.Digest(data), Data: data}}, nil
}

func readFile(path string) ([]watcher.Document, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return readDocument(file)
}

// swapFile renames the text into place, so that a service never reads half of
// it. The temporary file has a fixed name, which makes it a lock between pushes.
func swapFile(path string, old *watcher.Document, text []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	info, err := os.Stat(path)
	exists := err == nil
	if exists && !info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	lock, err := os.OpenFile(path+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w (if no other push is running, remove %s.lock)", errConflict, path)
	} else if err != nil {
		return err
	}
	if exists {
		err = lock.Chmod(info.Mode().Perm())
	}
	if err == nil {
		_, err = lock.Write(text)
	}
	if err = errors.Join(err, lock.Sync(), lock.Close()); err == nil {
		err = renameIfUnchanged(lock.Name(), path, old)
	}
	if err != nil {
		os.Remove(lock.Name())
	}
	return err
}

func renameIfUnchanged(from, to string, old *watcher.Document) error {
	now, err := readFile(to)
	if err != nil {
		return err
	}
	if (old == nil) != (now == nil) || old != nil && !bytes.Equal(old.Data, now[0].Data) {
		return errConflict
	}
	return os.Rename(from, to)
}
