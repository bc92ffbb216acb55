package volumelimits

import (
	"cmp"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

const (
	volumeDetaching        rule.Reason = "VolumeDetaching"
	attachmentCountedTwice rule.Reason = "AttachmentCountedTwice"
)

// Detaching returns, by name, node's VolumeAttachments of the pod's drivers that no pod will go on using.
func Detaching(c *rule.Cycle, node *cluster.Node) []*storagev1.VolumeAttachment {
	return unusedBy(c, node, slices.DeleteFunc(slices.Clone(node.Pods), c.Leaving))
}

func unusedBy(c *rule.Cycle, node *cluster.Node, pods []*object.Pod) []*storagev1.VolumeAttachment {
	attachments := c.Cluster.Attachments(node.Name)
	if len(attachments) == 0 {
		return nil
	}
	drivers := driversOf(c.Cluster.DistinctDisks(nil, csiDisk, c.Pod.Pod))
	mounted := sets.New(c.Cluster.DistinctDisks(nil, csiDisk, pods...)...)
	unused := slices.DeleteFunc(slices.Clone(attachments), func(attachment *storagev1.VolumeAttachment) bool {
		disk := attachedDisk(c.Cluster, attachment)
		return !slices.Contains(drivers, disk.Driver) || mounted.Has(disk)
	})
	slices.SortFunc(unused, func(a, b *storagev1.VolumeAttachment) int { return cmp.Compare(a.Name, b.Name) })
	return unused
}

// nameDetaching adds to finding the attachments that hold slots for no pod. If they hold
// all that the node lacks, they become the cause.
func nameDetaching(c *rule.Cycle, node *cluster.Node, disks []object.DiskID, lacking int32, finding *rule.Finding) {
	var names, own []string
	var refs []rule.Ref
	var detach rule.Change
	for _, attachment := range unusedBy(c, node, node.Pods) {
		disk := attachedDisk(c.Cluster, attachment)
		if disk.Driver != finding.Subject {
			continue
		}
		if slices.Contains(disks, disk) {
			own = append(own, *attachment.Spec.Source.PersistentVolumeName)
		}
		names = append(names, attachment.Name)
		refs = append(refs, rule.RefTo(attachment))
		detach.Effects = append(detach.Effects, rule.Edit{Old: attachment})
	}
	if len(names) == 0 {
		return
	}
	attachments := "VolumeAttachment " + prose.List(names)
	cause := volumeDetaching
	text := "it counts " + attachments + ", which no pod there uses any more"
	if len(own) > 0 {
		cause = attachmentCountedTwice
		text = "kube-scheduler counts the pod's own volume " + prose.List(own) + " twice until it is detached"
	}
	finding.Objects = refs[:min(len(refs), rule.MaxMoves)]
	if len(names) < int(lacking) {
		finding.Detail += "; " + text
		return
	}
	detach.Text = "wait for " + attachments + " to be detached"
	finding.Cause = cause
	finding.Text += ", since " + text
	finding.Changes = []rule.Change{detach}
}
