package cluster

import (
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Owner identifies a scheduler's connection. What it reported ends with it.
type Owner uint64

// ClaimPlan binds one claim to a volume or, without one, has it provisioned.
// The versions are those that the plan read.
type ClaimPlan struct {
	Claim, ClaimVersion   string
	Volume, VolumeVersion string
	// ClaimUID tells the claim from a later one of its name. Empty means the present one.
	ClaimUID types.UID
}

// intentions are what schedulers have decided and no watch has shown yet.
type assumeCache struct {
	assumed   map[types.UID]intention
	nominated map[types.UID]intention
	// nominees holds every pod that now counts as nominated, by report or by status.
	nominees map[types.UID]*object.Pod

	// Holds outlive their pod's assumption until the volume's or claim's own
	// watch shows the outcome: the pod's watch may be ahead of it.
	heldVolumes map[string]*hold
	heldClaims  map[Key]*hold
	holdsByPod  map[types.UID][]*hold
}

type intention struct {
	owner   Owner
	pod     *object.Pod
	version string // of the pod when it was reported
}

type hold struct {
	owner    Owner
	pod      types.UID
	claim    Key
	claimUID types.UID // empty if unknown
	volume   string    // empty if the claim is to be provisioned
	node     string
	version  string // of the volume if there is one, else of the claim
}

func newAssumeCache() assumeCache {
	return assumeCache{
		assumed:     map[types.UID]intention{},
		nominated:   map[types.UID]intention{},
		nominees:    map[types.UID]*object.Pod{},
		heldVolumes: map[string]*hold{},
		heldClaims:  map[Key]*hold{},
		holdsByPod:  map[types.UID][]*hold{},
	}
}

// Assume counts pod as placed on node, and its planned volumes as taken.
func (c *Cluster) Assume(owner Owner, pod *object.PendingPod, node string, volumes []ClaimPlan) {
	c.Forget(pod.UID)
	defer c.notifyIfReleased(c.unboundPod(pod.UID))
	for _, plan := range volumes {
		h := &hold{owner, pod.UID, Key{Namespace: pod.Namespace, Name: plan.Claim}, plan.ClaimUID, plan.Volume, node, plan.VolumeVersion}
		if claim := c.PVC(h.claim); claim != nil && h.claimUID == "" {
			h.claimUID = claim.UID
		}
		if plan.Volume == "" {
			h.version = plan.ClaimVersion
		}
		if !c.holdOvertaken(h) {
			c.addHold(h)
		}
	}
	if assumption := (intention{owner, pod.PlacedOn(node), pod.Version}); !c.overtaken(assumption) {
		c.assumed[pod.UID] = assumption
		c.place(assumption.pod)
		delete(c.nominated, pod.UID)
		delete(c.nominees, pod.UID)
	}
}

// AssumeTentatively is Assume, if Forget could undo that without a trace. It reports whether it could.
func (c *Cluster) AssumeTentatively(owner Owner, pod *object.PendingPod, node string, volumes []ClaimPlan) bool {
	_, assumed := c.assumed[pod.UID]
	_, nominated := c.nominated[pod.UID]
	if assumed || nominated || len(c.holdsByPod[pod.UID]) > 0 {
		return false
	}
	for _, plan := range volumes {
		if c.heldVolumes[plan.Volume] != nil || c.heldClaims[Key{Namespace: pod.Namespace, Name: plan.Claim}] != nil {
			return false
		}
	}
	c.Assume(owner, pod, node, volumes)
	return true
}

// Forget withdraws a pod's assumption and frees its planned volumes.
func (c *Cluster) Forget(uid types.UID) {
	for len(c.holdsByPod[uid]) > 0 {
		c.dropHold(c.holdsByPod[uid][0])
	}
	if assumption, ok := c.assumed[uid]; ok {
		c.settle(uid)
		c.refreshNominee(assumption.pod.Key, uid)
	}
}

// AssumedBy reports whether owner, and no other, has assumed the pod or its volumes.
func (c *Cluster) AssumedBy(owner Owner, uid types.UID) bool {
	if assumption, ok := c.assumed[uid]; ok {
		return assumption.owner == owner
	}
	holds := c.holdsByPod[uid]
	return len(holds) > 0 && holds[0].owner == owner
}

// Nominate overrides the nominated node in pod's status. Empty means none.
func (c *Cluster) Nominate(owner Owner, pod *object.PendingPod, node string) {
	if nomination := (intention{owner, pod.NominatedTo(node), pod.Version}); !c.overtaken(nomination) {
		c.nominated[pod.UID] = nomination
		c.refreshNominee(pod.Key, pod.UID)
	}
}

// Release withdraws all that owner reported.
func (c *Cluster) Release(owner Owner) {
	c.dropIntentions(func(i intention) bool { return i.owner == owner }, func(h *hold) bool { return h.owner == owner })
}

// dropOvertakenIntentions follows a list, which can skip a pod's whole life.
func (c *Cluster) dropOvertakenIntentions() { c.dropIntentions(c.overtaken, c.holdOvertaken) }

func (c *Cluster) dropIntentions(ended func(intention) bool, released func(*hold) bool) {
	for uid, assumption := range c.assumed {
		if ended(assumption) {
			c.settle(uid)
			c.refreshNominee(assumption.pod.Key, uid)
		}
	}
	for uid, nomination := range c.nominated {
		if ended(nomination) {
			delete(c.nominated, uid)
			c.refreshNominee(nomination.pod.Key, uid)
		}
	}
	for _, holds := range []iter.Seq[*hold]{maps.Values(c.heldVolumes), maps.Values(c.heldClaims)} {
		for h := range holds {
			if released(h) {
				c.dropHold(h)
			}
		}
	}
}

// Assumptions counts the assumed pods and the volumes and claims held for pods.
func (c *Cluster) Assumptions() int { return len(c.assumed) + len(c.heldVolumes) + len(c.heldClaims) }

// Nominees yields the pods that wait for room on their NominatedNode.
func (c *Cluster) Nominees() iter.Seq[*object.Pod] { return maps.Values(c.nominees) }

// Observed reports whether the watch has already shown pod bound or gone.
func (c *Cluster) Observed(pod *object.PendingPod) bool {
	return c.overtaken(intention{pod: pod.Pod, version: pod.Version})
}

// overtaken reports whether the watch has already shown the pod bound or gone.
func (c *Cluster) overtaken(i intention) bool {
	if stored := c.records[kinds.Pod][i.pod.Key].Pod(); stored != nil && stored.UID == i.pod.UID {
		return stored.NodeName != ""
	}
	return c.Reflects(kinds.Pod, i.version)
}

// settle ends what schedulers reported about a pod, but for its holds.
func (c *Cluster) settle(uid types.UID) {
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

// holdOvertaken reports whether the watch has shown the held object change or
// go since the plan read it. Either the plan was carried out, or it now cannot be.
func (c *Cluster) holdOvertaken(h *hold) bool {
	kind, key := kinds.PersistentVolumeClaim, h.claim
	if h.volume != "" {
		kind, key = kinds.PersistentVolume, Key{Name: h.volume}
	}
	if stored := c.Lookup(kind, key); stored.Exists() {
		order, err := resourceversion.CompareResourceVersion(stored.Version(), h.version)
		// A volume that names a claim needs no hold, and no write may come to end one.
		return err == nil && order > 0 || h.volume != "" && stored.Volume().Spec.ClaimRef != nil
	}
	return c.Reflects(kind, h.version)
}

func (c *Cluster) addHold(h *hold) {
	if h.volume == "" {
		c.dropHold(c.heldClaims[h.claim])
	} else {
		c.dropHold(c.heldVolumes[h.volume])
	}
	c.indexHold(h, true)
}

func (c *Cluster) dropHold(h *hold) {
	if h != nil {
		c.indexHold(h, false)
		c.notify(Change{Released: true})
	}
}

func (c *Cluster) indexHold(h *hold, add bool) {
	putInList(c.holdsByPod, h.pod, h, add)
	if h.volume == "" {
		claim := c.PVC(h.claim)
		c.indexPVC(claim, false)
		put(c.heldClaims, h.claim, h, add)
		c.indexPVC(claim, true)
		return
	}
	volume := c.Volume(h.volume)
	c.indexVolume(volume, false)
	put(c.heldVolumes, h.volume, h, add)
	c.indexVolume(volume, true)
}

func put[K comparable, V any](m map[K]V, key K, value V, add bool) {
	if add {
		m[key] = value
	} else {
		delete(m, key)
	}
}
