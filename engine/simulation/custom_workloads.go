package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/manifest"
)

// customWorkloads reads the custom resources that are known to make pods. Each becomes
// the built-in workloads that its controller makes or imitates.
var customWorkloads = map[schema.GroupKind]func(*Manifests, *metav1.PartialObjectMetadata, []byte) error{
	{Group: "argoproj.io", Kind: kindRollout}:                    readSpec((*Manifests).addRollout),
	{Group: "jobset.x-k8s.io", Kind: "JobSet"}:                   readSpec((*Manifests).addJobSet),
	{Group: "leaderworkerset.x-k8s.io", Kind: "LeaderWorkerSet"}: readSpec((*Manifests).addLeaderWorkerSet),
}

// readSpec is strict only within pod specs, since the types here leave out most other fields.
func readSpec[T any](
	add func(*Manifests, *workload, *T) error,
) func(*Manifests, *metav1.PartialObjectMetadata, []byte) error {
	return func(m *Manifests, header *metav1.PartialObjectMetadata, data []byte) error {
		var object struct {
			Spec T `json:"spec"`
		}
		unknown, err := manifest.Unmarshal(data, &object)
		unknown = slices.DeleteFunc(unknown, func(path string) bool { return !strings.Contains(path, "emplate.spec.") })
		if err := strictly(unknown, err); err != nil {
			return err
		}
		w, err := newWorkload(header)
		if err != nil {
			return err
		}
		for key := range header.Annotations {
			if strings.HasSuffix(key, "exclusive-topology") {
				m.notModelled(w.Ref, "keeps each of its groups to a topology domain of its own")
				break
			}
		}
		return add(m, w, &object.Spec)
	}
}

func (m *Manifests) notModelled(ref Ref, what string) {
	m.unjudged = append(m.unjudged, Unjudged{NotModelled, ref, fmt.Sprintf("%s %s, which is not modelled", ref, what)})
}

// child starts a workload that w's controller creates.
func (w *workload) child(kind, name string) *workload {
	return &workload{Ref: Ref{kind, w.Namespace, name}, generated: w.generated, derived: true}
}

func withLabels(template *corev1.PodTemplateSpec, added labels.Set) corev1.PodTemplateSpec {
	template = template.DeepCopy()
	template.Labels = labels.Merge(template.Labels, added)
	return *template
}

type rolloutSpec struct {
	Replicas    *int32                 `json:"replicas"`
	Selector    *metav1.LabelSelector  `json:"selector"`
	Template    corev1.PodTemplateSpec `json:"template"`
	Paused      bool                   `json:"paused"`
	WorkloadRef *struct{}              `json:"workloadRef"`
	Strategy    struct {
		BlueGreen *struct{} `json:"blueGreen"`
		Canary    struct {
			appsv1.RollingUpdateDeployment `json:",inline"`

			TrafficRouting     *struct{} `json:"trafficRouting"`
			DynamicStableScale bool      `json:"dynamicStableScale"`
		} `json:"canary"`
	} `json:"strategy"`
}

// addRollout takes every pause and analysis as passed.
func (m *Manifests) addRollout(w *workload, spec *rolloutSpec) error {
	if spec.WorkloadRef != nil {
		m.notModelled(w.Ref, "takes its template from spec.workloadRef")
		return nil
	}
	canary := spec.Strategy.Canary
	update := canary.RollingUpdateDeployment
	w.keepsOldPods = spec.Strategy.BlueGreen != nil || canary.TrafficRouting != nil && !canary.DynamicStableScale
	if w.keepsOldPods {
		update.MaxSurge = new(intstr.FromString("100%"))
		update.MaxUnavailable = new(intstr.FromInt32(0))
	}
	err := w.fromDeployment(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas: spec.Replicas,
		Selector: spec.Selector,
		Template: spec.Template,
		Paused:   spec.Paused,
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &update},
	}})
	if err != nil {
		return moved("spec.strategy.rollingUpdate.", "spec.strategy.canary.", err)
	}
	return m.addWorkload(w)
}

type jobSetSpec struct {
	Suspend        *bool `json:"suspend"`
	ReplicatedJobs []struct {
		Name      string                  `json:"name"`
		Replicas  *int32                  `json:"replicas"`
		Template  batchv1.JobTemplateSpec `json:"template"`
		DependsOn []jobDependency         `json:"dependsOn"`
	} `json:"replicatedJobs"`
}

type jobDependency struct {
	Status string `json:"status"`
}

func (m *Manifests) addJobSet(set *workload, spec *jobSetSpec) error {
	const prefix = "jobset.sigs.k8s.io/"
	for i, replicated := range spec.ReplicatedJobs {
		path := fmt.Sprintf("spec.replicatedJobs[%d].", i)
		if ptr.Deref(replicated.Replicas, 1) < 0 {
			return field.Invalid(field.NewPath(path+"replicas"), *replicated.Replicas, "must be at least 0")
		}
		// It may well fit once the other has made room.
		if slices.Contains(replicated.DependsOn, jobDependency{Status: "Complete"}) {
			m.notModelled(set.Ref, fmt.Sprintf("starts %q only when another Job is complete", replicated.Name))
			continue
		}
		for index := range int(ptr.Deref(replicated.Replicas, 1)) {
			w := set.child(kindJob, fmt.Sprintf("%s-%s-%d", set.Name, replicated.Name, index))
			job := &batchv1.Job{Spec: *replicated.Template.Spec.DeepCopy()}
			job.Spec.Suspend = spec.Suspend
			job.Spec.CompletionMode = cmp.Or(job.Spec.CompletionMode, new(batchv1.IndexedCompletion))
			job.Spec.Template = withLabels(&job.Spec.Template, labels.Set{
				prefix + "jobset-name":        set.Name,
				prefix + "replicatedjob-name": replicated.Name,
				prefix + "job-index":          strconv.Itoa(index),
			})
			if err := w.fromJob(job); err != nil {
				return prefixed(path+"template.", err)
			}
			if err := m.addWorkload(w); err != nil {
				return err
			}
		}
	}
	return nil
}

type leaderWorkerSetSpec struct {
	Replicas *int32 `json:"replicas"`
	Group    struct {
		Size           *int32                         `json:"size"`
		Leader         *corev1.PodTemplateSpec        `json:"leaderTemplate"`
		Worker         corev1.PodTemplateSpec         `json:"workerTemplate"`
		ClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
	} `json:"leaderWorkerTemplate"`
}

// addLeaderWorkerSet makes one StatefulSet of the leaders, and one of each leader's workers.
func (m *Manifests) addLeaderWorkerSet(set *workload, spec *leaderWorkerSetSpec) error {
	const prefix, path = "leaderworkerset.sigs.k8s.io/", "spec.leaderWorkerTemplate."
	add := func(name, templateName string, template *corev1.PodTemplateSpec, own labels.Set, first, count int32) error {
		own[prefix+"name"] = set.Name
		w := set.child(kindStatefulSet, name)
		stateful := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{
			Replicas:             &count,
			Ordinals:             &appsv1.StatefulSetOrdinals{Start: first},
			Selector:             &metav1.LabelSelector{MatchLabels: own},
			Template:             withLabels(template, own),
			PodManagementPolicy:  appsv1.ParallelPodManagement,
			VolumeClaimTemplates: spec.Group.ClaimTemplates,
		}}
		if err := w.fromStatefulSet(stateful.DeepCopy()); err != nil {
			return moved("spec.template.", path+templateName+".", err)
		}
		return m.addWorkload(w)
	}

	groups, size := ptr.Deref(spec.Replicas, 1), ptr.Deref(spec.Group.Size, 1)
	if size < 1 {
		return field.Invalid(field.NewPath(path+"size"), size, "must be at least 1")
	}
	leaderName, leader := "leaderTemplate", spec.Group.Leader
	if leader == nil {
		leaderName, leader = "workerTemplate", &spec.Group.Worker
	}
	err := add(set.Name, leaderName, leader, labels.Set{prefix + "worker-index": "0"}, 0, groups)
	for group := 0; err == nil && size > 1 && group < int(groups); group++ {
		index := strconv.Itoa(group)
		err = add(set.Name+"-"+index, "workerTemplate", &spec.Group.Worker, labels.Set{prefix + "group-index": index}, 1, size-1)
	}
	return err
}
