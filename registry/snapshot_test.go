package registry_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/memsource"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher"
)

// withSnapshot runs test after a first run has left a snapshot of the rule a=2.
func withSnapshot(t *testing.T, test func(t *testing.T, f *fed, path string)) {
	withSource(t, func(t *testing.T, f *fed) {
		path := filepath.Join(t.TempDir(), "new directory", "rules.snapshot")
		f.put("doc", hourly("a", 1))
		f.open(registry.WithSnapshot(path))
		f.put("doc", hourly("a", 2))
		f.put("doc", "a bad version is never saved")
		f.Close()
		test(t, f, path)
	})
}

func TestASnapshotProtectsARestartWhileTheStoreIsDown(t *testing.T) {
	withSnapshot(t, func(t *testing.T, f *fed, path string) {
		f.store.Set(storeDown)
		began := time.Now()
		f.open(registry.WithSnapshot(path), registry.WithFallback(parsed(t, hourly("a", 9))))
		f.wantRules("a=2")
		if doc := f.document(); !doc.FromSnapshot || doc.Version != "2" || !f.source().Stale || time.Since(began) != 0 {
			t.Errorf("after %v, status is %+v", time.Since(began), f.source())
		}
		f.put("doc", hourly("a", 3))
		f.heal()
		f.wantRules("a=3")
		if f.document().FromSnapshot {
			t.Error("the store's version is marked as the snapshot's")
		}
		if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
			t.Errorf("the snapshot's directory holds %v", files)
		}
	})
}

func TestASnapshotProtectsARestartOnABadDocument(t *testing.T) {
	withSnapshot(t, func(t *testing.T, f *fed, path string) {
		for range 2 {
			f.open(registry.WithSnapshot(path))
			f.wantRules("a=2")
			if doc := f.document(); !doc.FromSnapshot || !doc.Refused.Current {
				t.Errorf("status is %+v", doc)
			}
		}
	})
}

func TestADeletionBetweenRunsLiftsTheSnapshotsRules(t *testing.T) {
	withSnapshot(t, func(_ *testing.T, f *fed, path string) {
		f.store.Delete("doc")
		f.open(registry.WithSnapshot(path))
		f.wantRules("")
		f.store.Set(storeDown)
		f.open(registry.WithSnapshot(path))
		f.wantRules("")
	})
}

func TestAResetBetweenRunsHoldsTheSnapshotsRules(t *testing.T) {
	withSnapshot(t, func(t *testing.T, f *fed, path string) {
		f.store.Wipe(watcher.Position{History: "first"})
		for range 10 { // in time the revision passes the old one
			f.open(registry.WithSnapshot(path))
			f.wantRules("a=2")
			if !f.document().Missing {
				t.Errorf("status is %+v", f.document())
			}
			f.store.Delete("other")
		}
	})
}

func TestAFailedOpenLeavesNoSnapshotToStartUnprotectedFrom(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		snapshot := registry.WithSnapshot(filepath.Join(t.TempDir(), "snapshot"))
		f.put("doc", "{")
		for _, faults := range []memsource.Faults{{}, {}, storeDown} {
			f.store.Set(faults)
			if f.tryOpen(snapshot) == nil {
				t.Fatal("started with no rules")
			}
		}
	})
}

func TestAnUnusableSnapshotIsReportedIgnoredAndReplaced(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) }
	}
	for cause, damage := range map[string]func([]byte) []byte{
		"unexpected end":       func(data []byte) []byte { return data[:len(data)/2] },
		"no format":            func([]byte) []byte { return []byte(hourly("a", 1)) },
		"not match its digest": replace(`"data": "ey`, `"data": "ez`),
		"has format 2":         replace(`"format": 1`, `"format": 2`),
		"from another source":  replace("host/rules", "host/others"),
	} {
		withSnapshot(t, func(t *testing.T, f *fed, path string) {
			data, err := os.ReadFile(path)
			if err == nil {
				err = os.WriteFile(path, damage(data), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			f.store.Set(storeDown)
			if f.tryOpen(registry.WithSnapshot(path)) == nil {
				t.Errorf("%s: started from the snapshot", cause)
			}
			f.wantLogged(1, cause)

			f.open(registry.WithSnapshot(path), registry.WithFallback(parsed(t, hourly("a", 9))))
			f.wantRules("a=9")
			if problem := f.source().SnapshotError; !strings.Contains(problem, cause) {
				t.Errorf("status says %q, want %q", problem, cause)
			}
			f.put("doc", hourly("a", 3))
			f.heal()
			if problem := f.source().SnapshotError; problem != "" {
				t.Errorf("status still says %q", problem)
			}
		})
	}
}

func TestASnapshotFromOtherAddressesServesOnlyUntilTheStoreAnswers(t *testing.T) {
	withSnapshot(t, func(_ *testing.T, f *fed, path string) {
		f.store = memsource.New("mem://another-host/rules")
		f.store.Set(storeDown)
		f.open(registry.WithSnapshot(path))
		f.wantRules("a=2")
		f.wantLogged(1, "other addresses")
		f.heal()
		f.wantRules("")
	})
}

func TestASnapshotThatCannotBeWrittenStopsNoEdit(t *testing.T) {
	withSnapshot(t, func(t *testing.T, f *fed, path string) {
		f.put("doc", hourly("a", 3))
		f.open(registry.WithSnapshot(filepath.Join(path, "below a file")))
		f.put("doc", hourly("a", 4))
		f.wantRules("a=4")
		f.wantLogged(1, "cannot write the rule snapshot")
		if f.source().SnapshotError == "" {
			t.Error("status does not show the failure")
		}
	})
}

func TestASnapshotMayNotOverwriteTheRuleFile(t *testing.T) {
	withSource(t, func(t *testing.T, f *fed) {
		path := filepath.Join(t.TempDir(), "rules.json")
		f.store = memsource.New("file://" + filepath.ToSlash(path))
		if err := f.tryOpen(registry.WithSnapshot(path)); err == nil || !strings.Contains(err.Error(), "would overwrite") {
			t.Errorf("got %v", err)
		}
	})
}
