package rule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	kind, _ := kinds.Of(object)
	return Ref{kind, kinds.KeyOf(object)}
}

// Change is a way to lift a finding. One without edits needs a person's judgement.
type Change struct {
	Text  string
	Edits []Edit
	// Checked says that the engine tried the change, and that the pod then fit.
	Checked bool
}

// Edit replaces one trimmed object with another. A creation has no Old, a deletion no New.
type Edit struct{ Old, New kinds.Object }

// Ref names the object that is edited.
func (e Edit) Ref() Ref { return RefTo(cmp.Or(e.Old, e.New)) }

// Advise is a change that cannot be written as edits.
func Advise(format string, args ...any) []Change {
	return []Change{{Text: fmt.Sprintf(format, args...)}}
}

// Update is the change that edit makes to a copy of object.
func Update[T kinds.Object](text string, object T, edit func(T)) Change {
	edited := object.DeepCopyObject().(T)
	edit(edited)
	return Change{Text: text, Edits: []Edit{{Old: object, New: edited}}}
}

// Create is the change that adds object.
func Create(text string, object kinds.Object) Change {
	return Change{Text: text, Edits: []Edit{{New: object}}}
}

// MaxMoves is the most pods that a change still worth suggesting moves.
const MaxMoves = 20

// Move is the change that takes pods away. There is none if they are too many,
// or if one of them would come straight back.
func (c *Cycle) Move(pods []*object.Pod) []Change { return c.remove("move %s away", pods) }

// Stop is Move for pods that would be in the way anywhere.
func (c *Cycle) Stop(pods []*object.Pod) []Change { return c.remove("stop %s", pods) }

func (c *Cycle) remove(format string, pods []*object.Pod) []Change {
	if len(pods) == 0 || len(pods) > MaxMoves || slices.ContainsFunc(pods, (*object.Pod).BelongsToNode) {
		return nil
	}
	change := Change{Text: fmt.Sprintf(format, c.NamePods(pods))}
	for _, ref := range PodRefs(pods) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
		change.Edits = append(change.Edits, Edit{Old: pod})
	}
	return []Change{change}
}

// CanSpare reports whether other can move, and without taking away a companion
// or an attached disk that the pod needs.
func (c *Cycle) CanSpare(other *object.Pod) bool {
	companion := slices.ContainsFunc(c.Pod.Terms, func(t *object.Term) bool {
		return t.Role == object.RequiredAffinity && c.Cluster.Matches(t.Pods, other)
	})
	disks := slices.Collect(c.Cluster.DisksOf(c.Pod.Pod))
	for disk := range c.Cluster.DisksOf(other) {
		companion = companion || disk != (object.Disk{}) && slices.Contains(disks, disk)
	}
	pinned := slices.ContainsFunc(other.PVCs, func(use object.PVCRef) bool {
		claim := c.Cluster.PVC(use.Key)
		if claim == nil {
			return false
		}
		volume := c.Cluster.Volume(claim.Spec.VolumeName)
		return volume != nil && volume.Affinity.Exact.Restricted() && c.Select(volume.Affinity.Exact).Len() == 1
	})
	return !companion && !pinned && !other.BelongsToNode()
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
