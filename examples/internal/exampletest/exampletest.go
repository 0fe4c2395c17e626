// Package exampletest runs an example as a process, and does what it prints.
package exampletest

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/testenv"
)

const (
	patience = time.Minute
	asMain   = "HOTLIMIT_TEST_RUN_MAIN"
)

// Main is the TestMain of an example: the test binary doubles as the program.
func Main(m *testing.M, main func()) {
	if os.Getenv(asMain) == "1" {
		main()
		return
	}
	m.Run()
}

// A Process is one run of the example. It is killed when the test ends.
type Process struct {
	t         *testing.T
	cmd       *exec.Cmd
	log, work string
	exited    chan struct{}
}

// Start runs the example on a free port. Runs with the same home share their
// snapshots; an empty one is a new one.
func Start(t *testing.T, home string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, log: filepath.Join(t.TempDir(), "log"), work: t.TempDir(), exited: make(chan struct{})}
	output, err := os.Create(p.log)
	p.check(err)
	defer output.Close()
	self, err := os.Executable()
	p.check(err)
	home = cmp.Or(home, p.work)
	p.cmd = exec.Command(self, append([]string{"-listen", "127.0.0.1:0"}, args...)...)
	p.cmd.Env = append(os.Environ(), asMain+"=1", "HOME="+home, "XDG_CACHE_HOME="+home, "TMPDIR="+p.work)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = p.work, output, output
	p.check(p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // Exits reads the status
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it may have ended
		<-p.exited
		if t.Failed() {
			t.Logf("output of %q:\n%s", args, p.output())
		}
	})
	return p
}

func (p *Process) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *Process) output() string {
	text, err := os.ReadFile(p.log)
	p.check(err)
	return string(text)
}

// Prints waits for output that matches pattern, and returns the last group, or else the match.
func (p *Process) Prints(pattern string) string {
	p.t.Helper()
	var match []string
	compiled := regexp.MustCompile(pattern)
	testenv.Eventually(p.t, patience, "output that matches "+pattern, func() bool {
		match = compiled.FindStringSubmatch(p.output())
		return match != nil
	})
	return match[len(match)-1]
}

// Get returns the status and the body of a path.
func (p *Process) Get(path string) (status int, body string) {
	p.t.Helper()
	response, err := http.Get(p.Prints(`Serving (\S+)/api/order`) + path)
	p.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	p.check(err)
	return response.StatusCode, string(text)
}

// Shows waits until the body of a path matches pattern.
func (p *Process) Shows(path, pattern string) {
	p.t.Helper()
	compiled := regexp.MustCompile(pattern)
	testenv.Eventually(p.t, patience, path+" to match "+pattern, func() bool {
		_, body := p.Get(path)
		return compiled.MatchString(body)
	})
}

// Enforces waits until the one rule in force has this count.
func (p *Process) Enforces(count int) {
	p.t.Helper()
	p.Shows("/metrics", fmt.Sprintf(`hotlimit_rule_limit\S+ %d\n`, count))
}

// Admits calls /api/order n times, and returns how many were admitted.
func (p *Process) Admits(n int) (admitted int) {
	p.t.Helper()
	for range n {
		if status, _ := p.Get("/api/order"); status == http.StatusOK {
			admitted++
		}
	}
	return admitted
}

// RunPrinted runs, in a shell, the printed command that starts with start, and returns its output.
func (p *Process) RunPrinted(start string) string {
	p.t.Helper()
	testenv.Program(p.t, strings.Fields(start)[0])
	command := p.Prints(`(?m)^ +(` + regexp.QuoteMeta(start) + `.*)\n`)
	output, err := exec.Command(testenv.Program(p.t, "sh"), "-c", command).Output()
	if err != nil {
		p.t.Fatalf("%s: %v", command, err)
	}
	return string(output)
}

// FollowsTheGuide checks the printed steps, with the edit that starts with edit.
func (p *Process) FollowsTheGuide(edit string) {
	p.t.Helper()
	p.Enforces(100)
	if got := p.RunPrinted("curl -s"); got != strings.Repeat("200\n", 10) {
		p.t.Fatalf("before the edit, curl got %q", got)
	}
	p.RunPrinted(edit)
	p.Prints("/api/order: 100 → 5 per second")
	testenv.Eventually(p.t, patience, "curl to get 429", func() bool { return strings.Contains(p.RunPrinted("curl -s"), "429") })
}

// Exits waits for the process to end with status.
func (p *Process) Exits(status int) {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatal("the example is still running")
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("exit status %d, want %d", got, status)
	}
}

// Interrupt presses Ctrl-C, and checks that the example ends well and leaves
// nothing in its working or temporary directory.
func (p *Process) Interrupt() {
	p.t.Helper()
	p.check(p.cmd.Process.Signal(os.Interrupt))
	p.Exits(0)
	left, err := fs.Glob(os.DirFS(p.work), "*")
	p.check(err)
	if len(left) > 0 {
		p.t.Errorf("left behind: %q", left)
	}
}
