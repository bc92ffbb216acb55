package resources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Distance implements rule.DistanceRater: half the share of each request that is
// missing, and one more for a node that is too small even when empty.
func (f *Fit) Distance(c *rule.Cycle) func(nodeset.ID) float64 {
	requests := f.Checked(c.Pod)
	columns := columnsOf(c.Cluster, f.accounting, requests)
	return func(id nodeset.ID) (distance float64) {
		for i, request := range requests {
			load := columns[i].At(id)
			distance += float64(request.Value-min(max(load.Free(), 0), request.Value)) / float64(request.Value) / 2
			if request.Value > load.Allocatable {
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
	if len(short) == 0 {
		return nil
	}
	// Devices are the scarcest, so they name the cause.
	main := short[max(0, slices.IndexFunc(short, func(s demand) bool { return object.IsScalar(s.name) }))]
	for _, s := range short {
		if c.Cancelled() {
			return nil
		}
		if object.IsScalar(s.name) && s.allocatable <= 0 && !someNodeHas(c, s.name, 1) {
			return []rule.Finding{explainUnadvertised(c, s.name)}
		}
	}

	var lacks, figures []string
	slight := true
	for _, s := range short {
		lacks = append(lacks, describe(s.name, s.missing()))
		figures = append(figures, fmt.Sprintf("needs %s, %s of %s free",
			describe(s.name, s.requested), quantity(s.name, max(s.free, 0)), quantity(s.name, s.allocatable)))
		slight = slight && s.missing() <= s.free
	}
	if source := sourceOf(c, main); source != "" {
		figures = append(figures, "the request is "+source)
	}
	nominees := c.NomineesOf(node)
	if len(nominees) > 0 {
		figures = append(figures, "room is kept for "+c.NamePods(nominees))
	}
	finding := rule.Finding{
		Cause:   rule.InsufficientResource,
		Subject: string(main.name),
		Text:    "lacks " + prose.List(lacks),
		Detail:  strings.Join(figures, "; "),
		Objects: rule.PodRefs(nominees),
	}
	for _, change := range lowerRequests(c, short) {
		change.Drastic = !slight || object.IsScalar(main.name)
		finding.Changes = append(finding.Changes, change)
	}
	finding.Changes = append(finding.Changes, c.Move(podsToMove(c, node, p))...)
	nameLimit(c, node, short, main, &finding)
	nameExcess(c, node, short, &finding)
	return []rule.Finding{finding}
}

// nameLimit adds to finding if the trouble with main is what node offers, and not what its pods use.
func nameLimit(c *rule.Cycle, node *cluster.Node, short []demand, main demand, finding *rule.Finding) {
	var change rule.Change
	switch {
	case len(short) == 1 && main.name == corev1.ResourcePods:
		finding.Cause = podLimit
		limit := main.allocatable + main.missing()
		text := fmt.Sprintf("raise maxPods in the kubelet of %s to at least %d", node.Name, limit)
		change = rule.Update(text, node.Node, func(n *corev1.Node) { setAllocatable(n, main.name, limit) })
	case len(short) == 1 && withheld(node, main) >= main.missing():
		finding.Cause = devicesUnhealthy
		capacity := main.allocatable + withheld(node, main)
		finding.Text += fmt.Sprintf(", since only %d of its %d are allocatable", main.allocatable, capacity)
		text := fmt.Sprintf("look at the device plugin of %s on %s", main.name, node.Name)
		change = rule.Update(text, node.Node, func(n *corev1.Node) { setAllocatable(n, main.name, capacity) }).AsOutcome()
	default:
		at := slices.IndexFunc(short, func(s demand) bool {
			return s.name != corev1.ResourcePods && s.requested > s.allocatable && !c.Cancelled() &&
				!someNodeHas(c, s.name, s.requested)
		})
		if at < 0 {
			return
		}
		finding.Cause = requestTooLarge
		finding.Subject = string(short[at].name)
		finding.Detail += "; no node is that large"
		finding.Changes = append(finding.Changes, addLargerNode(c, node, short))
		return
	}
	finding.Changes = slices.Insert(finding.Changes, 0, change)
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
func lowerRequests(c *rule.Cycle, short []demand) []rule.Change {
	pod := c.Pod
	lowered := pod.Object.DeepCopy()
	var lists []corev1.ResourceRequirements
	if lowered.Spec.Resources != nil {
		lists = append(lists, *lowered.Spec.Resources)
	}
	for _, container := range slices.Concat(lowered.Spec.Containers, lowered.Spec.InitContainers) {
		lists = append(lists, container.Resources)
	}
	var targets []string
	for _, s := range short {
		// Huge pages come only in whole pages.
		hugePages := strings.HasPrefix(string(s.name), corev1.ResourceHugePagesPrefix)
		if s.name == corev1.ResourcePods || hugePages || len(lists) == 0 || c.Cancelled() {
			return nil
		}
		amount := func(r corev1.ResourceRequirements) int64 { return object.AmountsOf(r.Requests).Of(s.name) }
		largest := slices.MaxFunc(lists, func(a, b corev1.ResourceRequirements) int {
			return cmp.Compare(amount(a), amount(b))
		})
		left := amount(largest) - s.missing()
		if left <= 0 {
			return nil
		}
		largest.Requests[s.name] = *quantity(s.name, left)
		if _, limited := largest.Limits[s.name]; limited && object.IsScalar(s.name) {
			largest.Limits[s.name] = *quantity(s.name, left) // the two must be equal
		}
		if !admissible(c, lowered, s.name, largest) {
			return nil
		}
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

// admissible reports whether the API server would take pod, in which one of the requests in lowered has been lowered.
func admissible(c *rule.Cycle, pod *corev1.Pod, name corev1.ResourceName, lowered corev1.ResourceRequirements) bool {
	if pod.Spec.Resources != nil {
		own, set := pod.Spec.Resources.Requests[name]
		containers := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		if set && own.Cmp(containers[name]) < 0 {
			return false
		}
	}
	request := lowered.Requests[name]
	limit := lowered.Limits[name]
	for record := range c.Cluster.Records(kinds.LimitRange) {
		if record.Namespace() != pod.Namespace {
			continue
		}
		for _, item := range object.As[*corev1.LimitRange](record).Spec.Limits {
			ratio, bounded := item.MaxLimitRequestRatio[name]
			burst := limit.AsApproximateFloat64() / request.AsApproximateFloat64()
			if request.Cmp(item.Min[name]) < 0 || bounded && burst > ratio.AsApproximateFloat64() {
				return false
			}
		}
	}
	return true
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
		if !c.CanSpare(best) {
			// All such pods go at once, or each would cost a round.
			left = slices.DeleteFunc(left, func(pod *object.Pod) bool { return !c.CanSpare(pod) })
			continue
		}
		left = slices.DeleteFunc(left, func(pod *object.Pod) bool { return pod == best })
		chosen = append(chosen, best)
		p.Update(best, -1)
	}
	return chosen
}

// addLargerNode adds a node like model that has room for the pod beside its DaemonSet pods.
func addLargerNode(c *rule.Cycle, model *cluster.Node, short []demand) rule.Change {
	var sizes []string
	change := advice.AddNode(c, "", model, func(node *corev1.Node) {
		for _, s := range short {
			needed := s.requested
			for _, pod := range model.Pods {
				if pod.Owner().Kind == string(kinds.DaemonSet) {
					needed += pod.Usage.Of(s.name)
				}
			}
			if needed > s.allocatable {
				setAllocatable(node, s.name, needed)
				sizes = append(sizes, describe(s.name, needed))
			}
		}
	})
	change.Text = "add a node with at least " + prose.List(sizes) + " allocatable"
	return change
}

func setAllocatable(node *corev1.Node, name corev1.ResourceName, value int64) {
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = corev1.ResourceList{}
	}
	node.Status.Allocatable[name] = *quantity(name, value)
}
