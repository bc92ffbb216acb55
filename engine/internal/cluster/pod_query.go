package cluster

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// maxTestedPods is up to how many pods are tested one by one. Beyond that, set
// algebra over all pods is quicker.
const maxTestedPods = 128

// PodQuery describes the placed pods that match all of its selectors.
type PodQuery struct {
	// Selectors must not be empty.
	Selectors []*selector.Pod
	// SkipTerminating leaves out terminating pods.
	SkipTerminating bool
}

// Namespace returns the named namespace, or nil.
func (c *Cluster) Namespace(name string) *corev1.Namespace {
	return object.As[*corev1.Namespace](c.Lookup(kinds.Namespace, Key{Name: name}))
}

// Matches reports whether a selector of the pod being scheduled matches pod.
func (c *Cluster) Matches(s *selector.Pod, pod *object.Pod) bool {
	return s.Labels.Matches(pod.Labels) && c.matchesNamespace(s, pod.Namespace)
}

// MatchesIncoming reports whether a selector of a running pod matches the pod being
// scheduled. In this direction, kube-scheduler takes a missing namespace for one without labels.
func (c *Cluster) MatchesIncoming(s *selector.Pod, pod *object.Pod) bool {
	if s.ReadsNamespaceLabels() && c.Namespace(pod.Namespace) == nil && s.NamespaceLabels.Matches(labels.Set{}) {
		return s.Labels.Matches(pod.Labels)
	}
	return c.Matches(s, pod)
}

// matchesNamespace follows kube-scheduler: a namespace selector that is not
// empty sees only namespaces that exist.
func (c *Cluster) matchesNamespace(s *selector.Pod, name string) bool {
	if s.NamesNamespace(name) {
		return true
	}
	if !s.ReadsNamespaceLabels() {
		return s.NamespaceLabels != nil
	}
	namespace := c.Namespace(name)
	return namespace != nil && s.NamespaceLabels.Matches(labels.Set(namespace.Labels))
}

// MatchesQuery reports whether pod is one that q describes.
func (c *Cluster) MatchesQuery(q PodQuery, pod *object.Pod) bool {
	return c.matchesMeta(q, metaOf(pod))
}

// podMeta is all that a query reads of a pod.
type podMeta struct {
	namespace   string
	labels      labels.Set
	terminating bool
}

func metaOf(pod *object.Pod) podMeta { return podMeta{pod.Namespace, pod.Labels, pod.Terminating} }

func (c *Cluster) matchesMeta(q PodQuery, pod podMeta) bool {
	for _, s := range q.Selectors {
		if !s.Labels.Matches(pod.labels) || !c.matchesNamespace(s, pod.namespace) {
			return false
		}
	}
	return !q.SkipTerminating || !pod.terminating
}

// MatchingPods yields the pods that q describes with their nodes, in no order.
func (c *Cluster) MatchingPods(q PodQuery) iter.Seq2[*object.Pod, nodeset.ID] {
	return func(yield func(*object.Pod, nodeset.ID) bool) {
		postings, size := c.candidatePods(q)
		if size > maxTestedPods {
			for id := range c.selectPods(q).All() {
				if !yield(c.placed[id].pod, c.placed[id].node) {
					return
				}
			}
			return
		}
		for _, posting := range postings {
			for id := range posting.All() {
				if c.MatchesQuery(q, c.placed[id].pod) && !yield(c.placed[id].pod, c.placed[id].node) {
					return
				}
			}
		}
	}
}

// PodLabelValues yields each value that placed pods have for a label, in no order.
func (c *Cluster) PodLabelValues(key string) iter.Seq[string] {
	return maps.Keys(c.podsByLabel.ByValue(key))
}

// candidatePods returns the smallest disjoint postings known to hold every match of q.
func (c *Cluster) candidatePods(q PodQuery) (best []*nodeset.Posting, size int) {
	size = -1
	consider := func(byName nodeset.Postings[string], names []string) {
		var postings []*nodeset.Posting
		total := 0
		for _, name := range names {
			postings = append(postings, byName[name])
			total += byName[name].Len()
		}
		if size < 0 || total < size {
			best = postings
			size = total
		}
	}
	for _, s := range q.Selectors {
		requirements, selectable := s.Labels.Requirements()
		if !selectable {
			return nil, 0
		}
		for i := range requirements {
			if r := &requirements[i]; selector.ListsValues(r) {
				consider(c.podsByLabel.ByValue(r.Key()), r.Values().UnsortedList())
			}
		}
		if s.NamespaceLabels == nil {
			consider(c.podsByNamespace, s.Namespaces)
		}
	}
	if size < 0 {
		return slices.Collect(maps.Values(c.podsByNamespace)), len(c.podIDs)
	}
	return best, size
}

// selectPods returns the ids of the pods that q describes. No selector of q may match nothing.
func (c *Cluster) selectPods(q PodQuery) nodeset.Set {
	selected := nodeset.New(len(c.placed))
	spare := nodeset.New(len(c.placed))
	c.includeNamespaces(selected, q.Selectors[0])
	for i, s := range q.Selectors {
		if i > 0 {
			clear(spare)
			c.includeNamespaces(spare, s)
			selected.Intersect(spare)
		}
		requirements, _ := s.Labels.Requirements()
		c.podsByLabel.Narrow(selected, requirements, spare)
	}
	if q.SkipTerminating {
		selected.Exclude(&c.terminatingPods)
	}
	return selected
}

// includeNamespaces adds the pods of the namespaces that s selects.
func (c *Cluster) includeNamespaces(pods nodeset.Set, s *selector.Pod) {
	if s.NamespaceLabels == nil {
		for _, name := range s.Namespaces {
			pods.Include(c.podsByNamespace[name])
		}
		return
	}
	for name, posting := range c.podsByNamespace {
		if c.matchesNamespace(s, name) {
			pods.Include(posting)
		}
	}
}
