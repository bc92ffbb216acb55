package cli_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/test/testbed"
)

const root = "../.."

// example is one command of the README, with the output shown for it, if any.
type example struct{ command, output string }

var (
	codeBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")
	// A console command goes on for as long as its lines are indented by four.
	consoleCommand = regexp.MustCompile(`(?s)^\$ ([^\n]*(?:\n    [^\n]*)*)\n(.*)`)
)

func examplesIn(markdown string) (examples []example) {
	for _, block := range codeBlock.FindAllStringSubmatch(markdown, -1) {
		if block[1] == "console" {
			parts := consoleCommand.FindStringSubmatch(block[2])
			examples = append(examples, example{parts[1], parts[2]})
			continue
		}
		for line := range strings.Lines(block[2]) {
			examples = append(examples, example{command: strings.TrimSpace(line)})
		}
	}
	return examples
}

// TestReadmeCommandsWork needs what `make berth tools` builds. It changes only the port.
func TestReadmeCommandsWork(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	address := must(testbed.FreeAddress(ctx))
	bin := must(filepath.Abs(filepath.Join(root, "bin")))
	shell := func(command string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "sh", "-c", strings.ReplaceAll(command, "127.0.0.1:7070", address))
		cmd.Dir, cmd.Env = root, append(os.Environ(), "PATH="+bin+":"+filepath.Join(bin, "tools")+":"+os.Getenv("PATH"))
		return cmd
	}

	ran := map[string]bool{}
	for _, e := range examplesIn(string(must(os.ReadFile(filepath.Join(root, "README.md"))))) {
		program, arguments, _ := strings.Cut(e.command, " ")
		ran[program] = true
		switch {
		case program == "make":
			// These targets run this test, or have their own.
			e.command = "make --dry-run " + arguments
		case strings.HasSuffix(e.command, "&"):
			server := shell("exec " + strings.TrimSuffix(e.command, "&") + "--listen " + address)
			check(t, server.Start())
			t.Cleanup(func() { _ = server.Wait() })
			check(t, testbed.Eventually(ctx, func(ctx context.Context) error {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
				if err == nil {
					err = conn.Close()
				}
				return err
			}))
			continue
		}

		output, err := shell(e.command).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", e.command, err, output)
		}
		if diff := cmp.Diff(e.output, string(output)); e.output != "" && diff != "" {
			t.Errorf("%s (-README +real):\n%s", e.command, diff)
		}
		// ghz exits 0 whatever the answers.
		if program == "ghz" && !regexp.MustCompile(`\[OK\]\s+2000 responses`).Match(output) {
			t.Errorf("not all of ghz's calls succeeded:\n%s", output)
		}
	}
	for _, program := range []string{"make", "berth", "grpcurl", "ghz"} {
		if !ran[program] {
			t.Errorf("the README has no example of %s", program)
		}
	}
}
