package simulation

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// checkUpdates fails as kubectl apply would, if a manifest changes a field that cannot change.
func (m *Manifests) checkUpdates(cluster *engine.Engine) error {
	for _, w := range m.workloads {
		if w.object == nil || w.generated || w.derived {
			continue
		}
		stored := cluster.Store().Lookup(kinds.Kind(w.Kind), kinds.KeyOf(w.object))
		if !stored.Exists() {
			continue
		}
		if path := immutableChange(stored.Object(), kinds.Trim(w.object)); path != "" {
			return fmt.Errorf("%w %s: it exists with another %s, which an API server refuses to change", ErrRequest, w.Ref, path)
		}
	}
	return nil
}

// immutableChange takes two trimmed objects of one kind. It passes over what an older snapshot does not have.
func immutableChange(stored, applied kinds.Object) (path string) {
	var was, now *metav1.LabelSelector
	switch o := stored.(type) {
	case *appsv1.Deployment:
		was, now = o.Spec.Selector, applied.(*appsv1.Deployment).Spec.Selector
	case *appsv1.ReplicaSet:
		was, now = o.Spec.Selector, applied.(*appsv1.ReplicaSet).Spec.Selector
	case *appsv1.DaemonSet:
		was, now = o.Spec.Selector, applied.(*appsv1.DaemonSet).Spec.Selector
	case *appsv1.StatefulSet:
		set := applied.(*appsv1.StatefulSet)
		was, now = o.Spec.Selector, set.Spec.Selector
		path = statefulSetChange(&o.Spec, &set.Spec)
	case *batchv1.Job:
		path = jobChange(o, applied.(*batchv1.Job))
	}
	if was != nil && !equality.Semantic.DeepEqual(was, now) {
		return "spec.selector"
	}
	return path
}

func statefulSetChange(was, now *appsv1.StatefulSetSpec) (path string) {
	sameClaim := func(a, b corev1.PersistentVolumeClaim) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Spec, b.Spec)
	}
	switch {
	case len(was.Template.Spec.Containers) == 0:
		return ""
	case was.PodManagementPolicy != now.PodManagementPolicy:
		return "spec.podManagementPolicy"
	case was.ServiceName != now.ServiceName:
		return "spec.serviceName"
	case !slices.EqualFunc(was.VolumeClaimTemplates, now.VolumeClaimTemplates, sameClaim):
		return "spec.volumeClaimTemplates"
	}
	return ""
}

// jobChange lets a suspended Job be, since parts of its template may change.
func jobChange(was, now *batchv1.Job) (path string) {
	known := kinds.TemplateDigest(&was.Spec.Template) != ""
	if known && !ptr.Deref(was.Spec.Suspend, false) && !kinds.SameTemplate(&now.Spec.Template, &was.Spec.Template) {
		return "spec.template"
	}
	return ""
}
