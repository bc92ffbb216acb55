package podaffinity

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Hint implements rule.QueueingHinter.
func (*Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	switch e.Kind() {
	case kinds.Pod:
		was, now := e.Pods()
		return podHint(c, was, now)
	case kinds.Node:
		return nodeHint(c, e)
	case kinds.Namespace:
		return namespaceHint(c, e)
	default:
		return nil
	}
}

// podHint is for a pod's change from was to now, either of which may be nil.
func podHint(c *cluster.Cluster, was, now *cluster.Pod) (hint rule.Hint) {
	stayed := rule.SamePlace(was, now)
	accompanies := func(other *cluster.Pod, pod *cluster.PendingPod) bool {
		query, required := companions(pod.Pod)
		return required && other != nil && c.Answers(query, other)
	}
	if now != nil {
		hint = rule.When("a pod that the pod wants to be near arrived", func(pod *cluster.PendingPod) bool {
			return accompanies(now, pod) && (!stayed || !accompanies(was, pod))
		})
	}
	if was == nil {
		return hint
	}
	return rule.Either(hint,
		rule.When("the pod may now be the first of its group", func(pod *cluster.PendingPod) bool {
			return accompanies(was, pod) && !accompanies(now, pod) && accompanies(pod.Pod, pod)
		}),
		rule.When("a pod that the pod must avoid left", func(pod *cluster.PendingPod) bool {
			return hasTerm(pod.Pod, cluster.RequiredAntiAffinity, func(t *cluster.Term) bool {
				return c.Picks(t.Pods, was) && (!stayed || !c.Picks(t.Pods, now))
			})
		}),
		rule.When("a pod that repelled the pod left", func(pod *cluster.PendingPod) bool {
			return !stayed &&
				hasTerm(was, cluster.RequiredAntiAffinity, func(t *cluster.Term) bool {
					return c.PicksIncoming(t.Pods, pod.Pod)
				})
		}))
}

func nodeHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	was, now := e.Nodes()
	if now == nil {
		var departures rule.Hint
		for _, gone := range e.Vanished(c) {
			departures = append(departures, podHint(c, gone, nil)...)
		}
		return rule.When("a node left with pods that stood in the pod's way", func(pod *cluster.PendingPod) bool {
			return departures.Reason(pod) != ""
		})
	}
	has := func(t *cluster.Term) bool { _, ok := now.Labels[t.TopologyKey]; return ok }
	if was == nil {
		return rule.When("a node was added", func(pod *cluster.PendingPod) bool {
			return !hasTerm(pod.Pod, cluster.RequiredAffinity, every) || hasTerm(pod.Pod, cluster.RequiredAffinity, has)
		})
	}
	if !e.Relabelled() {
		return nil
	}
	had := func(t *cluster.Term) bool { _, ok := was.Labels[t.TopologyKey]; return ok }
	moved := func(t *cluster.Term) bool {
		return had(t) != has(t) || was.Labels[t.TopologyKey] != now.Labels[t.TopologyKey]
	}
	left := func(t *cluster.Term) bool { return had(t) && moved(t) }
	entered := func(t *cluster.Term) bool { return has(t) && moved(t) }
	return rule.When("a node changed domains", func(pod *cluster.PendingPod) bool {
		if hasTerm(pod.Pod, cluster.RequiredAffinity, entered) || hasTerm(pod.Pod, cluster.RequiredAntiAffinity, left) {
			return true
		}
		if query, _ := companions(pod.Pod); hasTerm(pod.Pod, cluster.RequiredAffinity, left) && c.Answers(query, pod.Pod) {
			return true
		}
		for held := range c.TermsAbout(pod.Pod) {
			if held.Role == cluster.RequiredAntiAffinity && left(held.Term) {
				return true
			}
		}
		return anyNomineeTerm(c, func(t *cluster.Term) bool { return left(t) && c.PicksIncoming(t.Pods, pod.Pod) })
	})
}

func anyNomineeTerm(c *cluster.Cluster, test func(*cluster.Term) bool) bool {
	for nominee := range c.Nominees() {
		if hasTerm(nominee, cluster.RequiredAntiAffinity, test) {
			return true
		}
	}
	return false
}

func namespaceHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	was, now := rule.Objects[*corev1.Namespace](e)
	// A pod's own terms see only namespaces that exist; other pods' terms see
	// a missing one as one without labels.
	picks := func(t *cluster.Term, namespace *corev1.Namespace, ifMissing bool) bool {
		if namespace == nil {
			return ifMissing && t.Pods.NamespaceLabels.Matches(labels.Set{})
		}
		return t.Pods.NamespaceLabels.Matches(labels.Set(namespace.Labels))
	}
	ownChanged := func(t *cluster.Term) bool {
		return t.Pods.ReadsNamespaceLabels() && picks(t, was, false) != picks(t, now, false)
	}
	name := e.Key().Name
	return rule.When("a namespace entered or left a term's namespace selector", func(pod *cluster.PendingPod) bool {
		if hasTerm(pod.Pod, cluster.RequiredAffinity, ownChanged) ||
			hasTerm(pod.Pod, cluster.RequiredAntiAffinity, ownChanged) {
			return true
		}
		if pod.Namespace != name {
			return false
		}
		released := func(t *cluster.Term) bool {
			return t.Pods.ReadsNamespaceLabels() && picks(t, was, true) && !picks(t, now, true) &&
				t.Pods.Labels.Matches(pod.Labels)
		}
		for held := range c.TermsNear(pod.Pod) {
			if held.Role == cluster.RequiredAntiAffinity && released(held.Term) {
				return true
			}
		}
		return anyNomineeTerm(c, released)
	})
}

// SelfHint implements rule.SelfHinter.
func (*Rule) SelfHint(_ *cluster.Cluster, was, now *cluster.PendingPod) string {
	return prose.If(!maps.Equal(was.Labels, now.Labels), "the pod's labels changed")
}
