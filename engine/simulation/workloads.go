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
	// generated says that applying it makes a new object, whatever exists: Name is only a
	// prefix, or it is a Helm hook.
	generated bool
	// object is the defaulted manifest: a Deployment, ReplicaSet, ReplicationController,
	// StatefulSet, DaemonSet or Job. A CronJob is given as its Job, and an Argo Rollout as a
	// Deployment. It is nil for a Pod.
	object kinds.Object
	// replicas is nil if the manifest does not say. For a Job, it is the pods that run at once.
	replicas *int32
	// pod is the template in its namespace, without what its controller and admission add.
	pod *corev1.Pod
	// derived says that a JobSet or a LeaderWorkerSet makes this workload, and sets its replicas.
	derived bool
	// keepsOldPods says that no old pod goes until all the new ones run, as in a blue-green Rollout.
	keepsOldPods bool
}

const (
	kindPod         = "Pod"
	kindDeployment  = "Deployment"
	kindStatefulSet = "StatefulSet"
	kindDaemonSet   = "DaemonSet"
	kindJob         = "Job"
	kindCronJob     = "CronJob"
	kindRollout     = "Rollout"
)

// count is the number of pods, for a workload that does not exist yet.
func (w *workload) count(override *int32) int {
	if override != nil && !w.derived {
		return int(*override)
	}
	return int(ptr.Deref(w.replicas, 1))
}

type workloadKind struct {
	name, apiVersion string
	decode           func(w *workload, data []byte) error
}

var workloadKinds = []workloadKind{
	{kindPod, "v1", decodeWith((*workload).fromPod)},
	{kindDeployment, "apps/v1", decodeWith((*workload).fromDeployment)},
	{"ReplicaSet", "apps/v1", decodeWith((*workload).fromReplicaSet)},
	{"ReplicationController", "v1", decodeWith((*workload).fromReplicationController)},
	{kindStatefulSet, "apps/v1", decodeWith((*workload).fromStatefulSet)},
	{kindDaemonSet, "apps/v1", decodeWith((*workload).fromDaemonSet)},
	{kindJob, "batch/v1", decodeWith((*workload).fromJob)},
	{kindCronJob, "batch/v1", decodeWith((*workload).fromCronJob)},
}

func decodeWith[T any](from func(*workload, *T) error) func(*workload, []byte) error {
	return func(w *workload, data []byte) error {
		object := new(T)
		if err := strictly(manifest.Unmarshal(data, object)); err != nil {
			return err
		}
		return from(w, object)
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

func (k workloadKind) read(header *metav1.PartialObjectMetadata, data []byte) (*workload, error) {
	switch {
	case header.Kind != k.name:
		return nil, field.NotSupported(field.NewPath("kind"), header.Kind, []string{k.name})
	case header.APIVersion != k.apiVersion:
		return nil, field.NotSupported(field.NewPath("apiVersion"), header.APIVersion, []string{k.apiVersion})
	}
	w, err := newWorkload(header)
	if err != nil {
		return nil, err
	}
	return w, k.decode(w, data)
}

func newWorkload(header *metav1.PartialObjectMetadata) (*workload, error) {
	ref := refOf(header)
	if ref.Name == "" {
		return nil, field.Required(field.NewPath("metadata", "name"), "")
	}
	// Helm deletes a hook before it creates it again.
	_, isHook := header.Annotations[helmHookAnnotation]
	return &workload{Ref: ref, generated: header.Name == "" || isHook && ref.Kind == kindJob}, nil
}

func refOf(header *metav1.PartialObjectMetadata) Ref {
	return Ref{header.Kind, header.Namespace, cmp.Or(header.Name, strings.TrimSuffix(header.GenerateName, "-"))}
}

func (w *workload) fromPod(pod *corev1.Pod) error {
	if manifest.Stored(pod) { // a scheduler wrote this, not the pod's author
		pod.Spec.NodeName = ""
	}
	pod.Namespace = w.Namespace
	pod.Status = corev1.PodStatus{}
	pod.DeletionTimestamp = nil
	w.pod = pod
	w.replicas = new(int32(1))
	return validatePod("", pod)
}

// validatePod checks the pod that defaulting would make of one at path in a manifest.
func validatePod(path string, pod *corev1.Pod) error {
	pod = pod.DeepCopy()
	manifest.Default(pod)
	faults := manifest.Validate(pod)
	if len(pod.Spec.Containers) == 0 {
		faults = append(faults, field.Required(field.NewPath("spec", "containers"), ""))
	}
	return prefixed(path, faults.ToAggregate())
}

// fromController takes an object and the template within it.
func (w *workload) fromController(object kinds.Object, template *corev1.PodTemplateSpec, replicas *int32) error {
	object.SetNamespace(w.Namespace)
	object.SetName(w.Name)
	manifest.Default(object)
	w.object = object
	w.replicas = replicas
	w.pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Labels: labels.Merge(template.Labels, nil)},
		Spec:       *template.Spec.DeepCopy(),
	}
	if err := validatePod("spec.template.", w.pod); err != nil {
		return err
	}
	return manifest.Validate(object).ToAggregate()
}

// fromSelecting is fromController for the kinds with a label selector, which defaults to the template's labels.
func (w *workload) fromSelecting(
	object kinds.Object, selector **metav1.LabelSelector, template *corev1.PodTemplateSpec, replicas *int32,
) error {
	*selector = cmp.Or(*selector, &metav1.LabelSelector{MatchLabels: template.Labels})
	if err := w.fromController(object, template, replicas); err != nil {
		return err
	}
	parsed, err := metav1.LabelSelectorAsSelector(*selector)
	if err == nil && !parsed.Matches(labels.Set(template.Labels)) {
		detail := fmt.Sprintf("must match spec.selector, which is %q", parsed)
		return field.Invalid(field.NewPath("spec", "template", "metadata", "labels"), field.OmitValueType{}, detail)
	}
	return nil
}

func (w *workload) fromDeployment(d *appsv1.Deployment) error {
	return w.fromSelecting(d, &d.Spec.Selector, &d.Spec.Template, d.Spec.Replicas)
}

func (w *workload) fromReplicaSet(set *appsv1.ReplicaSet) error {
	return w.fromSelecting(set, &set.Spec.Selector, &set.Spec.Template, set.Spec.Replicas)
}

func (w *workload) fromStatefulSet(set *appsv1.StatefulSet) error {
	return w.fromSelecting(set, &set.Spec.Selector, &set.Spec.Template, set.Spec.Replicas)
}

func (w *workload) fromDaemonSet(set *appsv1.DaemonSet) error {
	return w.fromSelecting(set, &set.Spec.Selector, &set.Spec.Template, nil)
}

func (w *workload) fromReplicationController(rc *corev1.ReplicationController) error {
	rc.Spec.Template = cmp.Or(rc.Spec.Template, &corev1.PodTemplateSpec{})
	return w.fromController(rc, rc.Spec.Template, rc.Spec.Replicas)
}

func (w *workload) fromJob(job *batchv1.Job) error {
	atOnce := min(ptr.Deref(job.Spec.Parallelism, 1), ptr.Deref(job.Spec.Completions, math.MaxInt32))
	if ptr.Deref(job.Spec.Suspend, false) {
		atOnce = 0
	}
	return w.fromController(job, &job.Spec.Template, &atOnce)
}

func (w *workload) fromCronJob(cron *batchv1.CronJob) error {
	job := &batchv1.Job{Spec: cron.Spec.JobTemplate.Spec}
	job.Spec.Suspend = new(ptr.Deref(cron.Spec.Suspend, false) || ptr.Deref(job.Spec.Suspend, false))
	return prefixed("spec.jobTemplate.", w.fromJob(job))
}
