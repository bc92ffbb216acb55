// Package gates tests berth-scheduler under other feature gates than the defaults, those of pod groups among them.
package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/test/testbed"
)

const (
	podGroups        = "GenericWorkload=true,TopologyAwareWorkloadScheduling=true"
	resizePreemption = "InPlacePodVerticalScalingSchedulerPreemption=true"
	comparisons      = "TaintTolerationComparisonOperators=true"
)

var cluster *testbed.Cluster

func TestMain(m *testing.M) {
	var err error
	gates := strings.Join([]string{podGroups, resizePreemption, comparisons}, ",")
	flags := []string{"--feature-gates=" + gates, "--runtime-config=scheduling.k8s.io/v1beta1=true"}
	cluster, err = testbed.Start(context.Background(), testbed.Options{APIServerFlags: flags})
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(cluster.Finish(m.Run()))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// theService is the decider of the cycles that are not the standby's, which go by their reason.
const theService = "service"

type scheduler struct {
	*testbed.Scheduler
	service *testbed.Service
}

// startScheduler runs one with a service until the test ends, and then empties the cluster.
func startScheduler(t *testing.T, gates string) scheduler {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	t.Cleanup(func() { must(t, cluster.Reset(ctx)) })
	service, err := cluster.StartService(ctx, testbed.ServiceOptions{})
	must(t, err)
	t.Cleanup(service.Stop)
	started, err := cluster.ExecScheduler(ctx, testbed.SchedulerOptions{
		Endpoints: []string{service.Address},
		Config:    "podMaxBackoffSeconds: 1",
		// An idle queue would retry a failed group without a pause.
		Flags: []string{"--feature-gates=SchedulerPopFromBackoffQ=false," + gates},
	})
	must(t, err)
	t.Cleanup(started.Stop)
	return scheduler{started, service}
}

func (s scheduler) cycles(t *testing.T) clientshim.Cycles {
	t.Helper()
	cycles, err := s.Cycles(t.Context())
	must(t, err)
	return cycles
}

// deciders lists who has decided any cycle so far.
func (s scheduler) deciders(t *testing.T) sets.Set[string] {
	t.Helper()
	cycles := s.cycles(t)
	deciders := sets.KeySet(cycles.Standby)
	if cycles.Service > 0 {
		deciders.Insert(theService)
	}
	return deciders
}

func (s scheduler) wantDeciders(t *testing.T, want ...string) {
	t.Helper()
	if !s.deciders(t).Equal(sets.New(want...)) {
		t.Errorf("Got %+v, want the deciders %v", s.cycles(t), want)
	}
}

// wantDecidersOfPreemption allows for a service that sees the victims go before the scheduler does.
func (s scheduler) wantDecidersOfPreemption(t *testing.T, want ...string) {
	t.Helper()
	if !s.deciders(t).Delete("overruled").Equal(sets.New(want...)) {
		t.Errorf("Got %+v, want the deciders %v", s.cycles(t), want)
	}
}

func create(t *testing.T, objects ...runtime.Object) {
	t.Helper()
	must(t, cluster.Create(t.Context(), objects...))
}

func awaitNode(t *testing.T, name string) string {
	t.Helper()
	pod, err := cluster.AwaitBound(t.Context(), metav1.NamespaceDefault, name)
	must(t, err)
	return pod.Spec.NodeName
}

func awaitRefused(t *testing.T, name string, reasons ...string) {
	t.Helper()
	_, err := cluster.AwaitRefused(t.Context(), metav1.NamespaceDefault, name, reasons...)
	must(t, err)
}

func podOf(name, cpu string) *corev1.Pod {
	pod := testbed.Pod(name)
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	return pod
}

// podFor may run only on node.
func podFor(node, name, cpu string) *corev1.Pod {
	pod := podOf(name, cpu)
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	return pod
}

func resident(node, name, cpu string) *corev1.Pod {
	pod := podFor(node, name, cpu)
	pod.Spec.NodeName = node
	return pod
}

func awaitEviction(t *testing.T, name string) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		_, err := cluster.Client.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return cmp.Or(err, fmt.Errorf("%s has not been evicted", name))
	}))
}

// The resize first fails beside a pod that it cannot evict. Once that has gone, it must be tried again, and preempt.
func TestDeferredResizeIsWoken(t *testing.T) {
	growing, peer := resident("b", "growing", "3"), resident("b", "peer", "2")
	growing.Spec.PriorityClassName = "system-cluster-critical"
	peer.Spec.PriorityClassName = "system-cluster-critical"
	must(t, cluster.Create(t.Context(), testbed.Node("b"), growing, peer, resident("b", "minor", "1500m")))
	const deferred = `{"status": {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Deferred"}],
		"containerStatuses": [{"name": "app", "allocatedResources": {"cpu": "500m"}, "resources": {"requests": {"cpu": "500m"}}}]}}`
	_, err := cluster.Client.CoreV1().Pods(metav1.NamespaceDefault).
		Patch(t.Context(), "growing", types.MergePatchType, []byte(deferred), metav1.PatchOptions{}, "status")
	must(t, err)
	scheduler := startScheduler(t, resizePreemption)
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		cycles, err := scheduler.Cycles(ctx)
		if err == nil && len(cycles.Standby) == 0 {
			return errors.New("the resize has not been tried")
		}
		return err
	}))
	// A later pod's cycle shows that the first has ended.
	must(t, cluster.Create(t.Context(), podFor("nowhere", "later", "1")))
	awaitRefused(t, "later")

	must(t, cluster.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(t.Context(), "peer", *metav1.NewDeleteOptions(0)))
	awaitEviction(t, "minor")

	// Only the resize was the standby's.
	scheduler.wantDeciders(t, "feature_gates", theService)
	scheduler.wantLogged(t, "InPlacePodVerticalScalingSchedulerPreemption")
}

func (s scheduler) wantLogged(t *testing.T, gate string) {
	t.Helper()
	log, err := os.ReadFile(s.Log)
	must(t, err)
	if !regexp.MustCompile("cannot honour.*" + gate).Match(log) {
		t.Errorf("The log does not name the gate %s:\n%s", gate, log)
	}
}

func TestServiceHonoursComparisonsInTolerations(t *testing.T) {
	for gate, fits := range map[string]bool{comparisons: true, "TaintTolerationComparisonOperators=false": false} {
		t.Run(gate, func(t *testing.T) {
			for name, level := range map[string]string{"bronze": "800", "gold": "990"} {
				node := testbed.Node(name)
				node.Spec.Taints = []corev1.Taint{{Key: "sla", Value: level, Effect: corev1.TaintEffectNoSchedule}}
				create(t, node)
			}
			// The second gate changes how kube-scheduler works, and none of its answers.
			scheduler := startScheduler(t, gate+",InterPodAffinityHostnameFastPath=true")
			pod := podOf("web", "1")
			pod.Spec.Tolerations = []corev1.Toleration{{Key: "sla", Operator: corev1.TolerationOpGt, Value: "950"}}
			create(t, pod)

			if !fits {
				awaitRefused(t, "web", "2 node(s) had untolerated taint")
			} else if node := awaitNode(t, "web"); node != "gold" {
				t.Errorf("The pod is on %s, want gold", node)
			}
			scheduler.wantDeciders(t, theService)
		})
	}
}
