package podaffinity

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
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
func podHint(c *cluster.Cluster, was, now *object.Pod) (hint rule.Hint) {
	stayed := rule.SamePlace(was, now)
	accompanies := func(other *object.Pod, pod *object.PendingPod) bool {
		query, required := companions(pod.Pod)
		return required && other != nil && c.MatchesQuery(query, other)
	}
	if now != nil {
		hint = rule.When("a pod that the pod wants to be near arrived", func(pod *object.PendingPod) bool {
			return accompanies(now, pod) && (!stayed || !accompanies(was, pod))
		})
	}
	if was == nil {
		return hint
	}
	return rule.Either(hint,
		rule.When("the pod may now be the first of its group", func(pod *object.PendingPod) bool {
			return accompanies(was, pod) && !accompanies(now, pod) && accompanies(pod.Pod, pod)
		}),
		rule.When("a pod that the pod must avoid left", func(pod *object.PendingPod) bool {
			return hasTerm(pod.Pod, object.RequiredAntiAffinity, func(t *object.Term) bool {
				return c.Matches(t.Pods, was) && (!stayed || !c.Matches(t.Pods, now))
			})
		}),
		rule.When("a pod that repelled the pod left", func(pod *object.PendingPod) bool {
			return !stayed &&
				hasTerm(was, object.RequiredAntiAffinity, func(t *object.Term) bool {
					return c.MatchesIncoming(t.Pods, pod.Pod)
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
		return rule.When("a node left with pods that stood in the pod's way", func(pod *object.PendingPod) bool {
			return departures.Reason(pod) != ""
		})
	}
	has := func(t *object.Term) bool { _, ok := now.Labels[t.TopologyKey]; return ok }
	if was == nil {
		return rule.When("a node was added", func(pod *object.PendingPod) bool {
			return !hasTerm(pod.Pod, object.RequiredAffinity, every) || hasTerm(pod.Pod, object.RequiredAffinity, has)
		})
	}
	if !e.Relabelled() {
		return nil
	}
	had := func(t *object.Term) bool { _, ok := was.Labels[t.TopologyKey]; return ok }
	moved := func(t *object.Term) bool {
		return had(t) != has(t) || was.Labels[t.TopologyKey] != now.Labels[t.TopologyKey]
	}
	left := func(t *object.Term) bool { return had(t) && moved(t) }
	entered := func(t *object.Term) bool { return has(t) && moved(t) }
	return rule.When("a node changed domains", func(pod *object.PendingPod) bool {
		if hasTerm(pod.Pod, object.RequiredAffinity, entered) || hasTerm(pod.Pod, object.RequiredAntiAffinity, left) {
			return true
		}
		if query, _ := companions(pod.Pod); hasTerm(pod.Pod, object.RequiredAffinity, left) && c.MatchesQuery(query, pod.Pod) {
			return true
		}
		for held := range c.TermsMatching(pod.Pod) {
			if held.Role == object.RequiredAntiAffinity && left(held.Term) {
				return true
			}
		}
		return anyNomineeTerm(c, func(t *object.Term) bool { return left(t) && c.MatchesIncoming(t.Pods, pod.Pod) })
	})
}

func anyNomineeTerm(c *cluster.Cluster, test func(*object.Term) bool) bool {
	for nominee := range c.Nominees() {
		if hasTerm(nominee, object.RequiredAntiAffinity, test) {
			return true
		}
	}
	return false
}

func namespaceHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	was, now := rule.Objects[*corev1.Namespace](e)
	// A pod's own terms see only namespaces that exist; other pods' terms see
	// a missing one as one without labels.
	picks := func(t *object.Term, namespace *corev1.Namespace, ifMissing bool) bool {
		if namespace == nil {
			return ifMissing && t.Pods.NamespaceLabels.Matches(labels.Set{})
		}
		return t.Pods.NamespaceLabels.Matches(labels.Set(namespace.Labels))
	}
	ownChanged := func(t *object.Term) bool {
		return t.Pods.ReadsNamespaceLabels() && picks(t, was, false) != picks(t, now, false)
	}
	name := e.Key().Name
	return rule.When("a namespace entered or left a term's namespace selector", func(pod *object.PendingPod) bool {
		if hasTerm(pod.Pod, object.RequiredAffinity, ownChanged) ||
			hasTerm(pod.Pod, object.RequiredAntiAffinity, ownChanged) {
			return true
		}
		if pod.Namespace != name {
			return false
		}
		released := func(t *object.Term) bool {
			return t.Pods.ReadsNamespaceLabels() && picks(t, was, true) && !picks(t, now, true) &&
				t.Pods.Labels.Matches(pod.Labels)
		}
		for held := range c.CandidateTerms(pod.Pod) {
			if held.Role == object.RequiredAntiAffinity && released(held.Term) {
				return true
			}
		}
		return anyNomineeTerm(c, released)
	})
}

// SelfHint implements rule.SelfHinter.
func (*Rule) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	return prose.If(!maps.Equal(was.Labels, now.Labels), "the pod's labels changed")
}
