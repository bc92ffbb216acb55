package files

import (
	"fmt"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// admit does what a cluster's admission plugins and controllers would have done
// with the help of other objects, and returns the objects.
func (c *collection) admit() []kinds.Object {
	priorities := manifest.NewPriorities(entriesOf[*schedulingv1.PriorityClass](c))
	defaultClass := manifest.DefaultClass(entriesOf[*storagev1.StorageClass](c))
	var objects []kinds.Object
	undeclared := sets.New[string]()
	for _, e := range c.entries {
		if e.record == nil {
			objects = append(objects, e.object)
		}
		switch o := e.object.(type) {
		case *corev1.Pod:
			c.admitPod(o, e.place, priorities)
		case *corev1.PersistentVolumeClaim:
			c.admitClaim(o, defaultClass)
		}
		if namespace := e.object.GetNamespace(); namespace != "" && c.find(kinds.Namespace, "", namespace) == nil {
			undeclared.Insert(namespace)
		}
	}
	// A namespace selector matches only namespaces that exist.
	for _, name := range sets.List(undeclared) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		manifest.Default(namespace)
		objects = append(objects, namespace)
	}
	return objects
}

func (c *collection) find(kind kinds.Kind, namespace, name string) kinds.Object {
	if position, ok := c.positions[identity{string(kind), namespace, name}]; ok {
		return c.entries[position].object
	}
	return nil
}

func (c *collection) admitPod(pod *corev1.Pod, at Place, classes manifest.Priorities) {
	if manifest.Stored(pod) {
		return
	}
	pod.UID = podUID(pod)
	if !classes.Resolve(pod) {
		c.warnings.add(at, fmt.Sprintf("PriorityClass %q is not in the files, so its pods have priority 0",
			pod.Spec.PriorityClassName))
	}
	if c.present.Has(kinds.LimitRange) {
		c.warnings.add(at, "the default requests of a LimitRange are not applied to pods written by hand")
	}
	if pod.Spec.RuntimeClassName != nil && c.present.Has(kinds.RuntimeClass) {
		c.warnings.add(at, "the overhead and scheduling of a RuntimeClass are not applied to pods written by hand")
	}
}

// podUID is the pod's UID, or else one that is the same on every load.
func podUID(pod kinds.Object) types.UID {
	if uid := pod.GetUID(); uid != "" {
		return uid
	}
	return types.UID(uuid.NewSHA1(uuid.NameSpaceURL, []byte(pod.GetNamespace()+"/"+pod.GetName())).String())
}

func entriesOf[T kinds.Object](c *collection) []T {
	var objects []T
	for _, e := range c.entries {
		if object, ok := e.object.(T); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

func (c *collection) admitClaim(claim *corev1.PersistentVolumeClaim, defaultClass *storagev1.StorageClass) {
	// An ephemeral volume's claim must name its pod by UID, which nobody can
	// write down for a pod that gets its UID here.
	for i, owner := range claim.OwnerReferences {
		pod := c.find(kinds.Pod, claim.Namespace, owner.Name)
		if pod != nil && owner.Kind == string(kinds.Pod) && owner.UID == "" {
			claim.OwnerReferences[i].UID = podUID(pod)
		}
	}
	// Schedulers go by this annotation and people by the phase. The volume
	// controller sets both.
	bound := claim.Status.Phase == corev1.ClaimBound && claim.Spec.VolumeName != ""
	if bound && !manifest.Stored(claim) && !metav1.HasAnnotation(claim.ObjectMeta, volumehelpers.AnnBindCompleted) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
	}
	// A claim with a UID, or a bound one, may be older than the default class.
	if defaultClass != nil && claim.UID == "" && !bound && !volumehelpers.PersistentVolumeClaimHasClass(claim) {
		claim.Spec.StorageClassName = new(defaultClass.Name)
	}
}
