package kinds

import (
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func workloadMeta(object Object) metav1.ObjectMeta {
	meta := nameOf(object)
	meta.UID = object.GetUID()
	meta.CreationTimestamp = object.GetCreationTimestamp()
	meta.OwnerReferences = controllerOf(object)
	if replicas := AppliedReplicas(object); replicas != nil {
		applied := fmt.Sprintf(`{"spec":{"replicas":%d}}`, *replicas)
		metav1.SetMetaDataAnnotation(&meta, corev1.LastAppliedConfigAnnotation, applied)
	}
	return meta
}

// AppliedReplicas returns spec.replicas of the manifest that kubectl last applied to a workload, or nil.
func AppliedReplicas(object Object) *int32 {
	manifest, found := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if !found {
		return nil
	}
	var applied struct {
		Spec struct {
			Replicas *int32 `json:"replicas"`
		} `json:"spec"`
	}
	if err := json.Unmarshal([]byte(manifest), &applied); err != nil {
		return nil
	}
	return applied.Spec.Replicas
}

func trimReplicationController(rc *corev1.ReplicationController) *corev1.ReplicationController {
	trimmed := &corev1.ReplicationController{
		ObjectMeta: workloadMeta(rc),
		Spec:       corev1.ReplicationControllerSpec{Selector: rc.Spec.Selector, Replicas: rc.Spec.Replicas},
	}
	if rc.Spec.Template != nil {
		trimmed.Spec.Template = new(trimTemplate(rc.Spec.Template))
	}
	return trimmed
}

func trimReplicaSet(set *appsv1.ReplicaSet) *appsv1.ReplicaSet {
	trim := trimTemplate
	if set.Spec.Replicas != nil && *set.Spec.Replicas == 0 {
		trim = digestOnly
	}
	trimmed := &appsv1.ReplicaSet{ObjectMeta: workloadMeta(set), Spec: appsv1.ReplicaSetSpec{
		Selector: set.Spec.Selector,
		Replicas: set.Spec.Replicas,
		Template: trim(&set.Spec.Template),
	}}
	if slices.ContainsFunc(set.Status.Conditions, IsFailedCreate) {
		trimmed.Status.Conditions = []appsv1.ReplicaSetCondition{failedCreate}
	}
	return trimmed
}

// failedCreate has no message, which could quote any part of the pod.
var failedCreate = appsv1.ReplicaSetCondition{
	Type:   appsv1.ReplicaSetReplicaFailure,
	Status: corev1.ConditionTrue,
	Reason: "FailedCreate",
}

// IsFailedCreate reports whether a ReplicaSet's condition says that the API server refuses its pods.
func IsFailedCreate(c appsv1.ReplicaSetCondition) bool {
	return c.Type == failedCreate.Type && c.Status == failedCreate.Status && c.Reason == failedCreate.Reason
}

func trimDeployment(deployment *appsv1.Deployment) *appsv1.Deployment {
	spec := &deployment.Spec
	return &appsv1.Deployment{ObjectMeta: workloadMeta(deployment), Spec: appsv1.DeploymentSpec{
		Selector: spec.Selector,
		Replicas: spec.Replicas,
		Template: trimTemplate(&spec.Template),
		Strategy: spec.Strategy,
		Paused:   spec.Paused,
	}}
}

func trimStatefulSet(set *appsv1.StatefulSet) *appsv1.StatefulSet {
	spec := &set.Spec
	trimmed := &appsv1.StatefulSet{
		ObjectMeta: workloadMeta(set),
		Spec: appsv1.StatefulSetSpec{
			Selector:                             spec.Selector,
			Replicas:                             spec.Replicas,
			Template:                             trimTemplate(&spec.Template),
			ServiceName:                          spec.ServiceName,
			PodManagementPolicy:                  spec.PodManagementPolicy,
			UpdateStrategy:                       spec.UpdateStrategy,
			Ordinals:                             spec.Ordinals,
			PersistentVolumeClaimRetentionPolicy: spec.PersistentVolumeClaimRetentionPolicy,
		},
		Status: appsv1.StatefulSetStatus{
			CurrentRevision: set.Status.CurrentRevision,
			UpdateRevision:  set.Status.UpdateRevision,
		},
	}
	for i := range spec.VolumeClaimTemplates {
		claim := trimPVC(&spec.VolumeClaimTemplates[i])
		trimmed.Spec.VolumeClaimTemplates = append(trimmed.Spec.VolumeClaimTemplates, *claim)
	}
	return trimmed
}

func trimDaemonSet(set *appsv1.DaemonSet) *appsv1.DaemonSet {
	// Pods carry this generation as a label, which tells the up-to-date ones.
	meta := withAnnotations(workloadMeta(set), set, appsv1.DeprecatedTemplateGeneration)
	return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{
		Selector:       set.Spec.Selector,
		Template:       trimTemplate(&set.Spec.Template),
		UpdateStrategy: set.Spec.UpdateStrategy,
	}}
}

func trimJob(job *batchv1.Job) *batchv1.Job {
	spec := &job.Spec
	trimmed := &batchv1.Job{
		ObjectMeta: workloadMeta(job),
		Spec: batchv1.JobSpec{
			Parallelism:    spec.Parallelism,
			Completions:    spec.Completions,
			CompletionMode: spec.CompletionMode,
			Suspend:        spec.Suspend,
		},
		Status: batchv1.JobStatus{Succeeded: job.Status.Succeeded, Failed: job.Status.Failed},
	}
	trim := trimTemplate
	for _, condition := range job.Status.Conditions {
		ended := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
		if ended && condition.Status == corev1.ConditionTrue {
			trimmed.Status.Conditions = []batchv1.JobCondition{{Type: condition.Type, Status: condition.Status}}
			trim = digestOnly
		}
	}
	trimmed.Spec.Template = trim(&spec.Template)
	return trimmed
}

func trimAutoscaler(autoscaler *autoscalingv2.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: nameOf(autoscaler),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscaler.Spec.ScaleTargetRef,
			MinReplicas:    autoscaler.Spec.MinReplicas,
			MaxReplicas:    autoscaler.Spec.MaxReplicas,
		},
	}
}
