package simulation

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

func (w *world) resourceClaim(namespace, name string) *resourcev1.ResourceClaim {
	return lookup[*resourcev1.ResourceClaim](w, kinds.ResourceClaim, namespace, name)
}

// applyResourceClaim leaves a claim that exists as it is: its spec cannot change, and it keeps its devices.
func (w *world) applyResourceClaim(manifest *resourcev1.ResourceClaim) {
	if w.has(kinds.ResourceClaim, kinds.KeyOf(manifest)) {
		return
	}
	claim := *manifest
	claim.UID = w.newUID()
	claim.Status = resourcev1.ResourceClaimStatus{}
	if err := w.admission.Charge(&claim); err != nil {
		w.warn("admission refuses ResourceClaim %s: %v", kinds.KeyOf(manifest), err)
		return
	}
	w.put(&claim)
}

// resourceClaimNames lists the claims that a pod's object names.
func resourceClaimNames(pod *corev1.Pod) (names []string) {
	for i := range pod.Spec.ResourceClaims {
		if name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); err == nil && name != nil {
			names = append(names, *name)
		}
	}
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		names = append(names, status.ResourceClaimName)
	}
	return names
}

// generateClaims makes the claims that a pending pod lacks from their templates, as the resource claim controller would.
func (r *run) generateClaims(p *pod) {
	p.lacksClaim = ""
	p.lacksTemplate = false
	for _, entry := range p.pendingPod.Object.Spec.ResourceClaims {
		pod := p.pendingPod.Object
		name, _, err := resourceclaim.Name(pod, &entry)
		exists := err == nil && (name == nil || r.resourceClaim(pod.Namespace, *name) != nil)
		if exists || entry.ResourceClaimTemplateName == nil {
			continue
		}
		claim, err := r.generateClaim(p, entry)
		if err != nil {
			p.lacksClaim = err.Error()
			return
		}
		p.resourceClaims = append(p.resourceClaims, claim.Name)
		p.pendingPod = object.NewPendingPod(withClaimStatus(pod, entry.Name, claim.Name))
	}
}

func withClaimStatus(pod *corev1.Pod, entry, claim string) *corev1.Pod {
	statuses := slices.DeleteFunc(slices.Clone(pod.Status.ResourceClaimStatuses), func(status corev1.PodResourceClaimStatus) bool {
		return status.Name == entry
	})
	statuses = append(statuses, corev1.PodResourceClaimStatus{Name: entry, ResourceClaimName: &claim})
	copied := *pod
	copied.Status.ResourceClaimStatuses = statuses
	return &copied
}

func (r *run) generateClaim(p *pod, entry corev1.PodResourceClaim) (*resourcev1.ResourceClaim, error) {
	pod := p.pendingPod.Object
	name := *entry.ResourceClaimTemplateName
	template := lookup[*resourcev1.ResourceClaimTemplate](r.world, kinds.ResourceClaimTemplate, pod.Namespace, name)
	if template == nil {
		p.lacksTemplate = true
		r.doubtTemplates(pod, name)
		return nil, fmt.Errorf("the ResourceClaimTemplate %s does not exist", name)
	}
	claim := r.newClaimOf(pod, entry.Name)
	claim.Spec = template.Spec.Spec
	return claim, r.admitClaim(p, claim)
}

// admitClaim stores a pod's new ResourceClaim, unless a quota refuses it.
func (r *run) admitClaim(p *pod, claim *resourcev1.ResourceClaim) error {
	if err := r.quotas.Charge(admission.ClaimOf(p.parsed, claim)); err != nil {
		return fmt.Errorf("admission refuses its ResourceClaim: %w", err)
	}
	r.put(claim)
	return nil
}

// doubtTemplates notes a gap if the cluster may have a template that was not read.
func (w *world) doubtTemplates(pod *corev1.Pod, name string) {
	const kind = kinds.ResourceClaimTemplate
	stats := w.engine.Store().Stats()
	if stats.Objects[kind] == 0 && stats.Versions[kind] == "" || slices.Contains(w.engine.Store().Unlisted(), kind) {
		w.cannotJudge(missingKind(kind, "pod %s names the %s %q, which is not among the objects that were read",
			kinds.KeyOf(pod), kind, name))
	}
}

// newClaimOf returns an empty claim that pod controls, under a free name.
func (w *world) newClaimOf(pod *corev1.Pod, suffix string) *resourcev1.ResourceClaim {
	name := pod.Name + "-" + suffix
	for n := 2; w.resourceClaim(pod.Namespace, name) != nil; n++ {
		name = fmt.Sprintf("%s-%s-%d", pod.Name, suffix, n)
	}
	owner := metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind(kindPod))
	return &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: name, UID: w.newUID(), OwnerReferences: []metav1.OwnerReference{*owner},
	}}
}

// reserveClaims writes the allocations for a pod that has got its node, and adds it to the users of all its claims.
// It reports false, and only sets lacksClaim, if admission refuses the claim for the pod's extended resources.
func (r *run) reserveClaims(p *pod, allocations []engine.DeviceAllocation) bool {
	pod := p.pendingPod.Object
	results := map[string]*resourcev1.AllocationResult{}
	names := resourceClaimNames(pod)
	for _, allocation := range allocations {
		name := allocation.Claim
		if name == "" {
			claim := r.newClaimOf(pod, "extended-resources")
			claim.Annotations = map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"}
			claim.Spec.Devices.Requests = allocation.Requests
			if err := r.admitClaim(p, claim); err != nil {
				p.lacksClaim = err.Error()
				return false
			}
			name = claim.Name
			names = append(names, name)
		}
		results[name] = allocation.Result
	}
	for _, name := range names {
		stored := r.resourceClaim(pod.Namespace, name)
		if stored == nil {
			continue
		}
		claim := *stored
		if result := results[name]; result != nil {
			claim.Status.Allocation = result
		}
		user := resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: pod.UID}
		claim.Status.ReservedFor = append(otherUsers(stored, pod.UID), user)
		r.put(&claim)
	}
	p.resourceClaims = names
	return true
}

func otherUsers(claim *resourcev1.ResourceClaim, pod types.UID) []resourcev1.ResourceClaimConsumerReference {
	isPod := func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID == pod }
	return slices.DeleteFunc(slices.Clone(claim.Status.ReservedFor), isPod)
}

// releaseClaimsOf is releaseClaims for all that p has, from the cluster or from the run.
func (r *run) releaseClaimsOf(p *pod) {
	r.releaseClaims(p.parsed, p.resourceClaims, r.quotas)
	if p.stored {
		r.releaseClaims(p.parsed, resourceClaimNames(decode(p.parsed)), r.quotas)
	}
}

// releaseClaims deletes the claims that were made for a pod that is gone. It takes the pod off
// the others, and a claim that so loses its last user gives back its devices.
func (w *world) releaseClaims(pod *object.Pod, names []string, quotas *admission.Chain) {
	for _, name := range names {
		stored := w.resourceClaim(pod.Namespace, name)
		if stored == nil {
			continue
		}
		owner := metav1.GetControllerOfNoCopy(stored)
		users := otherUsers(stored, pod.UID)
		switch {
		case len(users) == 0 && owner != nil && owner.Kind == kindPod && owner.UID == pod.UID:
			w.delete(kinds.ResourceClaim, kinds.KeyOf(stored))
			quotas.Release(admission.ClaimOf(pod, stored))
		case len(users) == len(stored.Status.ReservedFor):
		case len(users) == 0:
			w.deallocate(stored)
		default:
			claim := *stored
			claim.Status.ReservedFor = users
			w.put(&claim)
		}
	}
}

func (w *world) deallocate(stored *resourcev1.ResourceClaim) {
	claim := *stored
	claim.Status = resourcev1.ResourceClaimStatus{}
	w.put(&claim)
}

// deallocateUnused frees the claims of a rejected pod that no other uses, if they keep it off a
// node, as kube-scheduler does over its next cycles. It reports whether there was one.
func (r *run) deallocateUnused(p *pod, rejections []engine.Rejection) (freed bool) {
	pod := p.pendingPod.Object
	outOfReach := func(rejection engine.Rejection) bool {
		return slices.Contains(rejection.Reasons, "resourceclaim not available on the node")
	}
	if !slices.ContainsFunc(rejections, outOfReach) {
		return false
	}
	for _, name := range resourceClaimNames(pod) {
		claim := r.resourceClaim(pod.Namespace, name)
		if claim != nil && claim.Status.Allocation != nil && len(otherUsers(claim, pod.UID)) == 0 {
			r.deallocate(claim)
			freed = true
		}
	}
	return freed
}
