package volumeplan

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// fixture is a cluster with one class, and the PVCs of a pod.
type fixture struct {
	*cluster.Cluster
	pod corev1.Pod
}

func newFixture(nodes int) *fixture {
	f := &fixture{Cluster: cluster.New()}
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		f.put(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{"host": name}}})
	}
	f.put(&storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: "driver"},
		Spec:       storagev1.CSIDriverSpec{StorageCapacity: new(true)},
	})
	f.put(&storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: "class"},
		Provisioner:       "driver",
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	return f
}

func (f *fixture) put(obj kinds.Object) { f.Put(object.NewRecord(obj)) }

func (f *fixture) meta(kind kinds.Kind) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: fmt.Sprint("object-", f.Count(kind))}
}

func storage(size int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(int64(size), resource.DecimalSI)}
}

func (f *fixture) addPVC(size int) {
	meta := f.meta(kinds.PersistentVolumeClaim)
	f.put(&corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new("class"),
		Resources:        corev1.VolumeResourceRequirements{Requests: storage(size)},
	}})
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: meta.Name}}
	f.pod.Spec.Volumes = append(f.pod.Spec.Volumes, corev1.Volume{Name: meta.Name, VolumeSource: source})
}

func (f *fixture) addVolume(size int) {
	f.put(&corev1.PersistentVolume{
		ObjectMeta: f.meta(kinds.PersistentVolume),
		Spec:       corev1.PersistentVolumeSpec{StorageClassName: "class", Capacity: storage(size)},
		Status:     corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
	})
}

func (f *fixture) addCapacity(size int, nodes labels.Set) {
	f.put(&storagev1.CSIStorageCapacity{
		ObjectMeta:       f.meta(kinds.CSIStorageCapacity),
		StorageClassName: "class",
		NodeTopology:     &metav1.LabelSelector{MatchLabels: nodes},
		Capacity:         resource.NewQuantity(int64(size), resource.DecimalSI),
	})
}

// countingSelector matches everything, and counts the volumes that it is shown.
type countingSelector struct {
	labels.Selector
	calls int
}

func (s *countingSelector) Matches(labels.Labels) bool {
	s.calls++
	return true
}

func (f *fixture) outcomes(t *testing.T) (*Outcomes, *countingSelector) {
	t.Helper()
	pod := object.NewPendingPod(&f.pod)
	pvcs := sortPVCs(f.Cluster, pod).Unbound
	counter := &countingSelector{}
	for _, pvc := range pvcs {
		pvc.selector = counter
	}
	outcomes := NewPlanner(nil, true).newOutcomes(f.Cluster, pvcs)
	outcomes.CatchUp(0)
	return outcomes, counter
}

func TestManyPVCsMeetEachVolumeAboutOnce(t *testing.T) {
	const nodes, pvcs = 50, 1000
	for name, c := range map[string]struct {
		localStorage bool
		solves       int
	}{
		"for all nodes that reach the same storage": {solves: 1},
		"on each node that has storage of its own":  {localStorage: true, solves: nodes},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(nodes)
			for range pvcs {
				f.addPVC(10)
				f.addVolume(10)
			}
			for i := 0; c.localStorage && i < nodes; i++ {
				f.addCapacity(1, labels.Set{"host": fmt.Sprint("node-", i)})
			}
			outcomes, counter := f.outcomes(t)
			outcomes.solveStale(t.Context())
			if fit := outcomes.Nodes[Fits].Len(); fit != nodes {
				t.Errorf("the PVCs fit %d nodes, want %d", fit, nodes)
			}
			if limit := 3 * pvcs * c.solves; counter.calls > limit {
				t.Errorf("looked at %d volumes, want at most %d", counter.calls, limit)
			}
		})
	}
}

func TestAnEndedCycleLeavesItsNodesToTheNext(t *testing.T) {
	const nodes = 100
	f := newFixture(nodes)
	f.addPVC(10)
	f.addVolume(10)
	outcomes, counter := f.outcomes(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if outcomes.solveStale(ended) || counter.calls > 1 {
		t.Errorf("looked at %d volumes after the cycle had ended", counter.calls)
	}
	if !outcomes.solveStale(t.Context()) || outcomes.Nodes[Fits].Len() != nodes {
		t.Errorf("the next cycle found %d nodes, want %d", outcomes.Nodes[Fits].Len(), nodes)
	}
}

func TestOnlyAFinishedSearchProvesThatPVCsDoNotFit(t *testing.T) {
	for name, c := range map[string]struct {
		capacities, pvcs int
		want             Result
	}{
		// Each capacity holds one PVC, with room to spare.
		"few enough to try every way":      {capacities: 3, pvcs: 4, want: CapacityExceeded},
		"too many to try every way":        {capacities: 20, pvcs: 21, want: Fits},
		"more than all capacities' totals": {capacities: 20, pvcs: 5000, want: CapacityExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(1)
			for i := range c.capacities {
				f.addCapacity(150+i, nil)
			}
			for range c.pvcs {
				f.addPVC(100)
			}
			outcomes, _ := f.outcomes(t)
			outcomes.solveStale(t.Context())
			if outcomes.Nodes[c.want].Empty() {
				t.Errorf("got the nodes %v by result, want result %d", outcomes.Nodes, c.want)
			}
		})
	}
}
