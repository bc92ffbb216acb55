package dynamicresources

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// divideNodes fills in claims.groups. On a node without a device plugin for an extended resource that
// a class backs, kube-scheduler adds a claim for it, so nodes differ in what they must allocate.
func (r *Rule) divideNodes(c *rule.Cycle, claims *podClaims) {
	backed, unbacked := r.extendedResourcesOf(c)
	if len(backed)+len(claims.unallocated) == 0 {
		return
	}
	if len(backed) > 0 {
		claims.unbacked = unbacked
		for _, claim := range c.Cluster.ExtendedClaims(c.Pod.UID) {
			if claim.Namespace == c.Pod.Namespace && len(claim.Spec.Devices.Requests) > 0 {
				claims.staleExtended = claim
			}
		}
	}

	claims.groups = []*group{{nodes: c.All()}}
	for _, resource := range backed {
		if c.Cancelled() {
			break
		}
		without := nodesWithout(c, resource)
		for _, g := range claims.groups {
			part := &group{nodes: c.Copy(g.nodes).Intersect(without), resources: append(slices.Clip(g.resources), resource)}
			g.nodes.Subtract(without)
			claims.groups = append(claims.groups, part)
		}
		claims.groups = slices.DeleteFunc(claims.groups, func(g *group) bool { return g.nodes.Empty() })
	}
	for _, g := range claims.groups {
		for _, claim := range claims.unallocated {
			g.specs = append(g.specs, claim.Spec.Devices)
		}
		if requests := extendedRequests(c, g.resources); len(requests) > 0 {
			g.specs = append(g.specs, resourcev1.DeviceClaim{Requests: requests})
		}
	}
}

func (r *Rule) extendedResourcesOf(c *rule.Cycle) (backed, unbacked []corev1.ResourceName) {
	for _, request := range c.Pod.Requests {
		switch {
		case !r.extendedResources || !object.IsExtended(request.Name):
		case c.Cluster.BackingClass(request.Name) != nil:
			backed = append(backed, request.Name)
		default:
			unbacked = append(unbacked, request.Name)
		}
	}
	return backed, unbacked
}

// extendedRequests returns the requests that kube-scheduler makes for resources, in its order and with its names.
func extendedRequests(c *rule.Cycle, resources []corev1.ResourceName) (requests []resourcev1.DeviceRequest) {
	containers := slices.Collect(c.Pod.Containers())
	for _, resource := range resources {
		for at, count := range devicesByContainer(containers, len(c.Pod.Object.Spec.InitContainers), resource) {
			if count <= 0 {
				continue
			}
			position := slices.Index(slices.Sorted(maps.Keys(containers[at].Resources.Requests)), resource)
			requests = append(requests, resourcev1.DeviceRequest{
				Name: fmt.Sprintf("container-%d-request-%d", at, position),
				Exactly: &resourcev1.ExactDeviceRequest{
					DeviceClassName: c.Cluster.BackingClass(resource).Name,
					AllocationMode:  resourcev1.DeviceAllocationModeExactCount,
					Count:           count,
				},
			})
		}
	}
	slices.SortFunc(requests, func(a, b resourcev1.DeviceRequest) int { return cmp.Compare(a.Name, b.Name) })
	return requests
}

// devicesByContainer says how many devices are requested in each container's name. An init container borrows
// those of the containers that start after it, and the first that lacks the most requests the rest for all.
func devicesByContainer(containers []*corev1.Container, initContainers int, resource corev1.ResourceName) []int64 {
	counts := make([]int64, len(containers))
	var later, mostLacking int64
	neediest := -1
	for at, container := range slices.Backward(containers) {
		quantity := container.Resources.Requests[resource]
		count, _ := quantity.AsInt64()
		sidecar := ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		switch {
		case at >= initContainers || sidecar:
			counts[at] = count
			later += count
		case count-later >= mostLacking:
			mostLacking = count - later
			neediest = at
		}
	}
	if neediest >= 0 {
		counts[neediest] = mostLacking
	}
	return counts
}

type lackingKey corev1.ResourceName

// lacking holds the nodes that have none of a resource allocatable.
type lacking struct {
	cluster  *cluster.Cluster
	resource corev1.ResourceName
	nodes    nodeset.Set
}

func nodesWithout(c *rule.Cycle, resource corev1.ResourceName) nodeset.Set {
	return cluster.Derive(c.Cluster, lackingKey(resource), c.Cluster.LoadChanges.Now(), func() *lacking {
		return &lacking{c.Cluster, resource, nodeset.New(c.Cluster.Capacity())}
	}).nodes
}

func (l *lacking) Bytes() int { return len(l.resource) + 8*len(l.nodes) }

func (l *lacking) CatchUp(seen cluster.Revision) {
	loads := l.cluster.Resource(l.resource)
	for id := range l.cluster.LoadChanges.Since(seen) {
		l.nodes.Put(id, loads.At(id).Allocatable == 0)
	}
}

// withoutEntry lends those of nodes whose allocatable resources do not even list resource.
// NodeResourcesFit has rejected them already, unless it ignores the resource.
func withoutEntry(c *rule.Cycle, nodes nodeset.Set, resource corev1.ResourceName) nodeset.Set {
	without := c.Copy(nodes).Intersect(nodesWithout(c, resource))
	for id := range c.Copy(without).All() {
		_, listed := c.Cluster.Node(id).Status.Allocatable[resource]
		without.Put(id, !listed)
	}
	return without
}
