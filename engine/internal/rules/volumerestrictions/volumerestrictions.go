// Package volumerestrictions keeps pods from sharing what only one may use:
// ReadWriteOncePod claims, and inline disks on one node.
package volumerestrictions

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Rule is VolumeRestrictions.
type Rule struct{}

// Name implements rule.Rule.
func (Rule) Name() string { return "VolumeRestrictions" }

// PreFilter implements rule.PreFilter.
func (Rule) PreFilter(c *rule.Cycle) ([]string, string) {
	for _, use := range c.Pod.PVCs {
		if !use.Ephemeral && c.Cluster.PVC(use.Key) == nil {
			return nil, rule.PVCNotFound(use.Name)
		}
	}
	return nil, ""
}

var (
	diskConflict = rule.NewStatus(rule.Unschedulable, "node(s) had no available disk")
	claimInUse   = rule.NewStatus(rule.Unschedulable,
		"node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod")
)

// Filter implements rule.Filter.
func (Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if !c.Pod.HasVolumes() {
		return
	}
	locked := c.Set()
	for _, disk := range c.Pod.InlineDisks {
		for _, lock := range disk.Locks {
			locked.AddAll(c.Cluster.LockHolders(cluster.DiskLock{DiskID: lock.DiskID}))
			if !lock.Shared {
				locked.AddAll(c.Cluster.LockHolders(cluster.DiskLock{DiskID: lock.DiskID, Shared: true}))
			}
		}
	}
	statuses.Reject(locked, diskConflict.Code, diskConflict.Reasons...)

	for _, use := range c.Pod.PVCs {
		if singlePod(c.Cluster, use) && len(usersOf(c.Cluster, use)) > 0 {
			statuses.Reject(statuses.Open, claimInUse.Code, claimInUse.Reasons...)
			return
		}
	}
}

// usersOf returns the placed pods that mount a claim by name.
func usersOf(c *cluster.Cluster, use cluster.PVCRef) []*cluster.Pod {
	var users []*cluster.Pod
	for user := range c.PVCUsers(use.Key) {
		if slices.Contains(user.PVCs, use) {
			users = append(users, user)
		}
	}
	return users
}

func hasLocks(pod *cluster.Pod) bool {
	return slices.ContainsFunc(pod.InlineDisks, func(disk cluster.InlineDisk) bool { return len(disk.Locks) > 0 })
}

// singlePod reports whether use names a ReadWriteOncePod claim.
func singlePod(c *cluster.Cluster, use cluster.PVCRef) bool {
	claim := c.PVC(use.Key)
	return !use.Ephemeral && claim != nil && slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
}

func namesClaim(pod *cluster.Pod, name string) bool {
	return slices.ContainsFunc(pod.PVCs, func(use cluster.PVCRef) bool { return !use.Ephemeral && use.Name == name })
}

func locksClash(a, b *cluster.Pod) bool {
	for _, x := range a.InlineDisks {
		for _, y := range b.InlineDisks {
			for _, lock := range x.Locks {
				if slices.ContainsFunc(y.Locks, func(other cluster.DiskLock) bool {
					return lock.DiskID == other.DiskID && (!lock.Shared || !other.Shared)
				}) {
					return true
				}
			}
		}
	}
	return false
}

// Hint implements rule.QueueingHinter.
func (Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	gone := e.Vanished(c)
	if pod := e.Departed(); pod != nil {
		gone = []*cluster.Pod{pod}
	}
	if !slices.ContainsFunc(gone, (*cluster.Pod).HasVolumes) {
		return rule.Either(rule.NodeAdded(e), rule.OwnPVC(e))
	}
	return rule.When("a pod that held one of the pod's volumes left", func(pod *cluster.PendingPod) bool {
		return slices.ContainsFunc(gone, func(other *cluster.Pod) bool {
			nominee := other.NodeName == ""
			return locksClash(pod.Pod, other) || slices.ContainsFunc(pod.PVCs, func(use cluster.PVCRef) bool {
				return other.Mounts(use.Key) || nominee && namesClaim(other, use.Name)
			})
		})
	})
}
