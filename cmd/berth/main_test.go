package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const exampleCluster = "../../examples/cluster.yaml"

func execute(ctx context.Context, output io.Writer, args ...string) error {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(output)
	root.SetErr(output)
	return root.ExecuteContext(ctx)
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestVersion(t *testing.T) {
	version = "v9.8.7"
	defer func() { version = "" }()
	for _, arg := range []string{"version", "--version"} {
		var output strings.Builder
		err := execute(t.Context(), &output, arg)
		if want := "berth v9.8.7 (matches Kubernetes 1.34 to " + engine.KubernetesVersion; err != nil || !strings.HasPrefix(output.String(), want) {
			t.Errorf("%s: got %q, %v; want %q", arg, output.String(), err, want)
		}
	}
}

// startService runs berth serve on loopback until the test ends, and returns what it logs of its addresses.
func startService(t *testing.T, flags ...string) (logged struct{ Address, URL string }) {
	t.Helper()
	logs, logWriter := io.Pipe()
	served := make(chan error, 1)
	go func() {
		args := append([]string{"serve", "--listen", "127.0.0.1:0", "--log-format", "json"}, flags...)
		served <- execute(t.Context(), logWriter, args...)
		_ = logWriter.Close()
	}()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Errorf("serving: %v", err)
		}
	})
	for lines := bufio.NewScanner(logs); logged.Address == "" && lines.Scan(); {
		if err := json.Unmarshal(lines.Bytes(), &logged); err != nil {
			t.Errorf("not a JSON log line: %s", lines.Text())
		}
	}
	go func() { _, _ = io.Copy(io.Discard, logs) }()
	return logged
}

func TestServeFromFiles(t *testing.T) {
	config := writeFile(t, `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: lenient
  plugins: {multiPoint: {disabled: [{name: TaintToleration}]}}
`)
	ctx := t.Context()
	logged := startService(t, "--from", exampleCluster, "--config", config, "--metrics-listen", "127.0.0.1:0")

	conn, err := new(transport.ClientOptions).Dial(logged.Address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	filtered, err := berthv1.NewDecisionServiceClient(conn).Filter(ctx, &berthv1.FilterRequest{
		Pod:     &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: &berthv1.PodRef{Name: "api"}}},
		Profile: "lenient",
	})
	if err != nil || !slices.Contains(filtered.GetFeasible(), "gpu1") {
		t.Errorf("got %v, %v; want the tainted node to be feasible", filtered, err)
	}

	probe, err := http.NewRequestWithContext(ctx, http.MethodGet, logged.URL+"/readyz", nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(probe)
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		t.Errorf("/readyz: %s", resp.Status)
	}
}

func TestServeNamesWhatIsWrong(t *testing.T) {
	empty := writeFile(t, "")
	t.Setenv("KUBECONFIG", empty)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBERNETES_MASTER", "")
	// Should a case be accepted, it stops at once instead of serving.
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	for want, args := range map[string][]string{
		"no cluster is configured": {},
		"--from is empty":          {"--from", ""},
		"missing.yaml":             {"--from", "missing.yaml"},
		"nowhere":                  {"--context", "nowhere"},
		"[from kubeconfig]":        {"--from", exampleCluster, "--kubeconfig", empty},
		"--config":                 {"--from", exampleCluster, "--config", exampleCluster},
		"want HOST:PORT":           {"--from", exampleCluster, "--listen", "7070"},
		"mutual TLS needs all of":  {"--from", exampleCluster, "--tls-cert-file", empty},
		"needs mutual TLS":         {"--from", exampleCluster, "--scheduler-identity", "scheduler"},
		"needs --metrics-listen":   {"--from", exampleCluster, "--pprof"},
		"--log-level":              {"--from", exampleCluster, "--log-level", "loud"},
	} {
		if !slices.Contains(args, "--listen") {
			args = append(args, "--listen", "127.0.0.1:0")
		}
		err := execute(stopped, io.Discard, append([]string{"serve"}, args...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", args, err, want)
		}
	}
}
