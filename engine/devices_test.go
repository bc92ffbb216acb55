package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/nvidia"
)

// gpuCluster has nodes n0, n1 and so on, each with four GPUs of 40 GiB.
func gpuCluster(nodes int) *Engine {
	gpus, partitions := nvidia.Classes()
	objects := []Object{gpus, partitions}
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}}
		node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
		objects = append(objects, node, nvidia.WholeGPUs(node.Name, 4, 40))
	}
	return engineWith(objects)
}

func claimFor(name string, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)}}
	claim.Spec.Devices.Requests = requests
	return claim
}

func gpuRequest(count int64, selectors ...string) resourcev1.DeviceRequest {
	return nvidia.Request("gpu", nvidia.GPUClass, count, selectors...)
}

// podWithClaim has the name of its claim.
func podWithClaim(claim string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: claim, UID: types.UID("pod " + claim)},
		Spec:       corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim}}},
	}
}

// asking stores claim, and returns a query about its pod.
func asking(e *Engine, claim *resourcev1.ResourceClaim) Query {
	e.Put(NewRecord(claim))
	return Query{Pod: NewPendingPod(podWithClaim(claim.Name))}
}

// holding is the claim of a pod that has some of a node's devices.
func holding(node string, devices ...string) *resourcev1.ResourceClaim {
	claim := claimFor("held-" + node)
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: "user-" + node}}
	claim.Status.Allocation = &resourcev1.AllocationResult{}
	for _, device := range devices {
		claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results,
			resourcev1.DeviceRequestAllocationResult{Request: "gpu", Driver: nvidia.Driver, Pool: node, Device: device})
	}
	return claim
}

func TestExplanationsSayWhereTheDevicesWent(t *testing.T) {
	all := []string{"gpu-0", "gpu-1", "gpu-2", "gpu-3"}
	incomplete := nvidia.WholeGPUs("n0", 4, 80)
	incomplete.Spec.Pool.ResourceSliceCount = 2
	taintRule := &resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: "repair"}}
	taintRule.Spec.DeviceSelector = &resourcev1.DeviceTaintSelector{}
	taintRule.Spec.Taint = resourcev1.DeviceTaint{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule}
	partitioned := []Object{holding("p", "gpu-0-mig-3g20gb-0", "gpu-0-mig-1g5gb-4")}
	for _, slice := range nvidia.PartitionedGPUs("p", 1) {
		slice.Spec.NodeName = new("n0")
		partitioned = append(partitioned, slice)
	}

	for name, test := range map[string]struct {
		objects          []Object
		request          resourcev1.DeviceRequest
		match            resourcev1.FullyQualifiedName
		headline, detail string
	}{
		"none is free": {
			objects:  []Object{holding("n0", all...), holding("n1", all...)},
			request:  gpuRequest(1, nvidia.MemoryAtLeast(40)),
			headline: "none of the 8 matching devices of class gpu.nvidia.com is free",
			detail: "request gpu of claim wanted needs 1: 8 devices, 8 of class gpu.nvidia.com, 8 after selector (" +
				nvidia.MemoryAtLeast(40) + "), 0 not allocated; " +
				"in use by claim held-n0 (pod user-n0) and claim held-n1 (pod user-n1)",
		},
		"the free ones are spread too thinly": {
			objects:  []Object{holding("n0", "gpu-0"), holding("n1", "gpu-0", "gpu-1")},
			request:  gpuRequest(4),
			headline: "5 devices of class gpu.nvidia.com are free, but no node has 4: the most is 3",
		},
		"no node is large enough": {
			request:  gpuRequest(5),
			headline: "no node has more than 4 devices of class gpu.nvidia.com, and the pod needs 5",
		},
		"a selector matches nothing": {
			request:  gpuRequest(1, nvidia.Has("brand", "Nvidia"), nvidia.MemoryAtLeast(80)),
			headline: "selector (" + nvidia.MemoryAtLeast(80) + ") matches no device of class gpu.nvidia.com",
		},
		"a selector fails": {
			request:  gpuRequest(1, nvidia.Has("profile", "1g.5gb")),
			headline: "selector (" + nvidia.Has("profile", "1g.5gb") + ") fails on device gpu.nvidia.com/n0/gpu-0",
			detail:   "no such key: profile",
		},
		"the class is missing": {
			request:  nvidia.Request("gpu", "tpu", 1),
			headline: "DeviceClass tpu does not exist",
		},
		"a pool is incomplete": {
			objects:  []Object{incomplete},
			request:  gpuRequest(1, nvidia.MemoryAtLeast(80)),
			headline: "pool gpu.nvidia.com/n0 is incomplete: it has 1 of 2 slices",
		},
		"a rule taints them": {
			objects: []Object{taintRule},
			request: gpuRequest(1),
			headline: "every device of class gpu.nvidia.com has the untolerated taint " +
				"broken:NoSchedule (from DeviceTaintRule repair)",
		},
		"other partitions have the counters": {
			objects:  partitioned,
			request:  nvidia.Request("gpu", nvidia.MIGClass, 1, nvidia.Has("profile", "2g.10gb")),
			headline: "none of the 3 matching devices of class mig.nvidia.com is free",
			detail:   "0 with their shared counters free; in use by claim held-p (pod user-p)",
		},
		"a constraint": {
			request:  gpuRequest(3),
			match:    "resource.kubernetes.io/pcieRoot",
			headline: "n0, has enough free devices, but not with the same resource.kubernetes.io/pcieRoot",
			detail:   "4 of class gpu.nvidia.com, 2 with the same resource.kubernetes.io/pcieRoot",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := gpuCluster(2)
			for _, object := range test.objects {
				e.Put(NewRecord(object))
			}
			claim := claimFor("wanted", test.request)
			if test.match != "" {
				claim.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: &test.match}}
			}
			x := must(e.Explain(t.Context(), asking(e, claim), 1))
			if !strings.Contains(x.Headline, test.headline) || len(x.Diagnosis.Fixes) == 0 {
				t.Errorf("got the headline %q with fixes %v, want %q and a fix", x.Headline, x.Diagnosis.Fixes, test.headline)
			}
			if detail := x.Misses[0].Findings[0].Detail; !strings.Contains(detail, test.detail) {
				t.Errorf("got the detail %q, want %q", detail, test.detail)
			}
		})
	}
}

func TestABatchPromisesNoDeviceTwice(t *testing.T) {
	e := gpuCluster(2)
	var queries []Query
	for i := range 5 {
		queries = append(queries, asking(e, claimFor(fmt.Sprint("c", i), gpuRequest(2))))
	}
	s := NewScheduler(e)
	results := must(s.PlaceBatch(t.Context(), false, slices.Values(queries)))
	promised := map[string]bool{}
	for _, result := range results[:4] {
		for _, device := range result.Devices[0].Result.Devices.Results {
			promised[device.Pool+"/"+device.Device] = true
		}
	}
	if len(promised) != 8 || results[4].Node != "" {
		t.Fatalf("four pods got the devices %v, and the fifth the node %q", promised, results[4].Node)
	}

	for _, q := range queries[:4] {
		must(q, s.Confirm(q.Pod.UID))
	}
	s.Forget(queries[0].Pod.UID)
	for wakeUp := range s.WakeUps(t.Context()) {
		if !slices.Equal(wakeUp.Pods, []types.UID{queries[4].Pod.UID}) {
			t.Errorf("freed devices woke %v", wakeUp.Pods)
		}
		break
	}
	s.Close()
	if got := e.Store().Stats().Assumptions; got != 0 {
		t.Errorf("%d assumptions outlive their scheduler", got)
	}
}

func TestOnlyPodsWithDevicesNeedTheirKindsListed(t *testing.T) {
	e := gpuCluster(1)
	withClaim := asking(e, claimFor("wanted", gpuRequest(1)))
	requesting := func(name corev1.ResourceName) Query {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: make([]corev1.Container, 1)}}
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{name: resource.MustParse("1")}
		return Query{Pod: NewPendingPod(pod)}
	}
	queries := []Query{withClaim, requesting(nvidia.Resource), requesting("example.com/fpga"), requesting("cpu")}
	for kind, unanswered := range map[kinds.Kind]int{kinds.ResourceSlice: 2, kinds.DeviceClass: 3, kinds.Job: 0} {
		e.Store().SetUnlisted(kind)
		for i, q := range queries {
			_, err := e.Filter(t.Context(), q)
			if errors.Is(err, ErrNotModelled) != (i < unanswered) {
				t.Errorf("without %s, query %d: got %v", kind, i, err)
			}
		}
	}
}

func TestSearchesRunWithoutTheLockAndOnce(t *testing.T) {
	e := gpuCluster(100)
	q := asking(e, claimFor("wanted", gpuRequest(2, nvidia.Has("architecture", "Ampere"))))
	attempts := func() (count int) {
		must(0, e.readInAttempts(t.Context(), func(ctx context.Context) error {
			count++
			_, err := decideLocked(ctx, e, q, func(c *cycle) ScheduleResult {
				if count == 2 {
					c.Unlocked(func(context.Context) error {
						e.Store().Bookmark(kinds.Node, "1") // needs the write lock
						return nil
					})
				}
				return c.place()
			})
			if count == 1 && err != nil && !errors.Is(err, rule.ErrDeferred) {
				t.Errorf("the first attempt ended in %v", err)
			}
			return err
		}))
		return count
	}
	if got := attempts(); got != 3 {
		t.Errorf("a new claim took %d attempts, want one that defers its search, the test's own, and a last", got)
	}
	e.Put(NewRecord(nvidia.WholeGPUs("n7", 4, 40)))
	if got := attempts(); got != 1 {
		t.Errorf("a changed node that is like the others took %d attempts", got)
	}
}

func TestSearchesAreBounded(t *testing.T) {
	e := gpuCluster(1)
	e.Put(NewRecord(nvidia.WholeGPUs("n0", 40, 40)))
	// The 40 devices have 20 roots, which only trying every combination shows.
	claim := claimFor("wanted", gpuRequest(21))
	root := resourcev1.FullyQualifiedName("resource.kubernetes.io/pcieRoot")
	claim.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{DistinctAttribute: &root}}
	_, err := e.Place(t.Context(), asking(e, claim))
	if !errors.Is(err, ErrNotModelled) || !strings.Contains(err.Error(), "takes too long") {
		t.Errorf("got %v, want an error about the search", err)
	}
}

func TestHugeQuantitiesOfDevicesCostLittle(t *testing.T) {
	huge := resource.MustParse("1e999999999")
	e := gpuCluster(1)
	for _, slice := range nvidia.PartitionedGPUs("p", 1) {
		slice.Spec.NodeName = new("n0")
		for _, set := range slice.Spec.SharedCounters {
			set.Counters["memory"] = resourcev1.Counter{Value: huge}
		}
		e.Put(NewRecord(slice))
	}
	e.Put(NewRecord(holding("p", "gpu-0-mig-1g5gb-0")))
	request := nvidia.Request("gpu", nvidia.MIGClass, 1)
	if must(e.Place(t.Context(), asking(e, claimFor("small", request)))).Node != "n0" {
		t.Error("a partition does not fit a huge counter")
	}
	request.Exactly.Capacity = &resourcev1.CapacityRequirements{
		Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": huge},
	}
	if must(e.Place(t.Context(), asking(e, claimFor("huge", request)))).Node != "" {
		t.Error("a huge request fits")
	}
}
