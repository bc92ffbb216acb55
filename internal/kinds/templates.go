package kinds

import (
	"encoding/json"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// TemplateAnnotation is on every trimmed pod template. It holds two digests: that of the
// whole template, and that of what trimming left. The second shows whether somebody has
// edited a snapshot, in which case the first is out of date.
const TemplateAnnotation = "berth-sched.github.io/template-digest"

// restartedAtAnnotation is what kubectl rollout restart sets. Applying a manifest without it leaves it alone.
const restartedAtAnnotation = "kubectl.kubernetes.io/restartedAt"

// generatedLabels are added to templates by controllers and the API server.
var generatedLabels = []string{
	appsv1.DefaultDeploymentUniqueLabelKey, "rollouts-pod-template-hash",
	batchv1.ControllerUidLabel, "controller-uid", batchv1.JobNameLabel, "job-name",
}

// SameTemplate reports whether applying one template over a stored one would change no field.
// Both must be defaulted, and either may be trimmed. A ReplicaSet's template is the same as
// that of the Deployment that made it.
func SameTemplate(applied, stored *corev1.PodTemplateSpec) bool {
	restartedAt, restarts := applied.Annotations[restartedAtAnnotation]
	if restarts && restartedAt != stored.Annotations[restartedAtAnnotation] {
		return false
	}
	return TemplateDigest(applied) == TemplateDigest(stored)
}

// TemplateDigest identifies a defaulted template in hexadecimal digits. Trimming does not
// change it. It is empty for an empty template, as older snapshots have.
func TemplateDigest(template *corev1.PodTemplateSpec) string {
	whole, _, _ := strings.Cut(trimTemplate(template).Annotations[TemplateAnnotation], ".")
	return whole
}

// trimTemplate keeps what trimPod does, and the digests.
func trimTemplate(template *corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	recorded := template.Annotations[TemplateAnnotation]
	if len(template.Spec.Containers) == 0 {
		return annotated(corev1.PodTemplateSpec{}, template, recorded)
	}
	trimmed := corev1.PodTemplateSpec{Spec: trimPod(&corev1.Pod{Spec: template.Spec}).Spec}
	trimmed.Labels = template.Labels
	if template.Spec.HostNetwork {
		keepContainerPorts(trimmed.Spec.InitContainers, template.Spec.InitContainers)
		keepContainerPorts(trimmed.Spec.Containers, template.Spec.Containers)
	}
	suffix := "." + digestOfFields(trimmed)
	if !strings.HasSuffix(recorded, suffix) {
		recorded = digestOfFields(*template) + suffix
	}
	return annotated(trimmed, template, recorded)
}

// digestOnly is for a template that makes no more pods. A cluster keeps ten such for each Deployment.
func digestOnly(template *corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	return annotated(corev1.PodTemplateSpec{}, template, TemplateDigest(template))
}

func annotated(trimmed corev1.PodTemplateSpec, from *corev1.PodTemplateSpec, digests string) corev1.PodTemplateSpec {
	if digests != "" {
		trimmed.Annotations = map[string]string{TemplateAnnotation: digests}
		trimmed.ObjectMeta = withAnnotations(trimmed.ObjectMeta, from, restartedAtAnnotation)
	}
	return trimmed
}

// keepContainerPorts is for the host's network, where each becomes a host port when the pod is created.
func keepContainerPorts(trimmed, from []corev1.Container) {
	for i := range from {
		trimmed[i].Ports = nil
		for _, port := range from[i].Ports {
			port.HostIP = hostIPDigest(port.HostIP)
			trimmed[i].Ports = append(trimmed[i].Ports, port)
		}
	}
}

// digestOfFields hashes JSON, which unlike protobuf stays the same when Kubernetes adds a field.
func digestOfFields(template corev1.PodTemplateSpec) string {
	template.Labels = without(template.Labels, generatedLabels...)
	template.Annotations = without(template.Annotations, TemplateAnnotation, restartedAtAnnotation)
	data, _ := json.Marshal(&template) // only managedFields can fail, which no controller reads here
	return strings.TrimPrefix(digest(string(data)), digestPrefix)
}

func without(all map[string]string, keys ...string) map[string]string {
	rest := maps.Clone(all)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}
