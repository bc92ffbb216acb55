// Package volumeplan works out, for every node, how a pod's unbound PVCs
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
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// PVCs are a pod's PersistentVolumeClaims, sorted by what they need.
type PVCs struct {
	// Rejection says why the pod cannot be placed anywhere yet. If it is set, the rest is empty.
	Rejection string
	// Bound are the PVCs that have their volume, in the pod's order.
	Bound []*corev1.PersistentVolumeClaim
	// Unbound are the others: those with a selected node, then the smallest first.
	Unbound []UnboundPVC

	outcomes *Outcomes
}

// UnboundPVC is a PVC that waits for the scheduler to find it a volume.
type UnboundPVC struct {
	Object *corev1.PersistentVolumeClaim
	Class  string
	// Selected says that the PVC is being provisioned for SelectedNode.
	Selected     bool
	SelectedNode string

	size int64
	// preBound are the volumes that are set aside for this very PVC.
	preBound    []*object.Volume
	provisioner *provisioner
	// needsCapacity says that a new volume must fit a CSIStorageCapacity.
	needsCapacity bool
	// scoredClass is Class, unless the beta annotation overrides the spec, by which kube-scheduler groups for scoring.
	scoredClass string
	// repeat marks a PVC that the pod lists a second time.
	repeat bool
	*volumeFilter
}

// provisioner is how a StorageClass makes volumes. The PVCs of a class share one.
type provisioner struct {
	// driver has no name if the class makes none.
	driver            object.DriverRef
	allowedTopologies selector.Node
}

// volumeFilter is what a PVC asks of a free volume, apart from its size. PVCs that ask the same share one.
type volumeFilter struct {
	filterKey
	selector labels.Selector
}

type filterKey struct {
	class        string
	traits       object.VolumeTraits
	selectorText string
}

// CycleNote implements rule.Note.
func (*PVCs) CycleNote() {}

// Of returns the PVCs of the cycle's pod.
func Of(c *rule.Cycle) *PVCs {
	return rule.Once(c, "pvcs", func() *PVCs { return sortPVCs(c.Cluster, c.Pod) })
}

func sortPVCs(c *cluster.Cluster, pod *object.PendingPod) *PVCs {
	sorted := &PVCs{}
	parser := pvcParser{
		cluster:      c,
		parsed:       map[*corev1.PersistentVolumeClaim]UnboundPVC{},
		provisioners: map[string]*provisioner{},
		filters:      map[filterKey]*volumeFilter{},
	}
	immediate := false
	for _, use := range pod.PVCs {
		claim := c.PVC(use.Key)
		if rejection := unusable(pod, use, claim); rejection != "" {
			return &PVCs{Rejection: rejection}
		}
		class := c.ClassOf(claim)
		switch {
		case IsBound(claim):
			sorted.Bound = append(sorted.Bound, claim)
		case claim.Spec.VolumeName == "" && cluster.WaitsForConsumer(class):
			sorted.Unbound = append(sorted.Unbound, parser.parse(claim, class))
		default:
			immediate = true
		}
	}
	if immediate {
		return &PVCs{Rejection: "pod has unbound immediate PersistentVolumeClaims"}
	}
	rank := func(pvc UnboundPVC) int64 {
		if pvc.Selected {
			return -1
		}
		return pvc.size
	}
	slices.SortStableFunc(sorted.Unbound, func(a, b UnboundPVC) int { return cmp.Compare(rank(a), rank(b)) })
	return sorted
}

// IsBound reports whether the PersistentVolume controller has finished with claim.
func IsBound(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, storagehelpers.AnnBindCompleted)
}

func unusable(pod *object.PendingPod, use object.PVCRef, claim *corev1.PersistentVolumeClaim) string {
	switch {
	case claim == nil && use.Ephemeral:
		return fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", use.Name)
	case claim == nil:
		return rule.PVCNotFound(use.Name)
	case claim.Status.Phase == corev1.ClaimLost:
		return fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q",
			use.Name, claim.Spec.VolumeName)
	case claim.DeletionTimestamp != nil:
		return fmt.Sprintf("persistentvolumeclaim %q is being deleted", use.Name)
	case use.Ephemeral:
		if err := ephemeral.VolumeIsForPod(pod.Object, claim); err != nil {
			return err.Error()
		}
	}
	return ""
}

// pvcParser parses one pod's unbound PVCs, and what they have in common only once.
type pvcParser struct {
	cluster      *cluster.Cluster
	parsed       map[*corev1.PersistentVolumeClaim]UnboundPVC
	provisioners map[string]*provisioner
	filters      map[filterKey]*volumeFilter
}

func (p pvcParser) parse(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) UnboundPVC {
	if pvc, seen := p.parsed[claim]; seen {
		pvc.repeat = true
		return pvc
	}
	size, sized := claim.Spec.Resources.Requests[corev1.ResourceStorage]
	pvc := UnboundPVC{
		Object:        claim,
		Class:         class.Name,
		size:          size.Value(),
		preBound:      p.cluster.PreBoundVolumes(claim),
		provisioner:   p.provisionerOf(class),
		needsCapacity: sized && PublishesCapacity(p.cluster.Driver(class.Provisioner)),
		scoredClass:   ptr.Deref(claim.Spec.StorageClassName, class.Name),
		volumeFilter:  p.filterOf(claim, class.Name),
	}
	pvc.SelectedNode, pvc.Selected = p.cluster.SelectedNode(claim)
	p.parsed[claim] = pvc
	return pvc
}

func (p pvcParser) provisionerOf(class *storagev1.StorageClass) *provisioner {
	if known := p.provisioners[class.Name]; known != nil {
		return known
	}
	parsed := &provisioner{allowedTopologies: selector.ParseTopologies(class.AllowedTopologies)}
	if class.Provisioner != storagehelpers.NotSupportedProvisioner {
		parsed.driver = object.DriverOf(class)
	}
	p.provisioners[class.Name] = parsed
	return parsed
}

func (p pvcParser) filterOf(claim *corev1.PersistentVolumeClaim, class string) *volumeFilter {
	sel := labels.Everything()
	if claim.Spec.Selector != nil {
		var err error
		sel, err = metav1.LabelSelectorAsSelector(claim.Spec.Selector)
		if err != nil {
			sel = labels.Nothing()
		}
	}
	key := filterKey{class, object.TraitsOf(claim), selector.Key(sel)}
	if p.filters[key] == nil {
		p.filters[key] = &volumeFilter{key, sel}
	}
	return p.filters[key]
}

// PublishesCapacity reports whether driver, which may be nil, asks schedulers to heed its CSIStorageCapacities.
func PublishesCapacity(driver *storagev1.CSIDriver) bool {
	return driver != nil && ptr.Deref(driver.Spec.StorageCapacity, false)
}

// sameKind reports whether volume has the right volume mode and VolumeAttributesClass.
func (f *volumeFilter) sameKind(volume *object.Volume) bool {
	return volume.Traits.Block == f.traits.Block && volume.Traits.AttributesClass == f.traits.AttributesClass
}

// matches reports whether a free volume of the right class and size will do.
func (f *volumeFilter) matches(volume *object.Volume) bool {
	return f.sameKind(volume) && f.traits.Modes&^volume.Traits.Modes == 0 && f.selector.Matches(labels.Set(volume.Labels))
}

// acceptsPreBound reports whether the PVC takes a volume that is set aside for it. Modes and labels do not count.
func (p *UnboundPVC) acceptsPreBound(volume *object.Volume) bool {
	return volume.Size >= p.size && p.sameKind(volume)
}
