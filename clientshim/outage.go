package clientshim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/berth-sched/berth/clientshim/internal/link"
)

// unboundClaimsWait is how long into an outage a pod with unbound claims waits:
// a volume made in the wrong place stays there.
const unboundClaimsWait = 30 * time.Second

// bar asks which nodes Berth's own rules refuse, since the standby lacks them.
// Without an answer the standby goes ahead, unless the pod must wait for one.
func (p *plugin) bar(d *decision, pod *corev1.Pod) error {
	hasStorage := link.ScopeOf(pod) == link.AllKinds
	if !p.own.serviceAffinity && (!hasStorage || !p.own.volumeSafety && !p.own.diskLimits) {
		return nil
	}
	rejections, err := p.shim.link.Barred(p.handle.ProfileName(), pod)
	if err == nil {
		d.barred = byNode(rejections)
		return nil
	}

	const waiting = "waiting for the Berth service, "
	switch outage, _ := p.shim.link.Status(); {
	case p.own.serviceAffinity && p.inService(pod):
		return fmt.Errorf(waiting+"which alone can apply %s to this pod", serviceAffinity)
	case p.own.diskLimits && p.storage.mayUseInTreeDisk(pod):
		return errors.New(waiting + "which alone can apply the in-tree volume limits to this pod")
	case p.own.volumeSafety && outage > 0 && outage < unboundClaimsWait && len(p.storage.classesWanted(pod)) > 0:
		return fmt.Errorf(waiting+"for up to %v, because this pod has unbound claims", unboundClaimsWait)
	}
	return nil
}

func (p *plugin) inService(pod *corev1.Pod) bool {
	services, _ := helper.GetPodServices(p.handle.SharedInformerFactory().Core().V1().Services().Lister(), pod)
	return slices.ContainsFunc(services, func(service *corev1.Service) bool { return len(service.Spec.Selector) > 0 })
}
