package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Sidecars are containers that a webhook adds to a workload's pods.
type Sidecars struct {
	InitContainers, Containers []corev1.Container
}

// wellKnownSidecars are the names that common injectors give their containers.
var wellKnownSidecars = sets.New(
	"istio-proxy", "istio-init", "istio-validation", "linkerd-proxy", "linkerd-init", "linkerd-network-validator",
	"consul-dataplane", "consul-connect-inject-init", "kuma-sidecar", "kuma-init", "vault-agent", "vault-agent-init",
	"daprd", "otc-container", "gke-gcsfuse-sidecar",
)

// InjectedInto finds the containers of a running pod that the template it was made from does
// not have. Without that template, they cannot be told from containers that a new template
// drops, so only those with a well-known name count.
func InjectedInto(running *corev1.Pod, madeFrom *corev1.PodTemplateSpec) Sidecars {
	isOwn := func(container corev1.Container) bool {
		if madeFrom == nil || len(madeFrom.Spec.Containers) == 0 {
			return !wellKnownSidecars.Has(container.Name)
		}
		return hasContainer(&madeFrom.Spec, container.Name)
	}
	return Sidecars{
		InitContainers: slices.DeleteFunc(slices.Clone(running.Spec.InitContainers), isOwn),
		Containers:     slices.DeleteFunc(slices.Clone(running.Spec.Containers), isOwn),
	}
}

// AddTo injects the sidecars that pod does not have yet. Call it before Complete.
func (s Sidecars) AddTo(pod *corev1.Pod) {
	missing := func(sidecars []corev1.Container) []corev1.Container {
		var added []corev1.Container
		for _, sidecar := range sidecars {
			if !hasContainer(&pod.Spec, sidecar.Name) {
				added = append(added, *sidecar.DeepCopy())
			}
		}
		return added
	}
	// A restartable init container that comes first counts against all the others, which is the safe side.
	pod.Spec.InitContainers = slices.Concat(missing(s.InitContainers), pod.Spec.InitContainers)
	pod.Spec.Containers = slices.Concat(pod.Spec.Containers, missing(s.Containers))
}

func hasContainer(spec *corev1.PodSpec, name string) bool {
	named := func(container corev1.Container) bool { return container.Name == name }
	return slices.ContainsFunc(spec.InitContainers, named) || slices.ContainsFunc(spec.Containers, named)
}
