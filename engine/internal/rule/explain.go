package rule

import (
	"slices"
	"strings"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Explainer is a filter that can say what is behind a rejection. It is asked about
// a few nodes only, and never whether a node fits: Filter alone decides that.
type Explainer interface {
	Filter
	// Explain is asked about a node that Filter rejected.
	Explain(c *Cycle, node *cluster.Node) []Finding
}

// DistanceRater is a filter whose rejections are not all equally hard to lift.
type DistanceRater interface {
	Filter
	// Distance rates rejected nodes, cheaply. Another rule's rejection counts as one.
	Distance(c *Cycle) func(nodeset.ID) float64
}

// Pinner is a filter that can tie a pod to some nodes.
type Pinner interface {
	Filter
	Pins(c *Cycle) []Pin
}

// Pin is something that allows the pod only on Nodes.
type Pin struct {
	// By is its name in a sentence, such as "claim ledger".
	By    string
	Nodes nodeset.Set
	// Storage marks a pin that no edit of the pod's constraints can lift.
	Storage bool
}

// Finding is one thing that keeps the pod off a node.
type Finding struct {
	Cause Reason
	// Subject is what the cause is about, such as a resource, a taint's key or a driver.
	// It is the same for all pods and nodes that share the trouble.
	Subject string
	// Text follows the node's name: "lacks 500m CPU". With WholePod it holds for
	// every node, and stands alone.
	Text     string
	WholePod bool
	// Detail gives the figures, if there are any.
	Detail string
	// Objects are what is responsible, besides the pod and the node.
	Objects []Ref
	// Changes are alternatives that each lift the finding, the smallest first.
	Changes []Change
}

// Ref names an object.
type Ref struct {
	Kind kinds.Kind
	cluster.Key
}

// RefTo names object.
func RefTo(object kinds.Object) Ref {
	kind, watched := kinds.Of(object)
	if !watched {
		kind = kinds.Kind(object.GetObjectKind().GroupVersionKind().Kind)
	}
	return Ref{kind, kinds.KeyOf(object)}
}

// PodRefs names the first MaxMoves of pods, in order of name.
func PodRefs(pods []*object.Pod) []Ref {
	refs := make([]Ref, len(pods))
	for i, pod := range pods {
		refs[i] = Ref{kinds.Pod, pod.Key}
	}
	slices.SortFunc(refs, func(a, b Ref) int { return strings.Compare(a.String(), b.String()) })
	refs = slices.Compact(refs)
	return refs[:min(len(refs), MaxMoves)]
}

// NamePods writes "pod a" or "pods a and other/b", leaving out the cycle's namespace.
func (c *Cycle) NamePods(pods []*object.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = strings.TrimPrefix(pod.String(), c.Pod.Namespace+"/")
		if pod.NodeName == "" {
			names[i] += " (nominated)"
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) == 1 {
		return "pod " + names[0]
	}
	return "pods " + prose.List(names)
}

// Occupants returns those of node's pods and nominees for which test holds.
func (c *Cycle) Occupants(node *cluster.Node, test func(*object.Pod) bool) []*object.Pod {
	return slices.DeleteFunc(slices.Concat(node.Pods, c.NomineesOf(node)), func(pod *object.Pod) bool {
		return !test(pod)
	})
}

// Admitted lends the set of all nodes that filter accepts.
func (c *Cycle) Admitted(filter Filter) nodeset.Set {
	statuses := c.NewStatuses(c.Cluster.Nodes())
	filter.Filter(c, &statuses)
	return statuses.Open
}
