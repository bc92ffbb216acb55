package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestMakeWorksInAPathWithSpaces(t *testing.T) {
	if _, err := exec.LookPath("make"); err != nil {
		t.Skip("there is no make")
	}
	const folder = "my checkout"
	checkout := filepath.Join(t.TempDir(), folder)
	if err := os.Mkdir(checkout, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"Makefile", "clientshim", "deploy", "test"} {
		original, err := filepath.Abs(filepath.Join("..", name))
		if err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(original, filepath.Join(checkout, name)); err != nil {
			t.Fatal(err)
		}
	}
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "make", append(args, "--no-print-directory")...)
		cmd.Dir = checkout
		cmd.Env = append(os.Environ(), "MAKEFLAGS=")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("make %s: %v\n%s", args, err, output)
		}
		return string(output)
	}

	args := []string{"--dry-run", "KUBERNETES=1.35", "KUBE_APISERVER=" + filepath.Join(checkout, "Makefile")}
	for _, target := range regexp.MustCompile(`make (\S+)`).FindAllStringSubmatch(run("help"), -1) {
		args = append(args, target[1])
	}
	commands := run(args...)
	if !strings.Contains(commands, folder) {
		t.Fatalf("no command names the checkout:\n%s", commands)
	}
	quoted := regexp.MustCompile(`"[^"]*"`)
	for line := range strings.Lines(commands) {
		if strings.Contains(quoted.ReplaceAllString(line, ""), folder) {
			t.Errorf("the path is not quoted in: %s", line)
		}
	}
}
