package shim

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/test/testbed"
)

// command is berth-scheduler with the shared service and no port of its own.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := cluster.Binary(t.Context(), "berth-scheduler")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, path, append([]string{"--secure-port=0", "--berth-endpoint=" + shared.Address}, args...)...)
}

func configFlag(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scheduler.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return "--config=" + path
}

func connectedConfig(rest string) string {
	return configHeader + "clientConnection: {kubeconfig: " + cluster.Kubeconfig + ", qps: 77}\n" + rest
}

// effective returns what --write-config-to writes.
func effective(t *testing.T, args ...string) (config configv1.KubeSchedulerConfiguration, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "effective.yaml")
	if output, err := command(t, append(args, "--write-config-to="+path)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	written, err := os.ReadFile(path)
	must(t, err)
	must(t, yaml.UnmarshalStrict(written, &config))
	return config, string(written)
}

func TestCommandPrintsItsVersion(t *testing.T) {
	output, err := command(t, "--version").Output()
	if err != nil || !strings.HasPrefix(string(output), "berth-scheduler ") || !strings.Contains(string(output), "kube-scheduler 1.37") {
		t.Errorf("Got %q, %v", output, err)
	}
}

func TestCommandRefusesBadInput(t *testing.T) {
	for want, args := range map[string][]string{
		`unknown mode "dry-run"`:    {"--berth-mode=dry-run"},
		"timeout must be positive":  {"--berth-timeout=-1s"},
		"absent.yaml":               {"--config=" + filepath.Join(t.TempDir(), "absent.yaml")},
		`unknown field "profile"`:   {configFlag(t, connectedConfig("profile: []"))},
		`"Nonesuch" does not exist`: {configFlag(t, connectedConfig("profiles: [{plugins: {filter: {enabled: [{name: Nonesuch}]}}}]"))},
	} {
		var exit *exec.ExitError
		if output, err := command(t, args...).CombinedOutput(); !errors.As(err, &exit) || !strings.Contains(strings.ReplaceAll(string(output), `\"`, `"`), want) {
			t.Errorf("%v: got %v, want a failure that says %s:\n%s", args, err, want, output)
		}
	}
}

func TestCommandWeighsFlagsAgainstTheFileAsStockDoes(t *testing.T) {
	flags := []string{"--kube-api-qps=33", "--leader-elect-resource-name=by-flag"}
	for name, c := range map[string]struct {
		source string
		qps    float32
	}{
		"without a file deprecated flags count": {"--kubeconfig=" + cluster.Kubeconfig, 33},
		"beside a file they do not":             {configFlag(t, connectedConfig("leaderElection: {resourceName: by-file}")), 77},
	} {
		config, _ := effective(t, append(flags, c.source)...)
		if config.ClientConnection.QPS != c.qps || config.LeaderElection.ResourceName != "by-flag" {
			t.Errorf("%s: got %v requests a second and the lease %q, want %v and by-flag", name, config.ClientConnection.QPS, config.LeaderElection.ResourceName, c.qps)
		}
	}
}

func TestCommandWritesAConfigurationThatItCanRead(t *testing.T) {
	_, first := effective(t, configFlag(t, connectedConfig(sameRack)))
	if strings.Contains(first, "name: Berth") || !strings.Contains(first, "affinityLabels") || !strings.Contains(first, "name: VolumeZone") {
		t.Errorf("Want the profile as it was written, with its defaults:\n%s", first)
	}
	if _, second := effective(t, configFlag(t, first)); second != first {
		t.Errorf("Read back, the configuration becomes:\n%s", second)
	}
}

func TestCommandKeepsTheServiceUnderGatesThatItHonours(t *testing.T) {
	for flag, decider := range map[string]string{
		"--feature-gates=StorageCapacityScoring=false":     theService,
		"--emulated-version=1.36":                          theService,
		"--feature-gates=DRANodeAllocatableResources=true": "feature_gates",
		"--feature-gates=ContextualLogging=false":          theService,
	} {
		t.Run(flag, func(t *testing.T) {
			busyAndIdle(t)
			scheduler, err := cluster.ExecScheduler(t.Context(), testbed.SchedulerOptions{Endpoints: []string{shared.Address}, Flags: []string{flag}})
			must(t, err)
			t.Cleanup(scheduler.Stop)
			create(t, pod("web", "1"))
			awaitBoundTo(t, "web", "idle")
			cycles, err := scheduler.Cycles(t.Context())
			must(t, err)
			wantDeciders(t, cycles, decider)
		})
	}
}

func TestCommandHandsOverItsLeaseOnSIGTERM(t *testing.T) {
	given(t, node("a"))
	// Only a lease that is given up changes hands within the test's patience.
	election := []string{"--leader-elect", "--leader-elect-resource-name=handover", "--leader-elect-lease-duration=1h", "--leader-elect-retry-period=200ms"}
	leases := cluster.Client.CoordinationV1().Leases(metav1.NamespaceSystem)
	t.Cleanup(func() { must(t, leases.Delete(context.WithoutCancel(t.Context()), "handover", metav1.DeleteOptions{})) })
	leader := command(t, append(election, "--kubeconfig="+cluster.Kubeconfig)...)
	must(t, leader.Start())
	place(t, "before", 1)

	follower, err := cluster.ExecScheduler(t.Context(), testbed.SchedulerOptions{Endpoints: []string{shared.Address}, Flags: election})
	must(t, err)
	t.Cleanup(follower.Stop)
	place(t, "during", 1)
	lease, err := leases.Get(t.Context(), "handover", metav1.GetOptions{})
	if must(t, err); ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
		t.Error("Nobody holds the lease")
	}

	must(t, leader.Process.Signal(syscall.SIGTERM))
	if err := leader.Wait(); err != nil {
		t.Errorf("After SIGTERM the leader ended with %v", err)
	}
	place(t, "after", 1)
	cycles, err := follower.Cycles(t.Context())
	must(t, err)
	if wantDeciders(t, cycles, theService); cycles.Service != 1 {
		t.Errorf("The follower ran %d cycles, want only the last", cycles.Service)
	}
}
