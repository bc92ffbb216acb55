package resources

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

const (
	podLimit             rule.Reason = "PodLimit"
	requestTooLarge      rule.Reason = "RequestTooLarge"
	notAdvertised        rule.Reason = "ResourceNotAdvertised"
	devicesUnhealthy     rule.Reason = "DevicesUnhealthy"
	deferredResize       rule.Reason = "DeferredResize"
	overheadCountedTwice rule.Reason = "OverheadCountedTwice"
)

// someNodeHas reports whether any node has at least amount of a resource allocatable.
func someNodeHas(c *rule.Cycle, name corev1.ResourceName, amount int64) bool {
	column := c.Cluster.Resource(name)
	for id := range c.Cluster.Nodes().All() {
		if column.At(id).Allocatable >= amount {
			return true
		}
	}
	return false
}

// withheld is how much of a device plugin's resource a node has, but does not offer.
func withheld(node *cluster.Node, s demand) int64 {
	capacity := node.Status.Capacity[s.name]
	return max(capacity.Value()-s.allocatable, 0)
}

// unadvertised is the finding for an extended resource that no node offers.
type unadvertised rule.Finding

// CycleNote implements rule.Note.
func (unadvertised) CycleNote() {}

func explainUnadvertised(c *rule.Cycle, name corev1.ResourceName) rule.Finding {
	return rule.Finding(rule.Once(c, "unadvertised "+string(name), func() unadvertised {
		var having []*cluster.Node
		alike := sets.New[string]()
		domain, _, _ := strings.Cut(string(name), "/")
		for id := range c.Cluster.Nodes().All() {
			node := c.Cluster.Node(id)
			if withheld(node, demand{name: name}) > 0 {
				having = append(having, node)
			}
			for other, amount := range node.Status.Allocatable {
				if object.IsScalar(other) && !amount.IsZero() &&
					(strings.HasPrefix(string(other), domain+"/") || advice.Mistyped(string(other), string(name))) {
					alike.Insert(string(other))
				}
			}
		}
		finding := unadvertised{
			Cause: notAdvertised, Subject: string(name), WholePod: true, Text: "no node offers " + string(name),
			Changes: rule.Advise("add a node that has %s, or start its device plugin on those that do", name),
		}
		switch {
		case len(having) > 0:
			first := slices.MinFunc(having, func(a, b *cluster.Node) int { return cmp.Compare(a.Name, b.Name) })
			finding.Text += fmt.Sprintf("; %s has capacity %d, but allocatable 0",
				first.Name, withheld(first, demand{name: name}))
			finding.Objects = []rule.Ref{rule.RefTo(first.Node)}
			finding.Changes = rule.Advise("look at the device plugin of %s on %s", name, first.Name)
		case strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
			finding.Changes = rule.Advise("set aside %s on a node, and restart its kubelet", name)
		case alike.Len() > 0:
			offered := prose.List(sets.List(alike))
			finding.Text += ", only " + offered
			finding.Changes = append(rule.Advise("request %s, if that is what the pod needs", offered), finding.Changes...)
		}
		return finding
	}))
}

// excess is what kube-scheduler counts of some pods beyond what they have been given.
type excess struct {
	pods    []*object.Pod
	amounts map[corev1.ResourceName]int64
	// without replaces the pods with ones that have no excess.
	without []rule.Edit
}

// add notes what is counted of pod beyond the usage of corrected.
func (e *excess) add(pod *object.Pod, counted object.Amounts, corrected *corev1.Pod, short []demand) {
	given := statusUsage(corrected)
	found := false
	for _, s := range short {
		if extra := counted.Of(s.name) - given.Of(s.name); extra > 0 && s.name != corev1.ResourcePods {
			e.amounts[s.name] += extra
			found = true
		}
	}
	if found {
		e.pods = append(e.pods, pod)
		e.without = append(e.without, rule.Edit{Old: corrected}, rule.Edit{New: corrected})
	}
}

// covers reports whether the pod would fit but for the excess.
func (e *excess) covers(short []demand) bool {
	return !slices.ContainsFunc(short, func(s demand) bool { return e.amounts[s.name] < s.missing() })
}

func (e *excess) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(e.amounts)) {
		parts = append(parts, describe(name, e.amounts[name]))
	}
	return prose.List(parts)
}

// excessOn finds the resizes that node's kubelet has put off, and the overhead that is in a pod's
// status already when kube-scheduler adds it.
func excessOn(c *rule.Cycle, node *cluster.Node, short []demand) (resizes, overheads excess) {
	resizes.amounts = map[corev1.ResourceName]int64{}
	overheads.amounts = map[corev1.ResourceName]int64{}
	for _, pod := range node.Pods {
		if !pod.UsageVaries() {
			continue
		}
		full := pod.Record().Object().(*corev1.Pod)
		counted, _ := pod.UsageUnder(c.Features.Accounting())
		if len(full.Spec.Overhead) > 0 && full.Spec.Resources == nil {
			full.Status.Resources = nil
			full.Status.AllocatedResources = nil
			overheads.add(pod, counted, full, short)
			counted = statusUsage(full)
		}
		for i, condition := range full.Status.Conditions {
			if condition.Type == corev1.PodResizePending && condition.Reason == corev1.PodReasonDeferred {
				// Of an infeasible resize, only the status counts.
				full.Status.Conditions[i].Reason = corev1.PodReasonInfeasible
				resizes.add(pod, counted, full, short)
			}
		}
	}
	return resizes, overheads
}

func statusUsage(pod *corev1.Pod) object.Amounts {
	return object.AmountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}))
}

// nameExcess adds to finding what node's figures include that no pod has. If that is all that is
// missing, it becomes the cause.
func nameExcess(c *rule.Cycle, node *cluster.Node, short []demand, finding *rule.Finding) {
	note := func(e excess, cause rule.Reason, text string, first []rule.Change) {
		if !e.covers(short) {
			finding.Detail += "; " + text
			return
		}
		finding.Cause = cause
		finding.Text += ", since " + text
		finding.Objects = append(finding.Objects, rule.PodRefs(e.pods)...)
		finding.Changes = append(first, finding.Changes...)
	}
	resizes, overheads := excessOn(c, node, short)
	if len(resizes.pods) > 0 {
		names := c.NamePods(resizes.pods)
		text := fmt.Sprintf("the deferred resize of %s counts for %s more than is allocated", names, &resizes)
		takeBack := rule.Change{Text: "take back the resize of " + names, Effects: resizes.without}
		note(resizes, deferredResize, text, []rule.Change{takeBack})
	}
	if len(overheads.pods) > 0 {
		text := fmt.Sprintf("kube-scheduler counts the overhead of %s twice, which adds %s",
			c.NamePods(overheads.pods), &overheads)
		note(overheads, overheadCountedTwice, text, nil)
	}
}

// sourceOf says what sets the pod's request, unless one container plainly does.
func sourceOf(c *rule.Cycle, s demand) string {
	spec := &c.Pod.Object.Spec
	amount := func(list corev1.ResourceList) int64 { return object.AmountsOf(list).Of(s.name) }
	var parts []string
	overhead := amount(spec.Overhead)
	part := func(value int64, source string) {
		if value > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", quantity(s.name, value), source))
		}
	}
	var running int64
	var peak *corev1.Container
	containers := slices.Clone(spec.Containers)
	for i, container := range spec.InitContainers {
		switch {
		case container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways:
			containers = append(containers, container)
		case peak == nil || amount(container.Resources.Requests) > amount(peak.Resources.Requests):
			peak = &spec.InitContainers[i]
		}
	}
	for _, container := range containers {
		running += amount(container.Resources.Requests)
	}
	plain := false
	switch {
	case spec.Resources != nil && amount(spec.Resources.Requests) > 0:
		part(amount(spec.Resources.Requests), "from the pod's own resources")
	case peak != nil && running < s.requested-overhead:
		part(amount(peak.Resources.Requests), "from init container "+peak.Name)
		part(s.requested-overhead-amount(peak.Resources.Requests), "from the sidecars before it")
	default:
		slices.SortStableFunc(containers, func(a, b corev1.Container) int {
			return cmp.Compare(amount(b.Resources.Requests), amount(a.Resources.Requests))
		})
		for _, container := range containers {
			part(amount(container.Resources.Requests), "from container "+container.Name)
		}
		plain = len(containers) == 1
	}
	if overhead == 0 {
		return prose.If(!plain, prose.List(parts))
	}
	source := "overhead"
	if spec.RuntimeClassName != nil {
		source = "overhead of " + string(kinds.RuntimeClass) + " " + *spec.RuntimeClassName
	}
	return prose.List(parts) + prose.If(len(parts) > 0, ", plus ") + quantity(s.name, overhead).String() + " " + source
}
