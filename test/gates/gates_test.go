// Package gates tests berth-scheduler under feature gates that change what its queue holds.
// The standby decides there, and must wake what it rejects as kube-scheduler would.
package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/test/testbed"
)

const gates = "--feature-gates=GenericWorkload=true,InPlacePodVerticalScalingSchedulerPreemption=true"

var cluster *testbed.Cluster

func TestMain(m *testing.M) {
	var err error
	flags := []string{gates, "--runtime-config=scheduling.k8s.io/v1beta1=true"}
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

// startScheduler runs one until the test ends, and then checks who decided.
func startScheduler(t *testing.T) *testbed.Scheduler {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	service, err := cluster.StartService(ctx, testbed.ServiceOptions{})
	must(t, err)
	scheduler, err := cluster.ExecScheduler(ctx, testbed.SchedulerOptions{Endpoints: []string{service.Address}, Flags: []string{gates}})
	must(t, err)
	t.Cleanup(func() {
		defer service.Stop()
		defer scheduler.Stop()
		cycles, err := scheduler.Cycles(ctx)
		must(t, err)
		if cycles.Service > 0 || len(cycles.Standby) != 1 || cycles.Standby["feature_gates"] == 0 {
			t.Errorf("Got %+v, want the standby to decide because of the gates", cycles)
		}
	})
	return scheduler
}

// podFor may run only on node.
func podFor(node, name, cpu string) *corev1.Pod {
	pod := testbed.Pod(name)
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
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

func TestPodGroupThatPreemptedIsWoken(t *testing.T) {
	must(t, cluster.Create(t.Context(), testbed.Node("a"), resident("a", "victim", "4")))
	must(t, cluster.CreateYAML(t.Context(), strings.NewReader(`
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: training}
value: 100
`)))
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		return cluster.CreateYAML(ctx, strings.NewReader(`
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {name: gang}
spec: {priorityClassName: training, schedulingPolicy: {gang: {minCount: 2}}}
`))
	}))
	startScheduler(t)
	members := []string{"worker-0", "worker-1"}
	for _, name := range members {
		pod := podFor("a", name, "2")
		pod.Spec.PriorityClassName = "training"
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("gang")}
		must(t, cluster.Create(t.Context(), pod))
	}

	awaitEviction(t, "victim")
	for _, name := range members {
		_, err := cluster.AwaitBound(t.Context(), metav1.NamespaceDefault, name)
		must(t, err)
	}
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
	scheduler := startScheduler(t)
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		cycles, err := scheduler.Cycles(ctx)
		if err == nil && len(cycles.Standby) == 0 {
			return errors.New("the resize has not been tried")
		}
		return err
	}))
	// A later pod's cycle shows that the first has ended.
	must(t, cluster.Create(t.Context(), podFor("nowhere", "later", "1")))
	_, err = cluster.AwaitRefused(t.Context(), metav1.NamespaceDefault, "later")
	must(t, err)

	must(t, cluster.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(t.Context(), "peer", *metav1.NewDeleteOptions(0)))
	awaitEviction(t, "minor")
}
