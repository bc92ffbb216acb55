// Package admission does to new pods what an API server's default admission
// plugins would: it completes them, refuses some, and counts them against quotas.
package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// Cluster is what admission reads. An engine's Store is one.
type Cluster interface {
	Select(kind kinds.Kind, test func(object.Record) bool) []object.Record
	Unlisted() []kinds.Kind
}

// Chain is the admission of one cluster. It is not safe for concurrent use.
type Chain struct {
	priorities     manifest.Priorities
	runtimeClasses map[string]*nodev1.RuntimeClass
	// limitRanges and quotas are by namespace, in order of name.
	limitRanges map[string][]*corev1.LimitRange
	quotas      map[string][]quota
	// extendedNames has the extended resources that each DeviceClass backs.
	extendedNames map[string][]corev1.ResourceName
	// knowsPriorities and knowsRuntimes say that a class that is not here does not exist.
	knowsPriorities, knowsRuntimes bool
}

// New reads the policies in cluster, and the use of its quotas. Later changes to
// cluster count only through Charge and Release.
func New(cluster Cluster, features feature.Features) *Chain {
	priorities := list[*schedulingv1.PriorityClass](cluster, kinds.PriorityClass)
	// Every API server has this class, so a dump without it was not asked for classes.
	hasClasses := slices.ContainsFunc(priorities, func(class *schedulingv1.PriorityClass) bool {
		return class.Name == "system-node-critical"
	})
	unlisted := cluster.Unlisted()
	c := &Chain{
		priorities:      manifest.NewPriorities(priorities),
		runtimeClasses:  map[string]*nodev1.RuntimeClass{},
		limitRanges:     map[string][]*corev1.LimitRange{},
		knowsPriorities: hasClasses && !slices.Contains(unlisted, kinds.PriorityClass),
		knowsRuntimes:   hasClasses && !slices.Contains(unlisted, kinds.RuntimeClass),
	}
	for _, class := range list[*nodev1.RuntimeClass](cluster, kinds.RuntimeClass) {
		c.runtimeClasses[class.Name] = class
	}
	for _, limits := range list[*corev1.LimitRange](cluster, kinds.LimitRange) {
		c.limitRanges[limits.Namespace] = append(c.limitRanges[limits.Namespace], limits)
	}
	if features.OrDefault().DRAExtendedResource {
		c.extendedNames = readExtendedNames(cluster)
	}
	c.quotas = c.readQuotas(cluster)
	return c
}

// list returns the objects of a kind other than Pod, in order of name.
func list[T kinds.Object](cluster Cluster, kind kinds.Kind) []T {
	var objects []T
	for _, record := range cluster.Select(kind, object.Record.Exists) {
		objects = append(objects, object.As[T](record))
	}
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects
}

// Clone returns a chain whose quotas are charged apart from c's.
func (c *Chain) Clone() *Chain {
	clone := *c
	clone.quotas = make(map[string][]quota, len(c.quotas))
	for namespace, quotas := range c.quotas {
		for _, q := range quotas {
			q.used = q.used.DeepCopy()
			clone.quotas[namespace] = append(clone.quotas[namespace], q)
		}
	}
	return &clone
}

// Complete turns a pod as a controller sends it, with its namespace and all its labels, into
// the pod that an API server would store. It changes pod in depth, defaults included. An error
// says why the pod would be refused, and the pod is then as complete as it can be.
func (c *Chain) Complete(pod *corev1.Pod) error {
	limitRanges := c.limitRanges[pod.Namespace]
	setDefaultResources(pod, limitRanges)
	setDefaultTolerations(pod)
	priorityErr := c.setPriority(pod)
	runtimeErr := c.setRuntime(pod)
	manifest.Default(pod)
	return cmp.Or(priorityErr, runtimeErr, checkRequestsWithinLimits(pod), checkPodLimits(pod, limitRanges))
}
