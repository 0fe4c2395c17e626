package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// testPush is what every location that can be written must do. It starts with no document there.
func testPush(t *testing.T, place string, env map[string]string) {
	sh := shell{t: t, env: env}
	wantStored := func(text string) {
		t.Helper()
		sh.run("get", place).wantExactly(0, text, "")
	}
	// racing returns a shell whose push is overtaken by another operator's.
	racing := func(text, winner string) shell {
		slow := sh.piping(text)
		slow.onOutput = func() { sh.piping(winner).run("push", "-", place).want(0) }
		return slow
	}

	sh.piping(hundred).run("push", "--dry-run", "-", place).want(0, "added /api/order", "--if-version none")
	sh.piping("[]").run("push", "-", place).want(2, "--force")
	sh.run("get", place).want(2, "no ")
	racing(five, hundred).run("push", "-", place).want(1, "someone else has changed")
	wantStored(hundred)

	sh.piping(broken).run("push", "--force", "-", place).want(1, "got -1")
	sh.piping("[]").run("push", "-", place).want(2, "removed /api/order", "--force")
	sh.piping(hundred).run("push", "-", place).want(0, "nothing written")
	sh.piping(five).run("diff", place, "-").wantExactly(0, "changed /api/order: 100 → 5 per second\n", "")
	wantStored(hundred)

	version := strings.Fields(sh.run("get", "--show-version", place).want(0, "version ").stderr)[1]
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(five)
	must(t, err)
	sh.run("push", "--if-version", version, writeFile(t, utf16), place).want(0, "100 → 5 per second", "wrote 1 rule")
	wantStored(five)
	sh.run("check", place).want(0, "at most 5 calls a second")
	sh.piping(hundred).run("push", "--if-version", version, "-", place).want(1, "not "+version)

	racing("[]", hundred).run("push", "--force", "-", place).want(1, "someone else has changed")
	wantStored(hundred)
	sh.piping("[]").run("push", "--force", "-", place).want(0, "wrote 0 rules")
	wantStored("[]")
}

func TestPushToFile(t *testing.T) {
	dir := t.TempDir()
	testPush(t, filepath.Join(dir, "rules.json"), nil)
	if left, err := os.ReadDir(dir); err != nil || len(left) != 1 {
		t.Errorf("the folder holds %v, %v", left, err)
	}
}

func TestPushRepairsAFileBehindALink(t *testing.T) {
	sh, path := shell{t: t}, writeFile(t, broken)
	link := filepath.Join(t.TempDir(), "link.json")
	must(t, os.Symlink(path, link))
	sh.piping("[]").run("push", "-", link).want(2, "--force")
	sh.piping(hundred).run("push", "-", link).want(0, "is not valid", "added /api/order")
	sh.run("get", path).wantExactly(0, hundred, "")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode changed: %v, %v", info, err)
	}

	must(t, os.WriteFile(path+".lock", nil, 0o600))
	sh.piping(five).run("push", "-", link).want(1, "rules.json.lock")
	sh.run("get", path).wantExactly(0, hundred, "")
}
