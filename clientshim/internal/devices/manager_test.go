package devices

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newManager wraps kube-scheduler's own. Its informers never run: the test fills their stores.
func newManager(t *testing.T, claims ...*resourcev1.ResourceClaim) (*Manager, *assumecache.AssumeCache) {
	t.Helper()
	factory := informers.NewSharedInformerFactory(fake.NewClientset(), 0)
	assumed := assumecache.NewAssumeCache(klog.Background(), nil, "ResourceClaim", "", nil)
	sliceTracker, err := tracker.StartTracker(t.Context(), tracker.Options{SliceInformer: factory.Resource().V1().ResourceSlices()})
	must(t, err)
	m, err := NewManager(dynamicresources.NewDRAManager(t.Context(), assumed, sliceTracker, factory), factory, func(string) {})
	must(t, err)
	for _, claim := range claims {
		assumecache.AddTestObject(assumed, claim)
		must(t, m.claims.watched.Add(claim))
	}
	return m, assumed
}

func addSlice(t *testing.T, m *Manager, name, pool string, spec resourcev1.ResourceSliceSpec) {
	t.Helper()
	spec.Driver = "d"
	spec.Pool.Name = pool
	must(t, m.slices.watched.Add(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}))
}

func inRack(rack string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "rack", Operator: corev1.NodeSelectorOpIn, Values: []string{rack}}},
	}}}
}

var nodeA = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"rack": "1"}}}

func TestFocusShowsWholePoolsThatReachTheNode(t *testing.T) {
	m, _ := newManager(t)
	perDevice := func(node string) resourcev1.ResourceSliceSpec {
		return resourcev1.ResourceSliceSpec{PerDeviceNodeSelection: new(true), Devices: []resourcev1.Device{{NodeName: &node}}}
	}
	addSlice(t, m, "local", "spread", resourcev1.ResourceSliceSpec{NodeName: new("a")})
	addSlice(t, m, "rest-of-pool", "spread", resourcev1.ResourceSliceSpec{NodeName: new("b")})
	addSlice(t, m, "everywhere", "network", resourcev1.ResourceSliceSpec{AllNodes: new(true)})
	addSlice(t, m, "own-rack", "rack-1", resourcev1.ResourceSliceSpec{NodeSelector: inRack("1")})
	addSlice(t, m, "own-device", "mixed-1", perDevice("a"))
	addSlice(t, m, "other-node", "b", resourcev1.ResourceSliceSpec{NodeName: new("b")})
	addSlice(t, m, "other-rack", "rack-2", resourcev1.ResourceSliceSpec{NodeSelector: inRack("2")})
	addSlice(t, m, "other-device", "mixed-2", perDevice("b"))
	shown := func() (names []string) {
		list, err := m.ResourceSlices().ListWithDeviceTaintRules()
		must(t, err)
		for _, slice := range list {
			names = append(names, slice.Name)
		}
		return slices.Sorted(slices.Values(names))
	}

	m.Focus(&corev1.Pod{}, nodeA)
	if diff := cmp.Diff([]string{"everywhere", "local", "own-device", "own-rack", "rest-of-pool"}, shown()); diff != "" {
		t.Errorf("With a focus (-want +got):\n%s", diff)
	}
	m.Unfocus()
	if all := shown(); len(all) != 8 {
		t.Errorf("Without a focus the slices are %v, want all 8", all)
	}
}

// A leader that has lost its lease can give out a device that its successor gives out too.
func TestDeviceOfTwoClaimsStaysTakenUntilBothAreGone(t *testing.T) {
	first := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "first", UID: "first", ResourceVersion: "1"}}
	first.Status.Allocation = &resourcev1.AllocationResult{}
	first.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{{Driver: "d", Pool: "a", Device: "gpu"}}
	second := first.DeepCopy()
	second.Name = "second"
	second.UID = "second"
	m, assumed := newManager(t, first, second)

	for i, claim := range []*resourcev1.ResourceClaim{first, second} {
		must(t, m.claims.watched.Delete(claim))
		assumecache.DeleteTestObject(assumed, claim)
		state, err := m.ResourceClaims().GatherAllocatedState()
		must(t, err)
		listed, err := m.ResourceClaims().ListAllAllocatedDevices()
		must(t, err)
		if want := 1 - i; state.AllocatedDevices.Len() != want || listed.Len() != want {
			t.Errorf("Without %s, %v and %v are taken, want %d each", claim.Name, state.AllocatedDevices, listed, want)
		}
	}
}

func TestAllocationCountsOnceAtEveryStage(t *testing.T) {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "c", UID: "c", ResourceVersion: "1"}}
	m, _ := newManager(t, claim)
	addSlice(t, m, "a", "a", resourcev1.ResourceSliceSpec{NodeName: new("a")})
	reserved := claim.DeepCopy()
	reserved.Status.Allocation = &resourcev1.AllocationResult{}
	reserved.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{
		{Driver: "d", Pool: "a", Device: "whole"},
		{Driver: "d", Pool: "a", Device: "monitored", AdminAccess: new(true)},
		{
			Driver: "d", Pool: "a", Device: "shared", ShareID: new(types.UID("s")),
			ConsumedCapacity: map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse("5")},
		},
	}
	written := reserved.DeepCopy()
	written.ResourceVersion = "3"

	claims := m.ResourceClaims()
	m.Focus(&corev1.Pod{}, nodeA)
	for _, step := range []struct {
		name  string
		do    func()
		taken bool
	}{
		{"Reserve", func() { must(t, claims.SignalClaimPendingAllocation(claim.UID, reserved)) }, true},
		{"Unreserve", func() { claims.MaybeRemoveClaimPendingAllocation(claim.UID, false) }, false},
		{"another Reserve", func() { must(t, claims.SignalClaimPendingAllocation(claim.UID, reserved)) }, true},
		{"the write", func() { must(t, claims.AssumeClaimAfterAPICall(written)) }, true},
		{"the end of PreBind", func() { claims.MaybeRemoveClaimPendingAllocation(claim.UID, true) }, true},
		{"the event of the finalizer", func() { m.Observe(claim, "2") }, true},
		{"the informer's update", func() { must(t, m.claims.watched.Update(written)) }, true},
		{"its event", func() { m.Observe(written, "3") }, true},
		{"the deallocation", func() { must(t, m.claims.watched.Update(claim)) }, false},
	} {
		step.do()
		state, err := claims.GatherAllocatedState()
		must(t, err)
		var want, got [2]int64 // whole devices, and shared memory
		if step.taken {
			want = [2]int64{1, 5}
		}
		got[0] = int64(state.AllocatedDevices.Len())
		if memory := state.AggregatedCapacity[structured.MakeDeviceID("d", "a", "shared")]["memory"]; memory != nil {
			got[1] = memory.Value()
		}
		if got != want {
			t.Errorf("After %s, the whole devices and the memory in use are %v, want %v", step.name, got, want)
		}
	}
}
