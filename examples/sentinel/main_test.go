package main

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// Sentinel's state is global, so the example gets a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_EXAMPLE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestRunsAndLeavesNoFiles(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	var logs bytes.Buffer
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Dir, cmd.Stderr = dir, &logs
	cmd.Env = append(os.Environ(), "RUN_EXAMPLE=1", "HOME="+dir, "TMPDIR="+dir)
	got, err := cmd.Output()
	const want = `With no rules:
  createOrder: 10 of 10 passed
With a limit of 3 a minute:
  createOrder: 3 of 10 passed, then BlockTypeFlowControl
With a breaker that opens after 2 errors:
  chargeCard: 2 of 10 passed, then BlockTypeCircuitBreaking
`
	if err != nil || string(got) != want {
		t.Errorf("error %v, output:\n%s\nlogs:\n%s", err, got, &logs)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
