// Package file delivers one document from a local file. It follows the file
// when it is overwritten, renamed into place, or reached through a symbolic
// link that is swapped, as in a Kubernetes ConfigMap.
package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/hotlimit/hotlimit/watcher"
)

const (
	maxSize = 16 << 20 // a larger file is not read into memory

	// A changed file is read until it has stayed the same for settleTime. One
	// that never rests is taken as it is after maxSettling.
	settleTime  = 20 * time.Millisecond
	maxSettling = 250 * time.Millisecond
	// Editors and scripts remove or empty a file before they write it, so it
	// must stay gone or empty this long to be believed.
	gracePeriod = 2 * time.Second
)

// New returns a source for the file at path, which need not exist yet. The
// document is named by the absolute path, and versioned by its content.
func New(path string) watcher.Source {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return source{path: path, err: err}
	}
	return source{path: absolute}
}

type source struct {
	path string
	err  error
}

func (s source) Location() string { return "file://" + filepath.ToSlash(s.path) }

func (s source) Connect(context.Context) (watcher.Conn, error) {
	if s.err != nil {
		return nil, watcher.Permanent(s.err)
	}
	notices, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch for file changes: %w", err)
	}
	return &conn{path: s.path, notices: notices}, nil
}

type conn struct {
	path    string
	notices *fsnotify.Watcher
	target  string   // where path led at the last read; empty if nowhere
	last    *content // what the last Read returned
}

// content is what one look at the file found.
type content struct {
	exists bool
	data   []byte
}

func (c content) equal(other content) bool {
	return c.exists == other.exists && bytes.Equal(c.data, other.data)
}

func (c *conn) Read(ctx context.Context) (watcher.State, error) {
	found, err := c.settled(ctx)
	if err != nil {
		return watcher.State{}, err
	}
	c.last = &found
	if found.exists {
		return watcher.State{Documents: []watcher.Document{{Name: c.path, Data: found.data}}}, nil
	}
	// A file that went with its directory was lost, as by an unmounted volume.
	_, err = os.Stat(filepath.Dir(c.path))
	return watcher.State{Reset: err != nil}, nil
}

// settled returns the file's content once no writer seems to be at work.
func (c *conn) settled(ctx context.Context) (content, error) {
	began := time.Now()
	previous := c.last
	for {
		found, err := c.look()
		if err != nil {
			return content{}, err
		}
		steady := previous != nil && found.equal(*previous) || time.Since(began) >= maxSettling
		vanished := len(found.data) == 0 && c.last != nil && !found.equal(*c.last)
		if steady && !vanished || time.Since(began) >= gracePeriod {
			return found, nil
		}
		previous = &found
		select {
		case <-ctx.Done():
			return content{}, ctx.Err()
		case <-time.After(settleTime):
		}
	}
}

// look reads the file, having first made sure that any later change is noticed.
func (c *conn) look() (content, error) {
	if err := c.subscribe(); err != nil {
		return content{}, err
	}
	data, err := readFile(c.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return content{}, nil
	case errors.Is(err, fs.ErrPermission):
		return content{}, watcher.Permanent(err)
	}
	return content{exists: true, data: data}, err
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, watcher.Permanent(fmt.Errorf("%s is not a regular file", path))
	case info.Size() > maxSize:
		return nil, watcher.Permanent(fmt.Errorf("%s is larger than %d MiB", path, maxSize>>20))
	}
	return os.ReadFile(path)
}

// subscribe watches the directories of the path and of its target. A watch on
// the file itself would be lost when the file is replaced.
func (c *conn) subscribe() error {
	c.target = resolve(c.path)
	wanted := []string{resolve(filepath.Dir(c.path))}
	if c.target != "" {
		wanted = append(wanted, filepath.Dir(c.target))
	}
	for _, dir := range c.notices.WatchList() {
		if !slices.Contains(wanted, dir) {
			_ = c.notices.Remove(dir) // fails only if the watch is gone already
		}
	}
	for _, dir := range wanted {
		if dir == "" {
			continue // the periodic read finds it when it appears
		}
		if err := c.notices.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("watch %s: %w", dir, err)
		}
	}
	return nil
}

// resolve follows symbolic links, and returns "" if path leads nowhere.
func resolve(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return target
}

func (c *conn) Wait(ctx context.Context) (*watcher.State, error) {
	for {
		select {
		case event := <-c.notices.Events:
			// Writes to the file's neighbours, such as logs, cannot move a link.
			if event.Name == c.target || event.Op != fsnotify.Write && resolve(c.path) != c.target {
				return nil, nil
			}
		case <-c.notices.Errors:
			return nil, nil // events may have been dropped
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *conn) Close() error { return c.notices.Close() }
