package dynamicresources

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// podClaims is what a cycle's pod asks of devices.
type podClaims struct {
	obstacle               obstacle
	allocated, unallocated []*resourcev1.ResourceClaim
	// groups divide all nodes by what must be allocated there. There are none if that is nothing.
	groups []*group

	// staleExtended is a claim for the pod's extended resources that an earlier attempt to bind it has left.
	staleExtended *resourcev1.ResourceClaim
	// unbacked are the extended resources without a class, of a pod that also has some with one.
	unbacked []corev1.ResourceName
}

// group is nodes on which the same must be allocated.
type group struct {
	nodes nodeset.Set
	// specs are those of the unallocated claims, and then of one for resources, if there are any.
	specs     []resourcev1.DeviceClaim
	resources []corev1.ResourceName

	outcomes *outcomes    // see outcomesOf
	counted  *demandCount // see countDemand
}

// obstacle keeps the pod off every node.
type obstacle struct {
	// reason is kube-scheduler's, and empty if there is no obstacle.
	reason string
	cause  rule.Reason
	// subject is the claim, template or class that it is about.
	subject rule.Ref
}

var noClaims = &podClaims{}

// CycleNote implements rule.Note.
func (*podClaims) CycleNote() {}

func (r *Rule) claimsOf(c *rule.Cycle) *podClaims {
	if !c.Pod.MayUseDevices() {
		return noClaims
	}
	return rule.Once(c, name, func() *podClaims {
		claims := &podClaims{}
		claims.obstacle = r.gather(c, claims)
		if claims.obstacle.reason == "" {
			r.divideNodes(c, claims)
		}
		return claims
	})
}

// gather looks up the pod's claims, and finds the first obstacle in kube-scheduler's order.
func (r *Rule) gather(c *rule.Cycle, claims *podClaims) obstacle {
	var all []*resourcev1.ResourceClaim
	for i := range c.Pod.Object.Spec.ResourceClaims {
		claim, found := lookUp(c, &c.Pod.Object.Spec.ResourceClaims[i])
		if found.reason != "" {
			return found
		}
		if claim != nil {
			all = append(all, claim)
		}
	}
	for _, claim := range all {
		if claim.Status.Allocation != nil {
			claims.allocated = append(claims.allocated, claim)
			continue
		}
		if found := r.checkUnallocated(c, claim); found.reason != "" {
			return found
		}
		claims.unallocated = append(claims.unallocated, claim)
	}
	return obstacle{}
}

func refTo(kind kinds.Kind, namespace, name string) rule.Ref {
	return rule.Ref{Kind: kind, Key: cluster.Key{Namespace: namespace, Name: name}}
}

// lookUp returns no claim and no obstacle if the controller has found that the pod needs none.
func lookUp(c *rule.Cycle, entry *corev1.PodResourceClaim) (*resourcev1.ResourceClaim, obstacle) {
	pod := c.Pod.Object
	claimName, generated, err := resourceclaim.Name(pod, entry)
	switch {
	case errors.Is(err, resourceclaim.ErrClaimNotFound):
		template := refTo(kinds.ResourceClaimTemplate, pod.Namespace, ptr.Deref(entry.ResourceClaimTemplateName, ""))
		return nil, obstacle{err.Error(), causeClaimNotCreated, template}
	case err != nil:
		return nil, obstacle{err.Error(), causeClaimUnusable, refTo(kinds.ResourceClaim, pod.Namespace, entry.Name)}
	case claimName == nil:
		return nil, obstacle{}
	}
	ref := refTo(kinds.ResourceClaim, pod.Namespace, *claimName)
	claim := c.Cluster.ResourceClaim(ref.Key)
	switch {
	case claim == nil:
		return nil, obstacle{fmt.Sprintf("could not find ResourceClaim %q", ref.Key), causeClaimMissing, ref}
	case claim.DeletionTimestamp != nil:
		return nil, obstacle{fmt.Sprintf("resourceclaim %q is being deleted", claim.Name), causeClaimUnusable, ref}
	case generated:
		if err := resourceclaim.IsForPod(pod, claim, false); err != nil {
			return nil, obstacle{err.Error(), causeClaimUnusable, ref}
		}
	}
	return claim, obstacle{}
}

func (r *Rule) checkUnallocated(c *rule.Cycle, claim *resourcev1.ResourceClaim) obstacle {
	ref := refTo(kinds.ResourceClaim, claim.Namespace, claim.Name)
	if c.Cluster.AllocationPending(claim) {
		reason := fmt.Sprintf("resource claim %s is in the process of being allocated", ref.Key)
		return obstacle{reason, causeClaimPending, ref}
	}
	unusable := func(request, fault string) obstacle {
		return obstacle{fmt.Sprintf("resource claim %s, request %s: %s", ref.Key, request, fault), causeClaimUnusable, ref}
	}
	missing := func(request, class string) obstacle {
		reason := fmt.Sprintf("request %s: device class %s does not exist", request, class)
		return obstacle{reason, causeClassMissing, refTo(kinds.DeviceClass, "", class)}
	}
	for _, request := range claim.Spec.Devices.Requests {
		switch {
		case request.Exactly != nil:
			if c.Cluster.DeviceClass(request.Exactly.DeviceClassName) == nil {
				return missing(request.Name, request.Exactly.DeviceClassName)
			}
			continue
		case len(request.FirstAvailable) == 0:
			return unusable(request.Name, "unknown request type")
		case !r.features.PrioritizedList:
			return unusable(request.Name, "has subrequests, but the DRAPrioritizedList feature is disabled")
		}
		for _, subrequest := range request.FirstAvailable {
			if c.Cluster.DeviceClass(subrequest.DeviceClassName) == nil {
				return missing(request.Name+"/"+subrequest.Name, subrequest.DeviceClassName)
			}
		}
	}
	return obstacle{}
}

// prioritized reports whether any claim has a request with subrequests.
func (c *podClaims) prioritized() bool {
	return slices.ContainsFunc(slices.Concat(c.allocated, c.unallocated), func(claim *resourcev1.ResourceClaim) bool {
		hasAlternatives := func(r resourcev1.DeviceRequest) bool { return r.Exactly == nil }
		return slices.ContainsFunc(claim.Spec.Devices.Requests, hasAlternatives)
	})
}
