// Package testenv gives tests what they need from the machine they run on:
// programs, ports and patience. It is the only place where a test may skip.
package testenv

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Program returns the path of a program on PATH. If there is none it skips the
// test, or fails it when HOTLIMIT_REQUIRE_SERVERS=1.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		if os.Getenv("HOTLIMIT_REQUIRE_SERVERS") == "1" {
			t.Fatalf("HOTLIMIT_REQUIRE_SERVERS=1, but: %v", err)
		}
		t.Skipf("needs %s on PATH", name)
	}
	return path
}

// Long skips the test unless HOTLIMIT_LONG_TESTS=1.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("HOTLIMIT_LONG_TESTS") != "1" {
		t.Skip("a long run: set HOTLIMIT_LONG_TESTS=1")
	}
}

// Eventually polls until done returns true, and fails the test if that takes
// longer than limit. what completes the sentence "waited for ...".
func Eventually(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", limit, what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
