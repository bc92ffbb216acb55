package volumerestrictions

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// NewProbe implements rule.Prober.
func (Rule) NewProbe(c *rule.Cycle) rule.Probe {
	p := &probe{locks: locksOf(c.Pod.Pod), claims: sets.New[string]()}
	users := sets.New[*object.Pod]()
	used := sets.New[object.PVCRef]() // by users
	for _, use := range c.Pod.PVCs {
		if !singlePod(c.Cluster, use) || p.claims.Has(use.Name) {
			continue
		}
		p.claims.Insert(use.Name)
		for user := range c.Cluster.PVCUsers(use.Key) {
			if !users.Has(user) {
				users.Insert(user)
				used.Insert(user.PVCs...)
			}
		}
		if used.Has(use) {
			p.claimsInUse++
		}
	}
	// kube-scheduler skips the rule, nominees and all, if nothing else calls for it.
	if p.claimsInUse == 0 && !hasLocks(c.Pod.Pod) {
		return nil
	}
	return p
}

type probe struct {
	locks lockSet
	// claims names the pod's ReadWriteOncePod claims, of which other pods use claimsInUse.
	claims      sets.Set[string]
	claimsInUse int32

	// diskConflicts and claimConflicts are for the node at hand.
	diskConflicts, claimConflicts int32
}

func (p *probe) Reset(node *cluster.Node) {
	p.claimConflicts = p.claimsInUse
	p.diskConflicts = 0
	for _, pod := range node.Pods {
		if p.locks.clashes(pod) {
			p.diskConflicts++
		}
	}
}

// Update compares claims by name alone, across namespaces, as kube-scheduler does.
func (p *probe) Update(pod *object.Pod, delta int32) {
	if p.locks.clashes(pod) {
		p.diskConflicts += delta
	}
	for _, use := range pod.PVCs {
		if !use.Ephemeral && p.claims.Has(use.Name) {
			p.claimConflicts += delta
		}
	}
}

func (p *probe) Status() rule.Status {
	switch {
	case p.diskConflicts > 0:
		return diskConflict
	case p.claimConflicts > 0:
		return claimInUse
	default:
		return rule.Status{}
	}
}
