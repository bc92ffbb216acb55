package simulation

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// Ref names a workload.
type Ref struct{ Kind, Namespace, Name string }

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// workload is a manifest that makes pods.
type workload struct {
	Ref
	// generated says that Name is only a prefix.
	generated bool
	replicas  int
	// pod is what the controller would send and the API server store, but for its name.
	pod *corev1.Pod
	// controller is the object whose selector default spread constraints use, if any.
	controller kinds.Object
	// claims and firstOrdinal are a StatefulSet's.
	claims       []corev1.PersistentVolumeClaim
	firstOrdinal int
}

const (
	kindPod         = "Pod"
	kindStatefulSet = "StatefulSet"
	kindDaemonSet   = "DaemonSet"

	// newRevision stands for the hash of a template that no running pod has.
	newRevision = "simulated"
)

type workloadKind struct {
	name, apiVersion string
	// templatePath leads to the pod, in the form of a prefix to its fields.
	templatePath string
	decode       func(w *workload, data []byte) error
}

var workloadKinds = []workloadKind{
	{kindPod, "v1", "", decodeWith((*workload).fromPod)},
	{"Deployment", "apps/v1", "spec.template.", decodeWith((*workload).fromDeployment)},
	{"ReplicaSet", "apps/v1", "spec.template.", decodeWith((*workload).fromReplicaSet)},
	{"ReplicationController", "v1", "spec.template.", decodeWith((*workload).fromReplicationController)},
	{kindStatefulSet, "apps/v1", "spec.template.", decodeWith((*workload).fromStatefulSet)},
	{kindDaemonSet, "apps/v1", "spec.template.", decodeWith((*workload).fromDaemonSet)},
	{"Job", "batch/v1", "spec.template.", decodeWith(func(w *workload, job *batchv1.Job) { w.fromJob(&job.Spec) })},
	{"CronJob", "batch/v1", "spec.jobTemplate.spec.template.", decodeWith((*workload).fromCronJob)},
}

func decodeWith[T any](from func(*workload, *T)) func(*workload, []byte) error {
	return func(w *workload, data []byte) error {
		object := new(T)
		if err := strictly(manifest.Unmarshal(data, object)); err != nil {
			return err
		}
		from(w, object)
		return nil
	}
}

// workloadKindOf matches loosely, so that a slip is refused and not skipped.
// Only a custom resource's group has a dot.
func workloadKindOf(meta metav1.TypeMeta) (workloadKind, bool) {
	for _, kind := range workloadKinds {
		if strings.EqualFold(kind.name, meta.Kind) && !strings.Contains(meta.GroupVersionKind().Group, ".") {
			return kind, true
		}
	}
	return workloadKind{}, false
}

func (k workloadKind) read(header *metav1.PartialObjectMetadata, namespace string, data []byte) (*workload, error) {
	name := cmp.Or(header.Name, strings.TrimSuffix(header.GenerateName, "-"))
	w := &workload{Ref: Ref{k.name, namespace, name}, generated: header.Name == ""}
	switch {
	case header.Kind != k.name:
		return nil, field.NotSupported(field.NewPath("kind"), header.Kind, []string{k.name})
	case header.APIVersion != k.apiVersion:
		return nil, field.NotSupported(field.NewPath("apiVersion"), header.APIVersion, []string{k.apiVersion})
	case w.Name == "":
		return nil, field.Required(field.NewPath("metadata", "name"), "")
	}
	if err := k.decode(w, data); err != nil {
		return nil, err
	}
	if w.replicas < 0 {
		return nil, field.Invalid(field.NewPath("spec"), w.replicas, "the number of pods must not be negative")
	}
	w.pod.Namespace = namespace
	manifest.Default(w.pod)
	if err := validate(k.templatePath, w.pod); err != nil {
		return nil, err
	}
	for i := range w.claims {
		manifest.Default(&w.claims[i])
		if err := validate(fmt.Sprintf("spec.volumeClaimTemplates[%d].", i), &w.claims[i]); err != nil {
			return nil, err
		}
	}
	if w.controller == nil {
		return w, nil
	}
	w.controller.SetNamespace(namespace)
	manifest.Default(w.controller)
	owner := metav1.NewControllerRef(w.controller, w.controller.GetObjectKind().GroupVersionKind())
	w.pod.OwnerReferences = []metav1.OwnerReference{*owner}
	return w, validate("", w.controller)
}

func (w *workload) fromPod(pod *corev1.Pod) {
	if manifest.Stored(pod) { // a scheduler wrote this, not the pod's author
		pod.Spec.NodeName = ""
	}
	pod.Status = corev1.PodStatus{}
	pod.DeletionTimestamp = nil
	w.pod = pod
	w.replicas = 1
}

func (w *workload) fromTemplate(template corev1.PodTemplateSpec, replicas *int32, added labels.Set) {
	w.pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(template.Labels, added)}, Spec: template.Spec}
	w.replicas = int(ptr.Deref(replicas, 1))
}

func (w *workload) fromDeployment(d *appsv1.Deployment) {
	revision := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: newRevision}
	w.fromTemplate(d.Spec.Template, d.Spec.Replicas, revision)
	selector := ptr.Deref(d.Spec.Selector, metav1.LabelSelector{MatchLabels: d.Spec.Template.Labels})
	selector.MatchLabels = labels.Merge(selector.MatchLabels, revision)
	w.controller = &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name + "-" + newRevision},
		Spec:       appsv1.ReplicaSetSpec{Selector: &selector},
	}
}

func (w *workload) fromReplicaSet(set *appsv1.ReplicaSet) {
	w.fromTemplate(set.Spec.Template, set.Spec.Replicas, nil)
	w.controller = set
}

func (w *workload) fromReplicationController(rc *corev1.ReplicationController) {
	w.fromTemplate(ptr.Deref(rc.Spec.Template, corev1.PodTemplateSpec{}), rc.Spec.Replicas, nil)
	w.controller = rc
}

func (w *workload) fromStatefulSet(set *appsv1.StatefulSet) {
	w.fromTemplate(set.Spec.Template, set.Spec.Replicas, labels.Set{appsv1.StatefulSetRevisionLabel: newRevision})
	w.controller = set
	w.claims = set.Spec.VolumeClaimTemplates
	w.firstOrdinal = int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
}

func (w *workload) fromCronJob(cron *batchv1.CronJob) { w.fromJob(&cron.Spec.JobTemplate.Spec) }

// fromJob counts the pods that run at once.
func (w *workload) fromJob(job *batchv1.JobSpec) {
	atOnce := min(ptr.Deref(job.Parallelism, 1), ptr.Deref(job.Completions, math.MaxInt32))
	w.fromTemplate(job.Template, &atOnce, labels.Set{batchv1.JobNameLabel: w.Name, "job-name": w.Name})
}

// fromDaemonSet adds the tolerations that the controller gives every daemon.
func (w *workload) fromDaemonSet(set *appsv1.DaemonSet) {
	w.fromTemplate(set.Spec.Template, nil, nil)
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			w.pod.Spec.Tolerations = append(w.pod.Spec.Tolerations, toleration)
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if w.pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: kindDaemonSet, Name: w.Name, Controller: new(true)}
	w.pod.OwnerReferences = []metav1.OwnerReference{owner}
}

func (w *workload) count(override *int32) int { return int(ptr.Deref(override, int32(w.replicas))) }
