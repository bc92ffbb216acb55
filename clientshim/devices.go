package clientshim

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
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
		for _, plugin := range instancesOf[*dynamicresources.DynamicResources](p.framework, reserve, dynamicresources.Name) {
			if err := s.devices.Install(ctx, plugin, argsOf(spec, dynamicresources.Name), p.framework); err != nil {
				return err
			}
		}
	}
	return nil
}

func argsOf(spec config.KubeSchedulerProfile, plugin string) runtime.Object {
	at := slices.IndexFunc(spec.PluginConfig, func(c config.PluginConfig) bool { return c.Name == plugin })
	if at < 0 {
		return nil
	}
	return spec.PluginConfig[at].Args
}

// onClaimEvent reports whether the barrier must rise at once. Two events come with every pod, and
// would end every batch: a claim's creation, which only its own pods notice, and the scheduler's
// write, which an assumption covers. They wait until one of the claim's pods has its cycle.
func (s *Shim) onClaimEvent(e event) bool {
	now, _ := e.now.(*resourcev1.ResourceClaim)
	own := s.devices.Observe(now, e.version)
	if own || e.was == nil && now.Status.Allocation == nil {
		s.service.Defer(kinds.ResourceClaim, e.version)
		return false
	}
	return e.was == nil || e.now == nil || kinds.Changed(e.was, e.now)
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

// focusDevices has DynamicResources see only what preemption on node reads. The caller must unfocus.
func (c *cycle) focusDevices(node *corev1.Node) {
	fw := c.profile.framework
	nodes := []*corev1.Node{node}
	// Whether a pod may preempt again depends on how the node that it has fares.
	if latest, err := fw.SharedInformerFactory().Core().V1().Pods().Lister().Pods(c.pod.Namespace).Get(c.pod.Name); err == nil {
		if nominated, err := fw.SnapshotSharedLister().NodeInfos().Get(latest.Status.NominatedNodeName); err == nil {
			nodes = append(nodes, nominated.Node())
		}
	}
	c.shim.devices.Focus(c.pod, nodes...)
}
