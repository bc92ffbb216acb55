package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/server/observe"
	"github.com/berth-sched/berth/test/testbed"
)

const twoSchedulers = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
podMaxBackoffSeconds: 3
profiles: [{schedulerName: default-scheduler}, {schedulerName: careless}]
`

// kube-scheduler keeps the cluster busy, while the test plays a careless scheduler on a node of its own.
func TestObserveCatchesAWrongSchedulerOnABusyCluster(t *testing.T) {
	ctx := t.Context()
	cluster := must(testbed.Start(ctx, testbed.Options{}))
	t.Cleanup(func() { check(t, cluster.Remove()) })
	for i := range 6 {
		node := testbed.Node(fmt.Sprint("node-", i))
		node.Labels[corev1.LabelTopologyZone] = fmt.Sprint("zone-", i%3)
		node.Labels["pool"] = "stock"
		check(t, cluster.Create(ctx, node))
	}
	check(t, cluster.Create(ctx, testbed.Node("apart")))
	check(t, testbed.Eventually(ctx, func(ctx context.Context) error {
		nodes := must(cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})).Items
		if slices.ContainsFunc(nodes, func(node corev1.Node) bool { return len(node.Spec.Taints) > 0 }) {
			return fmt.Errorf("some of %d nodes are not ready", len(nodes))
		}
		return nil
	}))
	stock := must(cluster.StartScheduler(ctx, testbed.SchedulerOptions{
		Mode: clientshim.Shadow, Endpoints: []string{must(testbed.FreeAddress(ctx))}, Offline: true,
	}))
	o := startObserving(t, cluster)

	const rounds, perRound = 4, 12
	for round := range rounds {
		busyRound(t, cluster, round, perRound)
		if round == 1 {
			decideCarelessly(t, cluster)
		}
	}
	o.awaitMetric(t, "berth_observed_parked_pods_total 1")
	summary := o.stop(t)

	var disagreed []string
	for _, finding := range summary.Disagreed {
		disagreed = append(disagreed, finding.Name)
	}
	if diff := cmp.Diff([]string{"too-many", "overlooked"}, disagreed); diff != "" {
		t.Errorf("Got the disagreements %+v:\n%s", summary.Disagreed, diff)
	}
	if len(summary.Parked) != 1 || summary.Parked[0].Name != "overlooked" {
		t.Errorf("Got the parked pods %+v", summary.Parked)
	}
	if summary.KubernetesVersion != engine.KubernetesVersion {
		t.Errorf("Got the version %q", summary.KubernetesVersion)
	}
	var bindings int
	for _, n := range summary.Bindings {
		bindings += n
	}
	if bindings != rounds*perRound+2 || summary.Bindings[observe.Agreed] < perRound {
		t.Errorf("Got the bindings %v, want %d in all", summary.Bindings, rounds*perRound+2)
	}
	if cycles := must(stock.Cycles(ctx)); cycles.Service != 0 {
		t.Errorf("Got the cycles %+v, want kube-scheduler's alone", cycles)
	}
}

// busyRound replaces the last round's pods with ones that spread over zones, while a node is cordoned and uncordoned.
func busyRound(t *testing.T, cluster *testbed.Cluster, round, count int) {
	ctx := t.Context()
	name := func(round, i int) string { return fmt.Sprintf("web-%d-%d", round, i) }
	labels := map[string]string{"app": "web"}
	for i := range count {
		pod := requesting("500m", name(round, i))
		pod.Labels = labels
		pod.Spec.NodeSelector = map[string]string{"pool": "stock"}
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: metav1.SetAsLabelSelector(labels),
		}}
		check(t, cluster.Create(ctx, pod))
		cordon := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, i%2 == 0)
		must(cluster.Client.CoreV1().Nodes().Patch(ctx, fmt.Sprint("node-", round), types.MergePatchType, cordon, metav1.PatchOptions{}))
		if round > 0 {
			check(t, cluster.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, name(round-1, i), metav1.DeleteOptions{}))
		}
	}
	for i := range count {
		must(cluster.AwaitBound(ctx, metav1.NamespaceDefault, name(round, i)))
	}
}

// decideCarelessly gives a node's room away twice, and refuses a pod that asks for none.
func decideCarelessly(t *testing.T, cluster *testbed.Cluster) {
	ctx := t.Context()
	pods := cluster.Client.CoreV1().Pods(metav1.NamespaceDefault)
	for _, pod := range []*corev1.Pod{requesting("3", "fits"), requesting("3", "too-many"), testbed.Pod("overlooked")} {
		pod.Spec.SchedulerName = "careless"
		check(t, cluster.Create(ctx, pod))
	}
	for _, name := range []string{"fits", "too-many"} {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Kind: "Node", Name: "apart"}}
		check(t, pods.Bind(ctx, binding, metav1.CreateOptions{}))
	}
	refusal := `{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}}`
	must(pods.Patch(ctx, "overlooked", types.MergePatchType, []byte(refusal), metav1.PatchOptions{}, "status"))
}

func requesting(cpu, name string) *corev1.Pod {
	pod := testbed.Pod(name)
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	return pod
}

type observation struct {
	cmd     *exec.Cmd
	metrics string
	stdout  strings.Builder
}

func startObserving(t *testing.T, cluster *testbed.Cluster) *observation {
	t.Helper()
	config := filepath.Join(t.TempDir(), "scheduler.yaml")
	check(t, os.WriteFile(config, []byte(twoSchedulers), 0o600))
	o := &observation{metrics: must(testbed.FreeAddress(t.Context()))}
	o.cmd = exec.CommandContext(t.Context(), must(cluster.Binary(t.Context(), "berth")), "observe",
		"--kubeconfig", cluster.Kubeconfig, "--config", config, "--metrics-listen", o.metrics, "-o", "json")
	o.cmd.Stdout = &o.stdout
	check(t, o.cmd.Start())
	o.awaitMetric(t, "berth_observing 1")
	return o
}

func (o *observation) awaitMetric(t *testing.T, sample string) {
	t.Helper()
	check(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		resp, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+o.metrics+"/metrics", nil)))
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		if text := string(must(io.ReadAll(resp.Body))); !strings.Contains(text, "\n"+sample+"\n") {
			return fmt.Errorf("%q is not in\n%s", sample, text)
		}
		return nil
	}))
}

func (o *observation) stop(t *testing.T) (summary observe.Summary) {
	t.Helper()
	check(t, o.cmd.Process.Signal(os.Interrupt))
	check(t, o.cmd.Wait())
	check(t, json.Unmarshal([]byte(o.stdout.String()), &summary))
	return summary
}
