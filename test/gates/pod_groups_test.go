package gates

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/nvidia"
	"github.com/berth-sched/berth/test/testbed"
)

// createPriority returns once admission knows the class.
func createPriority(t *testing.T, name string) {
	t.Helper()
	create(t, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: 100})
	probe := testbed.Pod("probe")
	probe.Spec.PriorityClassName = name
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		_, err := cluster.Client.CoreV1().Pods(probe.Namespace).Create(ctx, probe, dryRun)
		return err
	}))
}

// createGang takes further fields of the PodGroup's spec.
func createGang(t *testing.T, name string, minCount int, more string) {
	t.Helper()
	must(t, cluster.CreateYAML(t.Context(), strings.NewReader(fmt.Sprintf(`
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {name: %s}
spec: {schedulingPolicy: {gang: {minCount: %d}}, %s}
`, name, minCount, more))))
}

// membersOf returns pods that are named after their group, from 0 on.
func membersOf(group string, count int, cpu string) []*corev1.Pod {
	members := make([]*corev1.Pod, count)
	for i := range members {
		members[i] = podOf(fmt.Sprint(group, "-", i), cpu)
		members[i].Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &group}
	}
	return members
}

func createAll(t *testing.T, pods []*corev1.Pod) {
	t.Helper()
	for _, pod := range pods {
		create(t, pod)
	}
}

func wantNodes(t *testing.T, pods []*corev1.Pod, want ...string) {
	t.Helper()
	var got []string
	for _, pod := range pods {
		got = append(got, awaitNode(t, pod.Name))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("The members are on %v, want %v", got, want)
	}
}

func (s scheduler) awaitNoAssumptions(t *testing.T) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		if count := s.service.Engine.Store().Stats().Assumptions; count > 0 {
			return fmt.Errorf("the service holds %d assumptions", count)
		}
		return nil
	}))
}

func TestServiceDecidesEachMemberBesideTheEarlierOnes(t *testing.T) {
	create(t, testbed.Node("a"), testbed.Node("b"), testbed.Node("c"))
	create(t, testbed.StaticClass("local", storagev1.VolumeBindingWaitForFirstConsumer))
	createGang(t, "shards", 3, "")
	members := membersOf("shards", 3, "1")
	for i, node := range []string{"a", "a", "b"} {
		name := members[i].Name
		create(t, testbed.LocalVolume(name, "local", node), testbed.Claim(name, "local"))
		members[i].Spec.Volumes = testbed.Pod(name, name).Spec.Volumes
	}
	awaitVolumes(t)
	scheduler := startScheduler(t, podGroups)
	createAll(t, members)
	create(t, podFor("c", "ordinary", "4"))

	wantNodes(t, members, "a", "a", "b")
	awaitNode(t, "ordinary")
	scheduler.wantDeciders(t, theService)
	scheduler.awaitNoAssumptions(t)
}

func awaitVolumes(t *testing.T) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		volumes, err := cluster.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
		isPending := func(v corev1.PersistentVolume) bool { return v.Status.Phase != corev1.VolumeAvailable }
		if err == nil && slices.ContainsFunc(volumes.Items, isPending) {
			return errors.New("a volume is not available yet")
		}
		return err
	}))
}

func TestGangThatDoesNotFitTakesNothingAndWakesNobody(t *testing.T) {
	create(t, testbed.Node("a"), testbed.Node("b"), resident("a", "small", "1"), resident("b", "tiny", "500m"))
	createGang(t, "large", 3, "")
	scheduler := startScheduler(t, podGroups)
	// Any pod that leaves a node would wake this one.
	create(t, podOf("parked", "4"))
	awaitRefused(t, "parked", "2 Insufficient cpu")
	members := membersOf("large", 3, "3")
	createAll(t, members)

	awaitRefused(t, "large-0", "minCount (3) cannot be satisfied: 2 scheduled")
	awaitRefused(t, "large-2", "0/2 nodes are available: 2 Insufficient cpu")
	must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		if cycles := scheduler.cycles(t); cycles.Service <= 2*int64(len(members)) {
			return fmt.Errorf("the gang has not had a second trial: %+v", cycles)
		}
		return nil
	}))
	scheduler.awaitNoAssumptions(t)
	metrics, err := scheduler.Metrics(t.Context())
	must(t, err)
	for _, sample := range metrics["berth_shim_wakeups_total"].GetMetric() {
		t.Errorf("Pods were woken: %v", sample)
	}

	const lower = `{"spec": {"schedulingPolicy": {"gang": {"minCount": 2}}}}`
	_, err = cluster.Client.SchedulingV1beta1().PodGroups(metav1.NamespaceDefault).
		Patch(t.Context(), "large", types.MergePatchType, []byte(lower), metav1.PatchOptions{})
	must(t, err)
	wantNodes(t, members[:2], "a", "b")
	scheduler.wantDeciders(t, theService)
}

func TestServiceStaysWithinEachPlacement(t *testing.T) {
	// The empty node scores best, and its rack is too small.
	for name, rack := range map[string]string{"a": "small", "b": "large", "c": "large"} {
		node := testbed.Node(name)
		node.Labels["rack"] = rack
		create(t, node)
	}
	create(t, resident("b", "on-b", "1"), resident("c", "on-c", "1"))
	createGang(t, "close", 2, "schedulingConstraints: {topology: [{key: rack}]}")
	scheduler := startScheduler(t, podGroups)
	members := membersOf("close", 2, "3")
	createAll(t, members)

	wantNodes(t, members, "b", "c")
	scheduler.wantDeciders(t, theService)
	scheduler.awaitNoAssumptions(t)
}

func TestGangPreemptsThroughTheStandby(t *testing.T) {
	create(t, testbed.Node("a"), resident("a", "victim", "4"))
	createPriority(t, "training")
	createGang(t, "urgent", 2, "priorityClassName: training")
	scheduler := startScheduler(t, podGroups)
	members := membersOf("urgent", 2, "2")
	for _, member := range members {
		member.Spec.PriorityClassName = "training"
	}
	createAll(t, members)

	awaitEviction(t, "victim")
	wantNodes(t, members, "a", "a")
	scheduler.wantDecidersOfPreemption(t, theService, "group_preemption")
	scheduler.awaitNoAssumptions(t)
}

func TestStandbyChoosesVictimsAmongMembers(t *testing.T) {
	create(t, testbed.Node("a"), testbed.Node("b"))
	createGang(t, "together", 2, "disruptionMode: {all: {}}")
	scheduler := startScheduler(t, podGroups)
	members := membersOf("together", 2, "3")
	createAll(t, members)
	wantNodes(t, members, "a", "b")
	createPriority(t, "serving")
	urgent := podOf("urgent", "3")
	urgent.Spec.PriorityClassName = "serving"
	create(t, urgent)

	awaitEviction(t, "together-0")
	awaitEviction(t, "together-1")
	awaitNode(t, "urgent")
	scheduler.wantDecidersOfPreemption(t, theService, "not_modelled")
}

// The service would plan the first member's volume, and the standby may not then plan the second's.
func TestGangOfBothDecidersGetsItsVolumes(t *testing.T) {
	create(t, testbed.Node("a"), testbed.StaticClass("local", storagev1.VolumeBindingWaitForFirstConsumer))
	createGang(t, "mixed", 2, "")
	members := membersOf("mixed", 2, "1")
	for _, member := range members {
		name := member.Name
		create(t, testbed.LocalVolume(name, "local", "a"), testbed.Claim(name, "local"))
		member.Spec.Volumes = testbed.Pod(name, name).Spec.Volumes
	}
	create(t, &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "nothing"}})
	members[1].Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimName: new("nothing")}}
	awaitVolumes(t)
	scheduler := startScheduler(t, podGroups)
	createAll(t, members)

	wantNodes(t, members, "a", "a")
	scheduler.wantDeciders(t, theService, "not_modelled", "volume_turn")
}

func TestServiceGivesMembersDifferentDevices(t *testing.T) {
	class, _ := nvidia.Classes()
	create(t, class, testbed.Node("a"), testbed.Node("b"), nvidia.WholeGPUs("a", 2, 80), nvidia.WholeGPUs("b", 1, 80))
	createGang(t, "gpus", 3, "")
	scheduler := startScheduler(t, podGroups)
	members := membersOf("gpus", 3, "100m")
	for _, member := range members {
		member.Spec.Containers[0].Resources.Limits = corev1.ResourceList{nvidia.Resource: resource.MustParse("1")}
	}
	createAll(t, members)

	wantNodes(t, members, "a", "a", "b")
	scheduler.wantDeciders(t, theService)
	scheduler.awaitNoAssumptions(t)
}
