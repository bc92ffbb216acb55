package volumelimits

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

var limitExceeded = rule.NewStatus(rule.Unschedulable, "node(s) exceed max volume count")

// Slots is one driver's attach limit on each node, and how to count against it.
type Slots struct {
	// Rule names the rule. Its Slots share one inventory, so they must all count alike.
	Rule string
	// Identify returns the identity under which a disk counts, or the zero DiskID.
	Identify func(*object.Pod, object.Disk) object.DiskID
	// CountAttached also counts the disks that VolumeAttachments show and no pod mounts.
	CountAttached bool

	Driver string
	// Limits is a column, which holds for the Limited nodes.
	Limits  []int32
	Limited nodeset.Set
}

func (s Slots) ofDriver(disks []object.DiskID) []object.DiskID {
	return slices.DeleteFunc(slices.Clone(disks), func(disk object.DiskID) bool { return disk.Driver != s.Driver })
}

func (s Slots) exceeded(node nodeset.ID, held, needed int32) bool {
	return needed > 0 && held+needed > s.Limits[node]
}

// Reject rejects the nodes that lack the slots for the driver's share of disks.
// A disk that a node's pods already mount needs none.
func (s Slots) Reject(c *rule.Cycle, statuses *rule.NodeStatuses, disks []object.DiskID) {
	inventory := c.Cluster.Inventory(s.Rule, lister(c.Cluster, s.Identify, s.CountAttached))
	held := inventory.Counts(s.Driver).Expand(c.Int32s())
	disks = s.ofDriver(disks)
	wanted := int32(len(disks))

	// Few nodes are near their limit, so only those are searched for the pod's disks.
	full := c.Set()
	for id, limit := range s.Limits[:len(held)] {
		if held[id]+wanted > limit {
			full.Add(nodeset.ID(id))
		}
	}
	full.Intersect(s.Limited).Intersect(statuses.Open)
	if full.Empty() {
		return
	}
	mounted := c.Int32s()
	for _, disk := range disks {
		for id := range inventory.Holders(disk).All() {
			mounted[id]++
			if !s.exceeded(id, held[id], wanted-mounted[id]) {
				full.Remove(id)
			}
		}
	}
	statuses.Reject(full, limitExceeded.Code, limitExceeded.Reasons...)
}

// lister lists the distinct disks that a node holds. kube-scheduler counts a
// disk that is only attached again for a pod that wants it, so such a disk gets
// an identity that no pod's disk has.
func lister(
	c *cluster.Cluster, identify func(*object.Pod, object.Disk) object.DiskID, countAttached bool,
) func(*cluster.Node) []object.DiskID {
	return func(node *cluster.Node) []object.DiskID {
		disks := c.DistinctDisks(nil, identify, node.Pods...)
		if !countAttached {
			return disks
		}
		attached := attachedDisks(c, node)
		if len(attached) == 0 {
			return disks
		}
		listed := sets.New(disks...)
		for _, disk := range attached {
			if !listed.Has(disk) {
				disks = append(disks, object.DiskID{Driver: disk.Driver, Handle: "\x01" + disk.Handle})
			}
		}
		return disks
	}
}

// attachedDisks lists the distinct disks of node's VolumeAttachments.
func attachedDisks(c *cluster.Cluster, node *cluster.Node) []object.DiskID {
	var disks []object.DiskID
	seen := sets.New[object.DiskID]()
	for _, attachment := range c.Attachments(node.Name) {
		disk := attachedDisk(c, attachment)
		if disk != (object.DiskID{}) && !seen.Has(disk) {
			seen.Insert(disk)
			disks = append(disks, disk)
		}
	}
	return disks
}

// attachedDisk is zero unless the attachment is of a CSI volume that exists.
func attachedDisk(c *cluster.Cluster, attachment *storagev1.VolumeAttachment) object.DiskID {
	volume := c.Volume(*attachment.Spec.Source.PersistentVolumeName)
	if volume == nil || volume.Spec.CSI == nil {
		return object.DiskID{}
	}
	return object.DiskID{Driver: attachment.Spec.Attacher, Handle: volume.Spec.CSI.VolumeHandle}
}

// SlotHint is the hint for events that change which disks, as pick identifies
// them, a node holds or a pod wants.
func SlotHint(c *cluster.Cluster, e rule.Event, pick func(*object.Pod, object.Disk) object.DiskID) rule.Hint {
	switch key := e.Key(); e.Kind() {
	case kinds.Pod:
		if gone := e.Departed(); gone != nil && gone.HasVolumes() {
			return rule.Always("a pod with volumes left its node")
		}
		if was, now := e.Pods(); now != nil && now.HasVolumes() && !rule.SamePlace(was, now) {
			brought := sets.New(c.DistinctDisks(nil, pick, now)...)
			return rule.When("a pod brought one of the pod's disks to a node", func(pod *object.PendingPod) bool {
				return brought.HasAny(c.DistinctDisks(nil, pick, pod.Pod)...)
			})
		}
	case kinds.PersistentVolumeClaim:
		was, now := rule.Objects[*corev1.PersistentVolumeClaim](e)
		switch {
		case was != nil && now != nil && pick(nil, c.DiskOf(was)) == pick(nil, c.DiskOf(now)):
			if !equality.Semantic.DeepEqual(was.OwnerReferences, now.OwnerReferences) {
				return rule.OwnPVC(e)
			}
		case inUse(c, key):
			return rule.Always("a claim that a placed pod mounts changed")
		default:
			return rule.OwnPVC(e)
		}
	case kinds.PersistentVolume:
		was, now := e.Old.Volume(), e.New.Volume()
		if was != nil && now != nil && was.Disk == now.Disk {
			return nil
		}
		if c.VolumeInUse(key.Name) || anyNominee(c, func(pod *object.Pod) bool { return len(pod.PVCs) > 0 }) {
			return rule.Always("a volume in use came or went")
		}
		return rule.When("the pod's volume came or went", func(pod *object.PendingPod) bool {
			return rule.AnyPVC(c, pod, func(claim *corev1.PersistentVolumeClaim) bool {
				return claim.Spec.VolumeName == key.Name
			})
		})
	case kinds.StorageClass:
		was, now := rule.Objects[*storagev1.StorageClass](e)
		if was != nil && (now == nil || now.Provisioner != was.Provisioner) {
			return rule.Always("a class went, so its unbound claims no longer count")
		}
	default:
		return rule.NodeAdded(e)
	}
	return nil
}

func inUse(c *cluster.Cluster, claim cluster.Key) bool {
	return len(c.PVCUsers(claim)) > 0 || anyNominee(c, func(pod *object.Pod) bool { return pod.Mounts(claim) })
}

func anyNominee(c *cluster.Cluster, test func(*object.Pod) bool) bool {
	for pod := range c.Nominees() {
		if test(pod) {
			return true
		}
	}
	return false
}
