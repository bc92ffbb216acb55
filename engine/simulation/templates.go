package simulation

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/manifest"
)

// template is a pod as admission leaves it, but for its name. It is never changed, so replicas share it.
type template struct {
	pod *corev1.Pod
	// err says why admission refuses such pods, whatever the quotas.
	err error
}

// admit takes a pod that nothing else refers to.
func (w *world) admit(pod *corev1.Pod) *template {
	return &template{pod: pod, err: w.admission.Complete(pod)}
}

// templateOf returns the template of a revision of a workload that is among the manifests.
func (r *run) templateOf(g *group, rev *revision) *template {
	switch {
	case rev.template != nil:
	case rev == g.target:
		rev.template = r.admit(g.update.podOfRevision(rev.hash))
		if g.update.refusal != nil {
			rev.template.err = g.update.refusal
		}
	default:
		first := slices.IndexFunc(g.pods, func(p *pod) bool { return p.revision == rev })
		rev.template = r.copyOf(g.pods[first])
	}
	return rev.template
}

// podOfRevision is the pod that the workload's controller would send, once webhooks have seen it.
func (u *update) podOfRevision(hash string) *corev1.Pod {
	pod := u.pod.DeepCopy()
	u.sidecars.AddTo(pod)
	if u.object == nil {
		return pod
	}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: u.Kind, Name: u.Name, Controller: new(true)}
	own := labels.Set{}
	if label := revisionLabel(u.Kind); label != "" && hash != "" {
		own[label] = hash
	}
	switch u.object.(type) {
	case *appsv1.Deployment:
		owner.Kind = "ReplicaSet"
		owner.Name = u.Name + "-" + hash
	case *corev1.ReplicationController:
		owner.APIVersion = "v1"
	case *batchv1.Job:
		owner.APIVersion = "batch/v1"
		owner.Kind = kindJob
		for _, prefix := range []string{"", "batch.kubernetes.io/"} {
			own[prefix+"job-name"] = u.Name
			own[prefix+"controller-uid"] = string(u.uid)
		}
	case *appsv1.DaemonSet:
		tolerateAsDaemon(pod)
	}
	pod.Labels = labels.Merge(pod.Labels, own)
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	return pod
}

// tolerateAsDaemon adds the tolerations that the controller gives every daemon.
func tolerateAsDaemon(pod *corev1.Pod) {
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
}

// identityLabels differ between the pods of one revision.
var identityLabels = []string{
	appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, batchv1.JobCompletionIndexAnnotation,
}

// selectsByIdentity reports whether matchLabelKeys or mismatchLabelKeys name one of the identityLabels.
func (t *template) selectsByIdentity() bool {
	var keys []string
	for _, constraint := range t.pod.Spec.TopologySpreadConstraints {
		keys = append(keys, constraint.MatchLabelKeys...)
	}
	affinity := ptr.Deref(t.pod.Spec.Affinity, corev1.Affinity{})
	for _, terms := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if terms == nil {
			continue
		}
		for _, term := range terms.RequiredDuringSchedulingIgnoredDuringExecution {
			keys = slices.Concat(keys, term.MatchLabelKeys, term.MismatchLabelKeys)
		}
		for _, weighted := range terms.PreferredDuringSchedulingIgnoredDuringExecution {
			keys = slices.Concat(keys, weighted.PodAffinityTerm.MatchLabelKeys, weighted.PodAffinityTerm.MismatchLabelKeys)
		}
	}
	return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(identityLabels, key) })
}

// withLabels returns a template for one pod. The caller may set its fields, but not change them in depth.
func (t *template) withLabels(identity labels.Set) *template {
	pod := *t.pod
	pod.Labels = labels.Merge(pod.Labels, identity)
	if !t.selectsByIdentity() {
		return &template{pod: &pod, err: t.err}
	}
	merged := pod.DeepCopy()
	manifest.Default(merged)
	return &template{pod: merged, err: t.err}
}

func (t *template) withCompletionIndex(index int) *template {
	return t.withLabels(labels.Set{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(index)})
}

// onNode ties a daemon to a node, as its controller does.
func (t *template) onNode(node string) *template {
	pod := *t.pod
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selectorOfNode(node)}
	pod.Spec.Affinity = &affinity
	return &template{pod: &pod, err: t.err}
}
