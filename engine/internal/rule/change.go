package rule

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Change is a way to lift a finding. The engine tries one that has edits or effects, and drops it
// unless it works. One without edits needs a person's judgement, or only time.
type Change struct {
	Text  string
	Edits []Edit
	// Effects are what the engine takes to follow from the change, and are not for anyone to apply.
	Effects []Edit
	// Moves says that the running pods which the change deletes must fit elsewhere.
	Moves bool
	// Drastic says that the change gives up something that was asked for, so any other comes first.
	Drastic bool

	// Checked says that the engine tried the change, and that the pod then fit.
	Checked bool
	// Node is where it fit, unless the change adds that node.
	Node string
}

// Edit replaces one trimmed object with another. A creation has no Old, a deletion no New.
type Edit struct {
	Old, New kinds.Object
	// Recreate says that the edited fields are immutable, so the object must be created again.
	Recreate bool
}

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

// AsLastResort marks the change as Drastic.
func (c Change) AsLastResort() Change {
	c.Drastic = true
	return c
}

// AsOutcome makes effects of the edits, for a change that no API call brings about.
func (c Change) AsOutcome() Change {
	c.Effects = slices.Concat(c.Edits, c.Effects)
	c.Edits = nil
	return c
}

// Deletions returns the edits that delete pods.
func Deletions(pods []*object.Pod) []Edit {
	edits := make([]Edit, len(pods))
	for i, pod := range pods {
		edits[i].Old = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	}
	return edits
}

// MaxMoves is the most pods that a change still worth suggesting moves.
const MaxMoves = 20

// Move is the change that takes pods to other nodes. There is none if they are too
// many, or if one of them must be left alone.
func (c *Cycle) Move(pods []*object.Pod) []Change { return c.remove(pods, true) }

// Stop is Move for pods that would be in the way anywhere.
func (c *Cycle) Stop(pods []*object.Pod) []Change { return c.remove(pods, false) }

func (c *Cycle) remove(pods []*object.Pod, moves bool) []Change {
	var leaving, staying []*object.Pod
	for _, pod := range slices.Compact(slices.SortedFunc(slices.Values(pods), ComparePods)) {
		switch {
		case len(leaving)+len(staying) == MaxMoves:
			return nil
		case c.Leaving(pod):
			leaving = append(leaving, pod)
		case pod.Terminating:
			return Advise("repair %s, whose kubelet must confirm that %s has stopped",
				pod.NodeName, c.NamePods([]*object.Pod{pod}))
		case c.mayDisturb(pod):
			staying = append(staying, pod)
		default:
			return nil
		}
	}
	change := Change{Edits: Deletions(staying), Effects: Deletions(leaving), Moves: moves}
	switch {
	case len(pods) == 0:
		return nil
	case len(staying) == 0:
		change.Text = "wait for " + c.NamePods(leaving) + " to terminate"
	case moves && slices.ContainsFunc(staying, func(pod *object.Pod) bool { return pod.Owner() == object.Owner{} }):
		change.Text = "move " + c.NamePods(staying) + " away by hand, for lack of a controller"
		change = change.AsOutcome().AsLastResort()
	case moves:
		change.Text = "move " + c.NamePods(staying) + " away"
	default:
		change.Text = "stop " + c.NamePods(staying)
		change.Drastic = true
	}
	return []Change{change}
}

// ComparePods orders pods by namespace and name.
func ComparePods(a, b *object.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Leaving reports whether pod is terminating on a node whose kubelet can finish that.
func (c *Cycle) Leaving(pod *object.Pod) bool {
	node := c.Cluster.NodeNamed(pod.NodeName)
	return pod.Terminating && node != nil && !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeUnreachable
	})
}

// IsSibling reports whether other belongs to the pod's own workload.
func (c *Cycle) IsSibling(other *object.Pod) bool {
	return other.Namespace == c.Pod.Namespace && WorkloadOf(c.Cluster, other) == WorkloadOf(c.Cluster, c.Pod.Pod)
}

// mayDisturb reports whether deleting other is a fair price for the pod.
func (c *Cycle) mayDisturb(other *object.Pod) bool {
	spent := func(budget *cluster.Budget) bool { return budget.Allowed <= 0 }
	switch {
	case other.NodeName == "", other.Priority > c.Pod.Priority:
		return false
	case other.Group != "": // its replacement is bound by the rest of its group
		return false
	case c.IsSibling(other), slices.ContainsFunc(c.Cluster.AppendBudgetsOf(nil, other), spent):
		return false
	}
	return !other.BelongsToNode()
}

// CanSpare reports whether other is leaving or may move, and without taking away a companion
// or an attached disk that the pod needs.
func (c *Cycle) CanSpare(other *object.Pod) bool {
	if other.Terminating {
		return c.Leaving(other)
	}
	companion := slices.ContainsFunc(c.Pod.Terms, func(t *object.Term) bool {
		return t.Role == object.RequiredAffinity && c.Cluster.Matches(t.Pods, other)
	})
	for disk := range c.Cluster.DisksOf(other) {
		companion = companion || c.ownDisks()[disk]
	}
	pinned := slices.ContainsFunc(other.PVCs, func(use object.PVCRef) bool {
		claim := c.Cluster.PVC(use.Key)
		if claim == nil {
			return false
		}
		volume := c.Cluster.Volume(claim.Spec.VolumeName)
		return volume != nil && volume.Affinity.Exact.Restricted() && c.Select(volume.Affinity.Exact).Len() == 1
	})
	return !companion && !pinned && c.mayDisturb(other)
}

type diskSet map[object.Disk]bool

func (diskSet) CycleNote() {}

// ownDisks are the disks of the pod that exist already.
func (c *Cycle) ownDisks() diskSet {
	return Once(c, "own disks", func() diskSet {
		disks := diskSet{}
		for disk := range c.Cluster.DisksOf(c.Pod.Pod) {
			disks[disk] = disk != object.Disk{}
		}
		return disks
	})
}

// ReleaseVolume is the change that frees a claim or disk which holders keep to themselves.
func (c *Cycle) ReleaseVolume(holders []*object.Pod) []Change {
	if changes := c.Stop(holders); len(changes) > 0 {
		return changes
	}
	if slices.ContainsFunc(holders, c.IsSibling) {
		return Advise("give each replica a claim of its own, as a StatefulSet does, or run only one")
	}
	return Advise("give the pod a volume of its own, or wait until %s can do without this one", c.NamePods(holders))
}
