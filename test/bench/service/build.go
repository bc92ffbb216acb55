package service

import (
	"os"
	"os/exec"
	"testing"
)

// BinForTest returns a directory that holds berth: $BERTH_BIN, or else a fresh
// build. The test's package must be directly under test/bench.
func BinForTest(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("BERTH_BIN"); dir != "" {
		return dir
	}
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-C", "../../..", "-ldflags=-s -w", "-o", dir, "./cmd/berth")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building berth: %v\n%s", err, output)
	}
	return dir
}
