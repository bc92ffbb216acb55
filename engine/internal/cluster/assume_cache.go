package cluster

import (
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Owner identifies a scheduler's connection. What it reported ends with it.
type Owner uint64

// assumeCache holds what schedulers have decided and no watch has shown yet.
type assumeCache struct {
	assumed   map[types.UID]report
	nominated map[types.UID]report
	// nominees holds every pod that now counts as nominated, by report or by status.
	nominees map[types.UID]*object.Pod

	// Assumed volumes outlive their pod's assumption until the PV's or PVC's own
	// watch shows the outcome: the pod's watch may be ahead of it.
	assumedPVs     map[string]*assumedVolume
	assumedPVCs    map[Key]*assumedVolume
	assumedVolumes map[types.UID][]*assumedVolume // by pod
}

// report is a pod as a scheduler has assumed or nominated it.
type report struct {
	owner   Owner
	pod     *object.Pod
	version string // of the pod when it was reported
}

func newAssumeCache() assumeCache {
	return assumeCache{
		assumed:        map[types.UID]report{},
		nominated:      map[types.UID]report{},
		nominees:       map[types.UID]*object.Pod{},
		assumedPVs:     map[string]*assumedVolume{},
		assumedPVCs:    map[Key]*assumedVolume{},
		assumedVolumes: map[types.UID][]*assumedVolume{},
	}
}

// Assume counts pod as placed on node, and its planned volumes and devices as taken.
func (c *Cluster) Assume(
	owner Owner, pod *object.PendingPod, node string, volumes []ClaimPlan, devices ...DeviceAllocation,
) {
	c.Forget(pod.UID)
	defer c.notifyIfReleased(c.unboundPod(pod.UID))
	for _, plan := range volumes {
		volume := c.newAssumedVolume(owner, pod, node, plan)
		if !c.volumeObserved(volume) {
			c.assumeVolume(volume)
		}
	}
	c.assumeAllocations(owner, pod, devices)
	assumption := report{owner, pod.PlacedOn(node), pod.Version}
	if c.observed(assumption) {
		return
	}
	c.assumed[pod.UID] = assumption
	c.place(assumption.pod)
	delete(c.nominated, pod.UID)
	delete(c.nominees, pod.UID)
}

// AssumeTentatively is Assume, if Forget could undo that without a trace. It reports whether it could.
func (c *Cluster) AssumeTentatively(
	owner Owner, pod *object.PendingPod, node string, volumes []ClaimPlan, devices ...DeviceAllocation,
) bool {
	_, assumed := c.assumed[pod.UID]
	_, nominated := c.nominated[pod.UID]
	if assumed || nominated || len(c.assumedVolumes[pod.UID]) > 0 || c.replacesAllocations(pod, devices) {
		return false
	}
	for _, plan := range volumes {
		if c.assumedPVs[plan.Volume] != nil || c.assumedPVCs[Key{Namespace: pod.Namespace, Name: plan.Claim}] != nil {
			return false
		}
	}
	c.Assume(owner, pod, node, volumes, devices...)
	return true
}

// Forget withdraws a pod's assumption and frees its planned volumes and devices.
func (c *Cluster) Forget(uid types.UID) {
	c.forgetAllocationsOfPod(uid)
	for len(c.assumedVolumes[uid]) > 0 {
		c.forgetVolume(c.assumedVolumes[uid][0])
	}
	if assumption, ok := c.assumed[uid]; ok {
		c.dropPodReports(uid)
		c.refreshNominee(assumption.pod.Key, uid)
	}
}

// AssumedBy reports whether owner, and no other, has assumed the pod, its volumes or its devices.
func (c *Cluster) AssumedBy(owner Owner, uid types.UID) bool {
	if assumption, ok := c.assumed[uid]; ok {
		return assumption.owner == owner
	}
	if pending := c.pendingByPod[uid]; len(pending) > 0 {
		return pending[0].owner == owner
	}
	volumes := c.assumedVolumes[uid]
	return len(volumes) > 0 && volumes[0].owner == owner
}

// Nominate overrides the nominated node in pod's status. Empty means none.
func (c *Cluster) Nominate(owner Owner, pod *object.PendingPod, node string) {
	nomination := report{owner, pod.NominatedTo(node), pod.Version}
	if !c.observed(nomination) {
		c.nominated[pod.UID] = nomination
		c.refreshNominee(pod.Key, pod.UID)
	}
}

// Release withdraws all that owner reported.
func (c *Cluster) Release(owner Owner) {
	c.dropReports(
		func(r report) bool { return r.owner == owner },
		func(v *assumedVolume) bool { return v.owner == owner },
	)
	c.forgetAllocations(func(p *pendingAllocation) bool { return p.owner == owner })
}

// dropObserved follows a list, which can skip a pod's whole life.
func (c *Cluster) dropObserved() {
	c.dropReports(c.observed, c.volumeObserved)
	c.forgetAllocations(c.allocationObserved)
}

// dropReports drops the pods and the volumes for which the tests hold.
func (c *Cluster) dropReports(dropPod func(report) bool, dropVolume func(*assumedVolume) bool) {
	for uid, assumption := range c.assumed {
		if dropPod(assumption) {
			c.dropPodReports(uid)
			c.refreshNominee(assumption.pod.Key, uid)
		}
	}
	for uid, nomination := range c.nominated {
		if dropPod(nomination) {
			delete(c.nominated, uid)
			c.refreshNominee(nomination.pod.Key, uid)
		}
	}
	for _, volumes := range []iter.Seq[*assumedVolume]{maps.Values(c.assumedPVs), maps.Values(c.assumedPVCs)} {
		for volume := range volumes {
			if dropVolume(volume) {
				c.forgetVolume(volume)
			}
		}
	}
}

// Assumptions counts the assumed pods, PVs and PVCs, and the pods with pending allocations.
func (c *Cluster) Assumptions() int {
	return len(c.assumed) + len(c.assumedPVs) + len(c.assumedPVCs) + len(c.pendingByPod)
}

// Nominees yields the pods that wait for room on their NominatedNode.
func (c *Cluster) Nominees() iter.Seq[*object.Pod] { return maps.Values(c.nominees) }

// Observed reports whether the watch has already shown pod bound or gone.
func (c *Cluster) Observed(pod *object.PendingPod) bool {
	return c.observed(report{pod: pod.Pod, version: pod.Version})
}

func (c *Cluster) observed(r report) bool {
	if stored := c.records[kinds.Pod][r.pod.Key].Pod(); stored != nil && stored.UID == r.pod.UID {
		return stored.NodeName != ""
	}
	return c.Reflects(kinds.Pod, r.version)
}

// dropPodReports ends a pod's assumption and nomination. Its assumed volumes stay.
func (c *Cluster) dropPodReports(uid types.UID) {
	defer c.notifyIfReleased(c.unboundPod(uid))
	if assumption, ok := c.assumed[uid]; ok {
		c.unplace(assumption.pod)
		delete(c.assumed, uid)
	}
	delete(c.nominated, uid)
	delete(c.nominees, uid)
}

func (c *Cluster) refreshNominee(key Key, uid types.UID) {
	defer c.notifyIfReleased(c.nominees[uid])
	pod := c.records[kinds.Pod][key].Pod()
	if nomination, reported := c.nominated[uid]; reported {
		// The report says where. The rest is the watch's, which goes on after the report.
		if pod == nil || pod.UID != uid {
			pod = nomination.pod
		}
		pod = pod.NominatedTo(nomination.pod.NominatedNode)
	}
	if _, assumed := c.assumed[uid]; pod == nil || pod.UID != uid || pod.NominatedNode == "" || assumed {
		delete(c.nominees, uid)
	} else {
		c.nominees[uid] = pod
	}
}
