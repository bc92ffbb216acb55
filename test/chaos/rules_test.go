package chaos

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The rules here cover what the workload uses: one namespace, one container in a
// pod, selectors of plain labels, and volumes that suit every claim.
type rule string

const (
	resources    rule = "resources"
	hostPorts    rule = "host ports"
	antiAffinity rule = "anti-affinity"
	spread       rule = "spread"
	volumeReach  rule = "volume reach"
	volumeReuse  rule = "volume used twice"
	vainEviction rule = "eviction in vain"
	priorities   rule = "priorities"
)

type violation struct {
	rule   rule
	detail string
}

func broke(r rule, format string, args ...any) violation {
	return violation{r, fmt.Sprintf(format, args...)}
}

func (h history) domain(node, key string) string { return h.nodes[node].object.Labels[key] }

func selects(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	return labels.ValidatedSetSelector(selector.MatchLabels).Matches(labels.Set(pod.Labels))
}

// clashes says what keeps pod off node, given the other pods that are placed.
func (h history) clashes(pod *corev1.Pod, node string, others []*corev1.Pod) (found []violation) {
	used := pod.Spec.Containers[0].Resources.Requests.DeepCopy()
	for _, other := range others {
		if h.repels(pod, other, node, other.Spec.NodeName) || h.repels(other, pod, node, other.Spec.NodeName) {
			found = append(found, broke(antiAffinity, "%s on %s is too near %s on %s",
				pod.Name, node, other.Name, other.Spec.NodeName))
		}
		if other.Spec.NodeName != node {
			continue
		}
		if shareHostPort(pod, other) {
			found = append(found, broke(hostPorts, "%s and %s share a port of %s", pod.Name, other.Name, node))
		}
		for name, sum := range used {
			sum.Add(other.Spec.Containers[0].Resources.Requests[name])
			used[name] = sum
		}
	}
	for name, sum := range used {
		if limit := h.nodes[node].object.Status.Allocatable[name]; sum.Cmp(limit) > 0 {
			found = append(found, broke(resources, "%s brings the %s of %s to %s of %s", pod.Name, name, node, &sum, &limit))
		}
	}
	return found
}

// repels reports whether pod forbids other, when the two are on these nodes.
func (h history) repels(pod, other *corev1.Pod, node, otherNode string) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	terms := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return selects(term.LabelSelector, other) && h.domain(node, term.TopologyKey) == h.domain(otherNode, term.TopologyKey)
	})
}

func shareHostPort(a, b *corev1.Pod) bool {
	return slices.ContainsFunc(a.Spec.Containers[0].Ports, func(mine corev1.ContainerPort) bool {
		return slices.ContainsFunc(b.Spec.Containers[0].Ports, func(theirs corev1.ContainerPort) bool {
			return mine.HostPort == theirs.HostPort
		})
	})
}

// census counts the pods that constraint selects in each of its domains. The
// workload never adds or removes a domain.
func (h history) census(constraint corev1.TopologySpreadConstraint, pods []*corev1.Pod) map[string]int32 {
	counts := map[string]int32{}
	for _, node := range h.nodes.present() {
		counts[node.Labels[constraint.TopologyKey]] = 0
	}
	for _, pod := range pods {
		if selects(constraint.LabelSelector, pod) {
			counts[h.domain(pod.Spec.NodeName, constraint.TopologyKey)]++
		}
	}
	return counts
}

func fewest(counts map[string]int32) int32 { return slices.Min(slices.Collect(maps.Values(counts))) }

func claimsOf(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claims = append(claims, source.ClaimName)
		}
	}
	return claims
}

func hostOf(volume *corev1.PersistentVolume) string {
	return volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
}

// hasVolumes reports whether each of pod's claims has a volume on node, or can get one.
func (h history) hasVolumes(pod *corev1.Pod, node string) bool {
	claims := claimsOf(pod)
	wanted := len(claims)
	for _, volume := range h.volumes.present() {
		ref := volume.Spec.ClaimRef
		switch mine := ref != nil && slices.Contains(claims, ref.Name); {
		case hostOf(volume) == node && (mine || ref == nil):
			wanted--
		case mine:
			return false
		}
	}
	return wanted <= 0
}

// placed and pending divide the pods that exist now.
func (h history) placed() []*corev1.Pod {
	return slices.DeleteFunc(h.pods.present(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
}

func (h history) pending() []*corev1.Pod {
	return slices.DeleteFunc(h.pods.present(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
}

// roomFor lists the nodes where pod fits now.
func (h history) roomFor(pod *corev1.Pod) (nodes []string) {
	placed := slices.DeleteFunc(h.placed(), func(other *corev1.Pod) bool { return !h.nodes.has(other.Spec.NodeName) })
	for _, node := range h.nodes.present() {
		skewed := slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(constraint corev1.TopologySpreadConstraint) bool {
			counts := h.census(constraint, placed)
			return counts[node.Labels[constraint.TopologyKey]]+1-fewest(counts) > constraint.MaxSkew
		})
		if !skewed && len(h.clashes(pod, node.Name, placed)) == 0 && h.hasVolumes(pod, node.Name) && h.hasDevices(pod, node.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}
