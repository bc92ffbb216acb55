package manifest

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"
)

func (r *report) pod(pod *corev1.Pod) {
	within(r, "spec", &pod.Spec, (*report).podSpec)
	within(r, "status", &pod.Status, (*report).podStatus)
	// Amounts that fit one by one may not fit added up.
	if r.share >= 0.5 && len(r.faults) == 0 {
		total := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
		r.amounts("spec.containers[*].resources.requests", total, (*report).representable)
	}
}

func (r *report) podSpec(spec *corev1.PodSpec) {
	if tooManyContainers(spec) {
		r.addExceeded(field.Forbidden(field.NewPath("containers"),
			fmt.Sprintf("a pod may have at most %d containers, with %d resource requests in all",
				MaxContainers, MaxRequests)))
	}
	each(r, "initContainers", spec.InitContainers, (*report).container)
	each(r, "containers", spec.Containers, (*report).container)
	within(r, "resources", spec.Resources, (*report).requirements)
	r.amounts("overhead", spec.Overhead, (*report).request)
	each(r, "tolerations", spec.Tolerations, (*report).toleration)
	each(r, "volumes", spec.Volumes, (*report).volume)
	r.terms("nodeSelector", len(spec.NodeSelector))
	within(r, "affinity", spec.Affinity, (*report).affinity)
	r.topologies("topologySpreadConstraints", len(spec.TopologySpreadConstraints))
	each(r, "topologySpreadConstraints", spec.TopologySpreadConstraints, (*report).spreadConstraint)
	unsetOrOneOf(r, "preemptionPolicy", spec.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
}

func (r *report) podStatus(status *corev1.PodStatus) {
	container := func(r *report, c *corev1.ContainerStatus) { r.reported(c.AllocatedResources, c.Resources) }
	each(r, "initContainerStatuses", status.InitContainerStatuses, container)
	each(r, "containerStatuses", status.ContainerStatuses, container)
	r.reported(status.AllocatedResources, status.Resources)
}

func (r *report) container(container *corev1.Container) {
	within(r, "resources", &container.Resources, (*report).requirements)
	each(r, "ports", container.Ports, (*report).port)
	unsetOrOneOf(r, "restartPolicy", container.RestartPolicy,
		corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyOnFailure, corev1.ContainerRestartPolicyNever)
}

func (r *report) port(port *corev1.ContainerPort) {
	r.between("hostPort", port.HostPort, 0, math.MaxUint16)
	if port.Protocol != "" {
		oneOf(r, "protocol", port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
	}
}

func (r *report) toleration(toleration *corev1.Toleration) {
	if toleration.Operator != "" {
		// Lt and Gt are behind a feature gate, so some clusters store them.
		oneOf(r, "operator", toleration.Operator,
			corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt)
	}
	if toleration.Effect != "" {
		r.taintEffect(toleration.Effect)
	}
}

func (r *report) volume(volume *corev1.Volume) {
	if claim := volume.PersistentVolumeClaim; claim != nil {
		r.required("persistentVolumeClaim.claimName", claim.ClaimName)
	}
	if ephemeral := volume.Ephemeral; ephemeral != nil && ephemeral.VolumeClaimTemplate != nil {
		within(r, "ephemeral.volumeClaimTemplate.spec", &ephemeral.VolumeClaimTemplate.Spec, (*report).claimSpec)
	}
}

func (r *report) affinity(affinity *corev1.Affinity) {
	within(r, "nodeAffinity", affinity.NodeAffinity, (*report).nodeAffinity)
	within(r, "podAffinity", affinity.PodAffinity, (*report).podAffinity)
	within(r, "podAntiAffinity", (*corev1.PodAffinity)(affinity.PodAntiAffinity), (*report).podAffinity)
}

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (r *report) nodeAffinity(affinity *corev1.NodeAffinity) {
	within(r, requiredTerms, affinity.RequiredDuringSchedulingIgnoredDuringExecution, (*report).nodeSelector)
	preferred := affinity.PreferredDuringSchedulingIgnoredDuringExecution
	r.terms(preferredTerms, len(preferred))
	each(r, preferredTerms, preferred, func(r *report, term *corev1.PreferredSchedulingTerm) {
		r.weight(term.Weight)
		within(r, "preference", &term.Preference, (*report).nodeTerm)
	})
}

func (r *report) podAffinity(affinity *corev1.PodAffinity) {
	required := affinity.RequiredDuringSchedulingIgnoredDuringExecution
	preferred := affinity.PreferredDuringSchedulingIgnoredDuringExecution
	r.topologies(requiredTerms, len(required))
	each(r, requiredTerms, required, (*report).podTerm)
	r.topologies(preferredTerms, len(preferred))
	each(r, preferredTerms, preferred, func(r *report, term *corev1.WeightedPodAffinityTerm) {
		r.weight(term.Weight)
		within(r, "podAffinityTerm", &term.PodAffinityTerm, (*report).podTerm)
	})
}

func (r *report) weight(weight int32) {
	r.between("weight", weight, 1, 100)
}

func (r *report) podTerm(term *corev1.PodAffinityTerm) {
	r.required("topologyKey", term.TopologyKey)
	r.values("namespaces", len(term.Namespaces))
	within(r, "labelSelector", term.LabelSelector, (*report).labelSelector)
	within(r, "namespaceSelector", term.NamespaceSelector, (*report).labelSelector)
}

func (r *report) spreadConstraint(constraint *corev1.TopologySpreadConstraint) {
	r.atLeast("maxSkew", constraint.MaxSkew, 1)
	r.required("topologyKey", constraint.TopologyKey)
	oneOf(r, "whenUnsatisfiable", constraint.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
	if constraint.MinDomains != nil {
		r.atLeast("minDomains", *constraint.MinDomains, 1)
		if constraint.WhenUnsatisfiable == corev1.ScheduleAnyway {
			r.add(field.Forbidden(field.NewPath("minDomains"), "has no effect unless whenUnsatisfiable is DoNotSchedule"))
		}
	}
	const honor, ignore = corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore
	unsetOrOneOf(r, "nodeAffinityPolicy", constraint.NodeAffinityPolicy, honor, ignore)
	unsetOrOneOf(r, "nodeTaintsPolicy", constraint.NodeTaintsPolicy, honor, ignore)
	r.values("matchLabelKeys", len(constraint.MatchLabelKeys))
	// API servers did not always check this selector, and keep the pods from then.
	if r.stored {
		within(r, "labelSelector", constraint.LabelSelector, (*report).labelSelectorSize)
	} else {
		within(r, "labelSelector", constraint.LabelSelector, (*report).labelSelector)
	}
}
