// Package volumeplan works out, for every node, how a pod's unbound claims
// would get their volumes there. VolumeBinding and VolumeSafety read the result.
package volumeplan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/ephemeral"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Claims is a pod's claims, sorted by what they need.
type PVCs struct {
	// Refusal says why the pod cannot be placed anywhere yet. If it is set,
	// the rest is empty.
	Refusal string
	// Bound are the claims that have their volume, in the pod's order.
	Bound []*corev1.PersistentVolumeClaim
	// Wants are the others: those with a selected node, then the smallest first.
	Wants []Want

	outcomes *Outcomes
}

// Want is a claim that waits for the scheduler to find it a volume.
type Want struct {
	Claim *corev1.PersistentVolumeClaim
	Class string
	Size  int64
	// Selected says that the claim is being provisioned for SelectedNode.
	Selected     bool
	SelectedNode string
	// Reserved are volumes set aside for this very claim.
	Reserved []*cluster.Volume
	// Provisions says that the class can make a volume, on nodes within Topology.
	Provisions bool
	Topology   cluster.NodeSelector
	// Metered says that a new volume must fit a published pool.
	Metered bool

	// scoredClass is Class, unless the beta annotation overrides the claim's
	// spec: kube-scheduler groups claims for scoring by the spec.
	scoredClass string
	shape       cluster.Shape
	selector    labels.Selector
	// repeat marks a claim that the pod mounts a second time.
	repeat bool
}

// CycleNote implements rule.Note.
func (*PVCs) CycleNote() {}

// Of returns the claims of the cycle's pod.
func Of(c *rule.Cycle) *PVCs {
	return rule.Once(c, "claims", func() *PVCs { return sortClaims(c.Cluster, c.Pod) })
}

func sortClaims(c *cluster.Cluster, pod *cluster.PendingPod) *PVCs {
	sorted, immediate := &PVCs{}, false
	for _, use := range pod.PVCs {
		claim := c.PVC(use.Key)
		if refusal := unusable(pod, use, claim); refusal != "" {
			return &PVCs{Refusal: refusal}
		}
		switch class := c.ClassOf(claim); {
		case IsBound(claim):
			sorted.Bound = append(sorted.Bound, claim)
		case claim.Spec.VolumeName == "" && cluster.WaitsForConsumer(class):
			want := newWant(c, claim, class)
			want.repeat = slices.ContainsFunc(sorted.Wants, func(w Want) bool { return w.Claim == claim })
			sorted.Wants = append(sorted.Wants, want)
		default:
			immediate = true
		}
	}
	if immediate {
		return &PVCs{Refusal: "pod has unbound immediate PersistentVolumeClaims"}
	}
	rank := func(w Want) int64 {
		if w.Selected {
			return -1
		}
		return w.Size
	}
	slices.SortStableFunc(sorted.Wants, func(a, b Want) int { return cmp.Compare(rank(a), rank(b)) })
	return sorted
}

// IsBound reports whether the PersistentVolume controller has finished with claim.
func IsBound(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, storagehelpers.AnnBindCompleted)
}

func unusable(pod *cluster.PendingPod, use cluster.PVCRef, claim *corev1.PersistentVolumeClaim) string {
	switch {
	case claim == nil && use.Ephemeral:
		return fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", use.Name)
	case claim == nil:
		return rule.PVCNotFound(use.Name)
	case claim.Status.Phase == corev1.ClaimLost:
		return fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", use.Name, claim.Spec.VolumeName)
	case claim.DeletionTimestamp != nil:
		return fmt.Sprintf("persistentvolumeclaim %q is being deleted", use.Name)
	case use.Ephemeral:
		if err := ephemeral.VolumeIsForPod(pod.Object, claim); err != nil {
			return err.Error()
		}
	}
	return ""
}

func newWant(c *cluster.Cluster, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) Want {
	size, sized := claim.Spec.Resources.Requests[corev1.ResourceStorage]
	want := Want{
		Claim: claim, Class: class.Name, Size: size.Value(), Reserved: c.ReservedFor(claim),
		Provisions:  class.Provisioner != "" && class.Provisioner != storagehelpers.NotSupportedProvisioner,
		Topology:    cluster.TopologySelector(class.AllowedTopologies),
		Metered:     sized && PublishesCapacity(c.Driver(class.Provisioner)),
		scoredClass: ptr.Deref(claim.Spec.StorageClassName, class.Name),
		shape:       cluster.ShapeOf(claim),
		selector:    labels.Everything(),
	}
	want.SelectedNode, want.Selected = c.SelectedNode(claim)
	if claim.Spec.Selector != nil {
		var err error
		if want.selector, err = metav1.LabelSelectorAsSelector(claim.Spec.Selector); err != nil {
			want.selector = labels.Nothing()
		}
	}
	return want
}

// PublishesCapacity reports whether driver, which may be nil, wants its pools heeded.
func PublishesCapacity(driver *storagev1.CSIDriver) bool {
	return driver != nil && ptr.Deref(driver.Spec.StorageCapacity, false)
}

// holds reports whether volume has the size and kind that the claim needs.
func (w *Want) holds(volume *cluster.Volume) bool {
	return volume.Size >= w.Size && volume.Shape.Block == w.shape.Block && volume.Shape.AttributesClass == w.shape.AttributesClass
}

// Accepts reports whether a free volume of the claim's class suits it.
func (w *Want) Accepts(volume *cluster.Volume) bool {
	return w.holds(volume) && w.shape.Modes&^volume.Shape.Modes == 0 && w.selector.Matches(labels.Set(volume.Labels))
}
