package spread

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Hint implements rule.QueueingHinter.
func (r *Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	hard := func(pod *object.PendingPod) []constraint { return r.constraints(c, pod, corev1.DoNotSchedule) }
	switch kind, key := e.Kind(), e.Key(); kind {
	case kinds.Pod:
		was, now := e.Pods()
		if was == nil && now == nil {
			return nil
		}
		return rule.When("a peer came, went or began to terminate", func(pod *object.PendingPod) bool {
			return pod.Namespace == key.Namespace && slices.ContainsFunc(hard(pod), func(k constraint) bool {
				before, after := k.counts(c, was), k.counts(c, now)
				return before != after || before && !rule.SamePlace(was, now)
			})
		})
	case kinds.Node:
		was, now := e.Nodes()
		return rule.When("a node joined, left or changed the pod's domains", func(pod *object.PendingPod) bool {
			return domainsDiffer(hard(pod), pod, was, now)
		})
	case kinds.Service:
		was, now := rule.Objects[*corev1.Service](e)
		return rule.When("a Service behind the pod's default constraints changed", func(pod *object.PendingPod) bool {
			return r.hardByDefault(pod) && (cluster.ServiceSelects(was, pod.Pod) || cluster.ServiceSelects(now, pod.Pod))
		})
	case kinds.ReplicaSet, kinds.StatefulSet, kinds.ReplicationController:
		return rule.When("the controller behind the pod's default constraints changed", func(pod *object.PendingPod) bool {
			ownerKind, owner := pod.Controller()
			return r.hardByDefault(pod) && ownerKind == kind && owner == key
		})
	default:
		return nil
	}
}

func (r *Rule) hardByDefault(pod *object.PendingPod) bool {
	return len(pod.Spread) == 0 && slices.ContainsFunc(r.defaults, func(k corev1.TopologySpreadConstraint) bool {
		return k.WhenUnsatisfiable == corev1.DoNotSchedule
	})
}

// counts reports whether pod, which may be nil, weighs on the constraint.
func (k constraint) counts(c *cluster.Cluster, pod *object.Pod) bool {
	return pod != nil && c.Matches(k.Peers, pod) && (!pod.Terminating || pod.NodeName == "")
}

// domainsDiffer reports whether a node's change moves it into, out of or
// between the domains of any constraint.
func domainsDiffer(constraints []constraint, pod *object.PendingPod, was, now *corev1.Node) bool {
	labelled := func(node *corev1.Node) bool {
		return node != nil && !slices.ContainsFunc(constraints, func(k constraint) bool {
			_, ok := node.Labels[k.TopologyKey]
			return !ok
		})
	}
	if before, after := labelled(was), labelled(now); !before || !after {
		return before || after
	}
	return slices.ContainsFunc(constraints, func(k constraint) bool {
		return was.Labels[k.TopologyKey] != now.Labels[k.TopologyKey] ||
			k.honoursAffinity() && pod.Required.Matches(was) != pod.Required.Matches(now) ||
			k.honoursTaints() && taints.Admits(was, pod) != taints.Admits(now, pod)
	})
}

// SelfHint implements rule.SelfHinter.
func (r *Rule) SelfHint(c *cluster.Cluster, was, now *object.PendingPod) string {
	affinityChanged := was.Required.String() != now.Required.String()
	tolerationsChanged := taints.Rule{}.SelfHint(c, was, now) != ""
	countAlike := func(a, b constraint) bool {
		return a.Peers.Equal(b.Peers) && a.Peers.Labels.Matches(was.Labels) == b.Peers.Labels.Matches(now.Labels) &&
			(!b.honoursAffinity() || !affinityChanged) && (!b.honoursTaints() || !tolerationsChanged)
	}
	before := r.constraints(c, was, corev1.DoNotSchedule)
	after := r.constraints(c, now, corev1.DoNotSchedule)
	return prose.If(!slices.EqualFunc(before, after, countAlike), "a change to the pod changed what its constraints count")
}
