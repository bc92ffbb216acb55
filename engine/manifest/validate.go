package manifest

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kinds"
)

// Validate finds values that would give a wrong answer or none. It is far more
// lenient than an API server, and accepts whatever one would store, except for
// amounts that overflow a scheduler's 64 bits and objects past this package's
// limits. It does not change obj.
func Validate(obj kinds.Object) field.ErrorList {
	r := &report{checks: validity | limits, stored: Stored(obj)}
	return r.object(obj)
}

func (r *report) object(obj kinds.Object) field.ErrorList {
	switch o := obj.(type) {
	case *corev1.Pod:
		r.pod(o)
	case *corev1.Node:
		each(r, "spec.taints", o.Spec.Taints, (*report).taint)
		r.amounts("status.allocatable", o.Status.Allocatable, (*report).amount)
	case *corev1.PersistentVolume:
		within(r, "spec", &o.Spec, (*report).volumeSpec)
	case *corev1.PersistentVolumeClaim:
		within(r, "spec", &o.Spec, (*report).claimSpec)
	case *policyv1.PodDisruptionBudget:
		r.budget(o)
	case *storagev1.StorageClass:
		unsetOrOneOf(r, "volumeBindingMode", o.VolumeBindingMode,
			storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
		r.terms("allowedTopologies", len(o.AllowedTopologies))
		each(r, "allowedTopologies", o.AllowedTopologies, (*report).topologyTerm)
	case *storagev1.CSINode:
		each(r, "spec.drivers", o.Spec.Drivers, (*report).nodeDriver)
	case *storagev1.CSIStorageCapacity:
		within(r, "nodeTopology", o.NodeTopology, (*report).labelSelector)
		r.size("capacity", o.Capacity, (*report).amount)
		r.size("maximumVolumeSize", o.MaximumVolumeSize, (*report).representable)
	default:
		r.workload(obj)
		r.policy(obj)
		r.devices(obj)
	}
	return r.faults
}

func (r *report) taint(taint *corev1.Taint) {
	r.required("key", taint.Key)
	r.taintEffect(taint.Effect)
}

func (r *report) taintEffect(effect corev1.TaintEffect) {
	oneOf(r, "effect", effect,
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

func (r *report) volumeSpec(spec *corev1.PersistentVolumeSpec) {
	r.amounts("capacity", spec.Capacity, (*report).amount)
	r.modes(spec.AccessModes, spec.VolumeMode)
	if spec.NodeAffinity != nil {
		within(r, "nodeAffinity.required", spec.NodeAffinity.Required, (*report).nodeSelector)
	}
}

func (r *report) claimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	r.amounts("resources.requests", spec.Resources.Requests, func(r *report, a amount) {
		// An API server looks at no other key.
		if a.resource == corev1.ResourceStorage {
			r.amount(a)
		}
	})
	r.modes(spec.AccessModes, spec.VolumeMode)
	within(r, "selector", spec.Selector, (*report).labelSelector)
}

func (r *report) modes(access []corev1.PersistentVolumeAccessMode, volume *corev1.PersistentVolumeMode) {
	each(r, "accessModes", access, func(r *report, mode *corev1.PersistentVolumeAccessMode) {
		oneOf(r, "", *mode, corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod)
	})
	unsetOrOneOf(r, "volumeMode", volume, corev1.PersistentVolumeFilesystem, corev1.PersistentVolumeBlock)
}

func (r *report) nodeDriver(driver *storagev1.CSINodeDriver) {
	if driver.Allocatable != nil && driver.Allocatable.Count != nil {
		r.atLeast("allocatable.count", *driver.Allocatable.Count, 0)
	}
}
