package resources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Distance implements rule.DistanceRater: half the share of each request that is
// missing, and one more for a node that is too small even when empty.
func (f *Fit) Distance(c *rule.Cycle) func(nodeset.ID) float64 {
	requests := f.Checked(c.Pod)
	columns := columnsOf(c.Cluster, f.accounting, requests)
	return func(id nodeset.ID) (distance float64) {
		for i, request := range requests {
			distance += float64(request.Value-min(max(free(columns[i], id), 0), request.Value)) / float64(request.Value) / 2
			if request.Value > columns[i].At(id).Allocatable {
				distance++
			}
		}
		return distance
	}
}

// Explain implements rule.Explainer.
func (f *Fit) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	p := f.newProbe(c)
	c.ResetWithNominees(p, node)
	short := p.shortages()

	var lacks, figures []string
	slight := true
	for _, s := range short {
		lacks = append(lacks, describe(s.name, s.missing()))
		figures = append(figures, fmt.Sprintf("needs %s, %s of %s free",
			describe(s.name, s.requested), quantity(s.name, max(s.free, 0)), quantity(s.name, s.allocatable)))
		slight = slight && s.missing() <= s.free
	}
	nominees := c.NomineesOf(node)
	if len(nominees) > 0 {
		figures = append(figures, "room is kept for "+c.NamePods(nominees))
	}

	changes := slices.Concat(c.Move(podsToMove(c, node, p)), lowerRequests(c.Pod, short))
	if slight {
		slices.Reverse(changes)
	}
	if len(changes) == 0 {
		changes = []rule.Change{enlarge(node, short, lacks)}
	}
	return []rule.Finding{{
		Text:    "lacks " + prose.List(lacks),
		Detail:  strings.Join(figures, "; "),
		Objects: rule.PodRefs(nominees),
		Changes: changes,
	}}
}

func quantity(name corev1.ResourceName, value int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(value, resource.DecimalSI)
	case value%1024 == 0 && name != corev1.ResourcePods:
		return resource.NewQuantity(value, resource.BinarySI)
	default:
		return resource.NewQuantity(value, resource.DecimalSI)
	}
}

func describe(name corev1.ResourceName, value int64) string {
	unit := string(name)
	switch name {
	case corev1.ResourceCPU:
		unit = "CPU"
	case corev1.ResourcePods:
		unit = "pod slot" + prose.If(value != 1, "s")
	default:
	}
	return quantity(name, value).String() + " " + unit
}

// lowerRequests takes what is missing from the largest request, if that is enough.
func lowerRequests(pod *object.PendingPod, short []demand) []rule.Change {
	lowered := pod.Object.DeepCopy()
	var lists []corev1.ResourceList
	if lowered.Spec.Resources != nil {
		lists = append(lists, lowered.Spec.Resources.Requests)
	}
	for _, container := range slices.Concat(lowered.Spec.Containers, lowered.Spec.InitContainers) {
		lists = append(lists, container.Resources.Requests)
	}
	var targets []string
	for _, s := range short {
		if s.name == corev1.ResourcePods || len(lists) == 0 {
			return nil
		}
		amount := func(list corev1.ResourceList) int64 { return object.AmountsOf(list).Of(s.name) }
		largest := slices.MaxFunc(lists, func(a, b corev1.ResourceList) int { return cmp.Compare(amount(a), amount(b)) })
		if amount(largest) <= s.missing() {
			return nil
		}
		largest[s.name] = *quantity(s.name, amount(largest)-s.missing())
		targets = append(targets, describe(s.name, s.free))
	}
	after := object.NewPendingPod(lowered)
	if slices.ContainsFunc(short, func(s demand) bool { return after.Requests.Of(s.name) > s.free }) {
		return nil
	}
	return []rule.Change{
		{Text: "lower the pod's request to " + prose.List(targets), Edits: []rule.Edit{{Old: pod.Object, New: lowered}}},
	}
}

// podsToMove removes few and small pods from p until the pod fits, and returns
// them. It returns nil if that cannot be done.
func podsToMove(c *rule.Cycle, node *cluster.Node, p *probe) []*object.Pod {
	// help is how much of what is still missing a pod frees, and size how much it holds.
	rate := func(pod *object.Pod) (help, size float64) {
		for _, d := range p.demands {
			if d.missing() > 0 {
				used := p.usageOf(pod).Of(d.name)
				help += float64(min(used, d.missing())) / float64(d.missing())
				size += float64(used) / float64(d.requested)
			}
		}
		return help, size
	}
	var chosen []*object.Pod
	left := slices.Concat(node.Pods, c.NomineesOf(node))
	for !p.Status().Fits() {
		if len(left) == 0 || len(chosen) == rule.MaxMoves || c.Cancelled() {
			return nil
		}
		best := slices.MinFunc(left, func(a, b *object.Pod) int {
			helpA, sizeA := rate(a)
			helpB, sizeB := rate(b)
			return cmp.Or(cmp.Compare(helpB, helpA), cmp.Compare(a.Priority, b.Priority), cmp.Compare(sizeA, sizeB),
				cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
		})
		if help, _ := rate(best); help == 0 {
			return nil
		}
		left = slices.DeleteFunc(left, func(pod *object.Pod) bool { return pod == best })
		if c.CanSpare(best) {
			chosen = append(chosen, best)
			p.Update(best, -1)
		}
	}
	return chosen
}

func enlarge(node *cluster.Node, short []demand, lacks []string) rule.Change {
	return rule.Update("give "+node.Name+" another "+prose.List(lacks), node.Node, func(n *corev1.Node) {
		if n.Status.Allocatable == nil {
			n.Status.Allocatable = corev1.ResourceList{}
		}
		for _, s := range short {
			n.Status.Allocatable[s.name] = *quantity(s.name, s.allocatable+s.missing())
		}
	})
}
