// Package volumerestrictions keeps pods from sharing what only one may use:
// ReadWriteOncePod claims, and inline disks on one node.
package volumerestrictions

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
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
			locked.AddAll(c.Cluster.LockHolders(object.DiskLock{DiskID: lock.DiskID}))
			if !lock.Shared {
				locked.AddAll(c.Cluster.LockHolders(object.DiskLock{DiskID: lock.DiskID, Shared: true}))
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
func usersOf(c *cluster.Cluster, use object.PVCRef) []*object.Pod {
	var users []*object.Pod
	for user := range c.PVCUsers(use.Key) {
		if slices.Contains(user.PVCs, use) {
			users = append(users, user)
		}
	}
	return users
}

func hasLocks(pod *object.Pod) bool {
	return slices.ContainsFunc(pod.InlineDisks, func(disk object.InlineDisk) bool { return len(disk.Locks) > 0 })
}

// singlePod reports whether use names a ReadWriteOncePod claim.
func singlePod(c *cluster.Cluster, use object.PVCRef) bool {
	claim := c.PVC(use.Key)
	return !use.Ephemeral && claim != nil && slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
}

func namesClaim(pod *object.Pod, name string) bool {
	return slices.ContainsFunc(pod.PVCs, func(use object.PVCRef) bool { return !use.Ephemeral && use.Name == name })
}

// lockSet holds a pod's locks on inline disks.
type lockSet sets.Set[object.DiskLock]

func locksOf(pod *object.Pod) lockSet {
	locks := lockSet{}
	for _, disk := range pod.InlineDisks {
		for _, lock := range disk.Locks {
			locks[lock] = sets.Empty{}
		}
	}
	return locks
}

// clashes reports whether pod locks one of the same disks, unless both share it.
func (s lockSet) clashes(pod *object.Pod) bool {
	for _, disk := range pod.InlineDisks {
		for _, lock := range disk.Locks {
			_, exclusive := s[object.DiskLock{DiskID: lock.DiskID}]
			_, shared := s[object.DiskLock{DiskID: lock.DiskID, Shared: true}]
			if exclusive || shared && !lock.Shared {
				return true
			}
		}
	}
	return false
}

func locksClash(a, b *object.Pod) bool {
	if len(b.InlineDisks) < len(a.InlineDisks) {
		a, b = b, a
	}
	return len(a.InlineDisks) > 0 && locksOf(a).clashes(b)
}

// Hint implements rule.QueueingHinter.
func (Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	gone := e.Vanished(c)
	if pod := e.Departed(); pod != nil {
		gone = []*object.Pod{pod}
	}
	if !slices.ContainsFunc(gone, (*object.Pod).HasVolumes) {
		return rule.Either(rule.NodeAdded(e), rule.OwnPVC(e))
	}
	locks := lockSet{}
	claims := sets.New[cluster.Key]()
	nomineeClaims := sets.New[string]() // kube-scheduler compares these across namespaces
	for _, other := range gone {
		maps.Copy(locks, locksOf(other))
		for _, use := range other.PVCs {
			claims.Insert(use.Key)
			if other.NodeName == "" && !use.Ephemeral {
				nomineeClaims.Insert(use.Name)
			}
		}
	}
	freed := func(use object.PVCRef) bool { return claims.Has(use.Key) || nomineeClaims.Has(use.Name) }
	return rule.When("a pod that held one of the pod's volumes left", func(pod *object.PendingPod) bool {
		return locks.clashes(pod.Pod) || slices.ContainsFunc(pod.PVCs, freed)
	})
}
