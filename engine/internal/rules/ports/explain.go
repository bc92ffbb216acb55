package ports

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	holders := c.Occupants(node, func(pod *object.Pod) bool { return clash(c.Pod.Pod, pod) })
	var numbers []int32
	var names []string
	for _, port := range c.Pod.Ports {
		opener := &object.Pod{Ports: []object.HostPort{port}}
		if slices.ContainsFunc(holders, func(pod *object.Pod) bool { return clash(opener, pod) }) {
			numbers = append(numbers, port.Number)
			names = append(names, fmt.Sprintf("%d/%s", port.Number, port.Protocol))
		}
	}
	changes := c.Move(holders)
	if !c.Pod.Object.Spec.HostNetwork && !repeatsPort(c.Pod) {
		text := "remove host port " + prose.List(names) + " from the pod"
		changes = append(changes, rule.Update(text, c.Pod.Object, func(pod *corev1.Pod) {
			for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
				for i, port := range container.Ports {
					if slices.Contains(numbers, port.HostPort) {
						container.Ports[i].HostPort = 0
					}
				}
			}
		}).AsLastResort())
	}
	return []rule.Finding{{
		Cause:   "HostPortTaken",
		Subject: cmp.Or(names...),
		Text:    fmt.Sprintf("has host port %s taken by %s", prose.List(names), c.NamePods(holders)),
		Objects: rule.PodRefs(holders),
		Changes: changes,
	}}
}

// repeatsPort reports whether a container lists one port twice, as for TCP and UDP. A patch cannot tell those apart.
func repeatsPort(pod *object.PendingPod) bool {
	for container := range pod.Containers() {
		seen := map[int32]bool{}
		for _, port := range container.Ports {
			if seen[port.ContainerPort] {
				return true
			}
			seen[port.ContainerPort] = true
		}
	}
	return false
}
