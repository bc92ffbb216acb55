package clientshim

import (
	"context"

	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/clientshim/internal/devices"
	"github.com/berth-sched/berth/internal/kinds"
)

// attachDevices puts one devices.Manager behind the DynamicResources plugins of all profiles.
func (s *Shim) attachDevices(ctx context.Context, anyFramework framework.Framework) (err error) {
	stock := anyFramework.SharedDRAManager()
	if stock == nil {
		return nil
	}
	onWrite := func(version string) { s.service.Defer(kinds.ResourceClaim, version) }
	s.devices, err = devices.NewManager(stock, anyFramework.SharedInformerFactory(), onWrite)
	if err != nil {
		return err
	}
	for _, spec := range s.config.stock.Profiles {
		p := s.profiles[spec.SchedulerName]
		p.check.devices = s.devices
		reserve := p.framework.ListPlugins().Reserve
		if len(thirdPartyOf(spec)(reserve)) > 0 {
			s.devices.NeverFocus() // it could allocate devices without the manager's knowledge
		}
		plugins := instancesOf[*dynamicresources.DynamicResources](p.framework, reserve, dynamicresources.Name)
		for _, plugin := range plugins {
			if err := s.devices.Install(ctx, plugin, argsOf(spec, dynamicresources.Name), p.framework); err != nil {
				return err
			}
		}
	}
	return nil
}

// onClaimEvent reports whether the barrier must rise at once. Two events come with every pod, and
// would end every batch: a claim's creation, which only its own pods notice, and the scheduler's
// write, which an assumption covers. They wait until one of the claim's pods has its cycle.
func (s *Shim) onClaimEvent(e event) bool {
	now, _ := e.now.(*resourcev1.ResourceClaim)
	own := s.devices.Observe(now, e.version)
	createdUnallocated := e.was == nil && now.Status.Allocation == nil
	if own || createdUnallocated {
		s.service.Defer(kinds.ResourceClaim, e.version)
		return false
	}
	return e.changesTrimmedObject()
}

// requireClaims makes the next answer reflect pod's claims as the scheduler has them.
func (s *Shim) requireClaims(pod *corev1.Pod) {
	for _, claim := range s.devices.ClaimsOf(pod) {
		s.service.Require(kinds.ResourceClaim, claim.ResourceVersion)
	}
}

// withClaimsOf returns pod with the names of other's generated claims. Those matter to no
// other pod, and the request carries them.
func withClaimsOf(other, pod *corev1.Pod) *corev1.Pod {
	copied := *pod
	copied.Status.ResourceClaimStatuses = other.Status.ResourceClaimStatuses
	copied.Status.ExtendedResourceClaimStatus = other.Status.ExtendedResourceClaimStatus
	return &copied
}
