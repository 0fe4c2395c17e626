package file_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/watcher"
	"github.com/hotlimit/hotlimit/watcher/file"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func overwrite(t *testing.T, path, data string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(data), 0o600))
}

func rename(t *testing.T, path, data string) {
	t.Helper()
	overwrite(t, path+".new", data)
	must(t, os.Rename(path+".new", path))
}

func relink(t *testing.T, link, target string) {
	t.Helper()
	must(t, os.Symlink(target, link+".new"))
	must(t, os.Rename(link+".new", link))
}

// swapConfigMap does what the kubelet does: path is a link into "..data", which
// is a link to a directory that is replaced whole.
func swapConfigMap(t *testing.T, path, data string) {
	t.Helper()
	dir, name := filepath.Split(path)
	old, _ := filepath.EvalSymlinks(dir + "..data")
	fresh, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	overwrite(t, filepath.Join(fresh, name), data)
	relink(t, dir+"..data", filepath.Base(fresh))
	if old == "" {
		relink(t, path, filepath.Join("..data", name))
	} else {
		must(t, os.RemoveAll(old))
	}
}

// overwriteTarget writes to a file in another directory, which path links to.
func overwriteTarget(t *testing.T, path, data string) {
	t.Helper()
	if _, err := os.Lstat(path); err != nil {
		target := filepath.Join(t.TempDir(), "target.json")
		overwrite(t, target, data)
		relink(t, path, target)
	}
	overwrite(t, path, data)
}

type writer func(t *testing.T, path, data string)

func newStore(t *testing.T, write writer) sourcetest.Store {
	path := newPath(t)
	return sourcetest.Store{
		Source: file.New(path),
		Put:    func(data string) { write(t, path, data) },
		Delete: func() {
			must(t, os.Remove(path))
			must(t, os.RemoveAll(filepath.Join(filepath.Dir(path), "..data")))
		},
	}
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "rules.json") }

func TestContract(t *testing.T) {
	writers := map[string]writer{"overwrite": overwrite, "rename": rename, "ConfigMap": swapConfigMap, "link": overwriteTarget}
	sourcetest.Together(t, writers, func(t *testing.T, write writer) {
		sourcetest.Run(t, func(t *testing.T) sourcetest.Store { return newStore(t, write) })
	})
}

func TestCloseLeavesNothingRunning(t *testing.T) {
	sourcetest.LeavesNothingRunning(t, newStore(t, rename))
}

func started(t *testing.T) (string, *sourcetest.Service) {
	t.Parallel()
	path := newPath(t)
	overwrite(t, path, sourcetest.Rules(1))
	service := sourcetest.Start(t, file.New(path))
	service.Await(1)
	return path, service
}

func TestEachWayOfWritingAppliesTwice(t *testing.T) {
	path, service := started(t)
	for i, write := range []writer{overwrite, overwrite, rename, rename, swapConfigMap, swapConfigMap} {
		write(t, path, sourcetest.Rules(i+2))
		service.Await(i + 2)
	}
}

func TestRemoveThenCreateIsNoDeletion(t *testing.T) {
	path, service := started(t)
	for i, gap := range []time.Duration{0, 30 * time.Millisecond, 300 * time.Millisecond} {
		must(t, os.Remove(path))
		time.Sleep(gap)
		overwrite(t, path, sourcetest.Rules(i+2))
		service.Await(i + 2)
	}
	service.CheckOrder()
}

func TestHalfWrittenFileChangesNothing(t *testing.T) {
	path, service := started(t)
	out, err := os.Create(path)
	must(t, err)
	defer out.Close()
	for _, piece := range strings.SplitAfter(sourcetest.Rules(2), "}") {
		time.Sleep(100 * time.Millisecond)
		service.Holds(1)
		_, err := out.WriteString(piece)
		must(t, err)
	}
	service.Await(2)
	service.CheckOrder()
}

func TestFileLostWithItsDirectoryIsMissing(t *testing.T) {
	path, service := started(t)
	must(t, os.RemoveAll(filepath.Dir(path)))
	service.AwaitMissing(1)
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	overwrite(t, path, sourcetest.Rules(2))
	service.Await(2)
}

func TestUnusablePathIsRefusedAtOnce(t *testing.T) {
	huge := newPath(t)
	overwrite(t, huge, "")
	must(t, os.Truncate(huge, 16<<20+1))
	for path, want := range map[string]string{t.TempDir(): "not a regular file", huge: "larger than 16 MiB"} {
		_, err := watcher.Read(t.Context(), file.New(path))
		if !watcher.IsPermanent(err) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want a permanent error with %q", path, err, want)
		}
	}
}
