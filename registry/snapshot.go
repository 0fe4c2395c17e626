package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

const snapshotFormat = 1

// snapshot is the file's content, as docs/sources.md describes it.
type snapshot struct {
	Format    int             `json:"format"`
	Source    string          `json:"source"`
	History   string          `json:"history,omitempty"`
	Revision  int64           `json:"revision,omitempty"`
	Documents []savedDocument `json:"documents"`
}

type savedDocument struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
	Missing bool   `json:"missing,omitempty"`
	Data    []byte `json:"data"`
}

// A snapshotFile keeps the last good documents on disk. A nil one keeps nothing.
type snapshotFile struct {
	path     string
	location string
	logger   *slog.Logger
	writes   backlog[snapshot] // a slow disk must not delay the next edit
	failure  atomic.Pointer[string]
	failing  bool // the last write failed, and the log has said so
}

func newSnapshotFile(path, location string, logger *slog.Logger) (*snapshotFile, error) {
	if path == "" {
		return nil, nil
	}
	path, err := filepath.Abs(path) // the process may change directory later
	if err != nil {
		return nil, fmt.Errorf("snapshot: %w", err)
	}
	if location == "file://"+filepath.ToSlash(path) {
		return nil, fmt.Errorf("the snapshot would overwrite the rule file %s; give it a path of its own", path)
	}
	s := &snapshotFile{path: path, location: location, logger: logger}
	s.writes.capacity, s.writes.handle = 1, s.write
	return s, nil
}

// restored is what a snapshot gives a registry that is starting.
type restored struct {
	documents documents
	set       *rules.Set
	resume    watcher.State
}

// load reads the snapshot. It reports one that cannot be used, and ignores it.
func (s *snapshotFile) load() (restored, bool) {
	if s == nil {
		return restored{}, false
	}
	saved, err := s.read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.logger.Warn("ignoring the rule snapshot", "path", s.path, "error", err)
		s.failure.Store(new(err.Error()))
	}
	return saved, err == nil
}

func (s *snapshotFile) read() (restored, error) {
	data, err := os.ReadFile(s.path)
	if err != nil {
		return restored{}, err
	}
	var saved snapshot
	err = json.Unmarshal(data, &saved)
	switch {
	case saved.Format != snapshotFormat && saved.Format != 0:
		return restored{}, fmt.Errorf("it has format %d, and this version reads format %d", saved.Format, snapshotFormat)
	case err != nil:
		return restored{}, fmt.Errorf("it is damaged: %w", err)
	case saved.Format == 0 || saved.Documents == nil:
		return restored{}, errors.New("it is damaged: it has no format or no documents")
	case withoutHosts(saved.Source) != withoutHosts(s.location):
		return restored{}, fmt.Errorf("it was taken from another source, %q", saved.Source)
	}
	r, err := saved.parse()
	if err == nil && saved.Source != s.location {
		// The store may have moved, so its rules are the best there are until it
		// answers. It may also be another store, which never had these documents.
		s.logger.Warn("the rule snapshot was taken from other addresses", "path", s.path, "source", saved.Source)
		r.resume = watcher.State{}
	}
	return r, err
}

func (s snapshot) parse() (restored, error) {
	r := restored{documents: documents{}}
	r.resume.Position = watcher.Position{History: s.History, Revision: s.Revision}
	for _, saved := range s.Documents {
		if watcher.Digest(saved.Data) != saved.Digest {
			return restored{}, fmt.Errorf("it is damaged: document %q does not match its digest", saved.Name)
		}
		set, err := rules.Parse(saved.Data)
		if err != nil {
			return restored{}, fmt.Errorf("document %q: %w", saved.Name, err)
		}
		text := watcher.Document{Name: saved.Name, Version: saved.Version, Data: saved.Data, Missing: saved.Missing}
		var doc document
		doc.take(offer{text, set}, time.Now())
		doc.Name, doc.Missing, doc.FromSnapshot = saved.Name, saved.Missing, true
		r.documents[saved.Name] = doc
		r.resume.Documents = append(r.resume.Documents, text)
	}
	var err error
	r.set, err = r.documents.merged(nil)
	return r, err
}

// withoutHosts returns a location's scheme and its place within the store.
func withoutHosts(location string) string {
	scheme, rest, _ := strings.Cut(location, "://")
	if i := strings.IndexAny(rest, "/?"); i >= 0 {
		return scheme + rest[i:]
	}
	return location
}

// save has docs written in the background.
func (s *snapshotFile) save(docs documents, position watcher.Position) {
	if s == nil {
		return
	}
	saved := snapshot{snapshotFormat, s.location, position.History, position.Revision, []savedDocument{}}
	for _, name := range slices.Sorted(maps.Keys(docs)) {
		if doc := docs[name]; doc.set != nil {
			saved.Documents = append(saved.Documents, savedDocument{name, doc.Version, doc.Digest, doc.Missing, doc.data})
		}
	}
	s.writes.add(saved)
}

func (s *snapshotFile) write(saved snapshot) {
	err := writeAtomically(s.path, saved)
	if err == nil {
		s.failure.Store(nil)
	} else {
		if !s.failing {
			s.logger.Error("cannot write the rule snapshot", "path", s.path, "error", err)
		}
		s.failure.Store(new("cannot write it: " + err.Error()))
	}
	s.failing = err != nil
}

// writeAtomically leaves the old file or the new one at path, even if the
// machine stops or another process writes at the same time.
func writeAtomically(path string, saved snapshot) error {
	dir, name := filepath.Split(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(dir, "."+name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	encoder := json.NewEncoder(temporary)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(saved), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

// flush returns when what was saved is on disk, or ctx ends.
func (s *snapshotFile) flush(ctx context.Context) {
	if s != nil {
		s.writes.wait(ctx)
	}
}

// problem returns why the file is unusable, or "".
func (s *snapshotFile) problem() string {
	if s != nil {
		if failure := s.failure.Load(); failure != nil {
			return *failure
		}
	}
	return ""
}
