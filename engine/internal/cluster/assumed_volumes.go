package cluster

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// ClaimPlan binds one PVC to a PV or, without one, has it provisioned.
// The versions are those that the plan read.
type ClaimPlan struct {
	Claim, ClaimVersion   string
	Volume, VolumeVersion string
	// ClaimUID tells the PVC from a later one of its name. Empty means the present one.
	ClaimUID types.UID
}

// assumedVolume is a ClaimPlan that a scheduler is carrying out.
type assumedVolume struct {
	owner    Owner
	pod      types.UID
	claim    Key
	claimUID types.UID // empty if unknown
	volume   string    // empty if the PVC is to be provisioned
	node     string
	version  string // of the PV if there is one, else of the PVC
}

func (c *Cluster) newAssumedVolume(owner Owner, pod *object.PendingPod, node string, plan ClaimPlan) *assumedVolume {
	v := &assumedVolume{
		owner: owner, pod: pod.UID, node: node,
		claim: Key{Namespace: pod.Namespace, Name: plan.Claim}, claimUID: plan.ClaimUID,
		volume: plan.Volume, version: plan.VolumeVersion,
	}
	if claim := c.PVC(v.claim); claim != nil && v.claimUID == "" {
		v.claimUID = claim.UID
	}
	if plan.Volume == "" {
		v.version = plan.ClaimVersion
	}
	return v
}

// volumeObserved reports whether the watch has shown the PV or PVC change or go
// since the plan read it. Either the plan was carried out, or it now cannot be.
func (c *Cluster) volumeObserved(v *assumedVolume) bool {
	kind, key := kinds.PersistentVolumeClaim, v.claim
	if v.volume != "" {
		kind, key = kinds.PersistentVolume, Key{Name: v.volume}
	}
	stored := c.Lookup(kind, key)
	if !stored.Exists() {
		return c.Reflects(kind, v.version)
	}
	changed := v.version != "" && kinds.Newer(stored.Version(), v.version)
	// A PV that names a claim need not be assumed, and no write may come to end that.
	return changed || v.volume != "" && stored.Volume().Spec.ClaimRef != nil
}

// assumeVolume replaces an earlier assumption about the same PV or PVC.
func (c *Cluster) assumeVolume(v *assumedVolume) {
	if v.volume == "" {
		c.forgetVolume(c.assumedPVCs[v.claim])
	} else {
		c.forgetVolume(c.assumedPVs[v.volume])
	}
	c.indexAssumedVolume(v, true)
}

func (c *Cluster) forgetVolume(v *assumedVolume) {
	if v != nil {
		c.indexAssumedVolume(v, false)
		c.notify(Change{Released: true})
	}
}

// indexAssumedVolume takes the PV or PVC out of the indexes and puts it back, since where it belongs has changed.
func (c *Cluster) indexAssumedVolume(v *assumedVolume, add bool) {
	putInList(c.assumedVolumes, v.pod, v, add)
	if v.volume == "" {
		claim := c.PVC(v.claim)
		c.indexPVC(claim, false)
		put(c.assumedPVCs, v.claim, v, add)
		c.indexPVC(claim, true)
		return
	}
	volume := c.Volume(v.volume)
	c.indexVolume(volume, false)
	put(c.assumedPVs, v.volume, v, add)
	c.indexVolume(volume, true)
}
