package volumeplan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// unboundVolumes are the volumes that are Released or Available, by name.
type unboundVolumes []*object.Volume

// CycleNote implements rule.Note.
func (unboundVolumes) CycleNote() {}

func unboundOf(c *rule.Cycle, class string) unboundVolumes {
	return rule.Once(c, "unbound volumes "+class, func() (volumes unboundVolumes) {
		for record := range c.Cluster.Records(kinds.PersistentVolume) {
			v := record.Volume()
			if v.Class == class && v.DeletionTimestamp == nil && (v.Free() || v.Status.Phase == corev1.VolumeReleased) {
				volumes = append(volumes, v)
			}
		}
		slices.SortFunc(volumes, func(a, b *object.Volume) int { return cmp.Compare(a.Name, b.Name) })
		return volumes
	})
}

// wants is what a claim asks of a volume of its class.
type wants struct {
	size int64
	*volumeFilter
}

func wantsOf(claim *corev1.PersistentVolumeClaim) wants {
	parser := pvcParser{filters: map[filterKey]*volumeFilter{}}
	filter := parser.filterOf(claim, storagehelpers.GetPersistentVolumeClaimClass(claim))
	return wants{claim.Spec.Resources.Requests.Storage().Value(), filter}
}

// against says why volume does not suit, or "" if it does.
func (w wants) against(volume *object.Volume) string {
	switch {
	case volume.Size < w.size:
		return "has only " + bytes(volume.Size).String()
	case volume.Traits.Block != w.traits.Block:
		return "has another volumeMode"
	case volume.Traits.AttributesClass != w.traits.AttributesClass:
		return "has another volumeAttributesClassName"
	case w.traits.Modes&^volume.Traits.Modes != 0:
		return fmt.Sprintf("has the access modes %v", volume.Spec.AccessModes)
	case !w.selector.Matches(labels.Set(volume.Labels)):
		return "is left out by the claim's selector " + w.selector.String()
	}
	return ""
}

// nearest names the largest of the free volumes that do not suit, or returns "".
func (w wants) nearest(volumes []*object.Volume) string {
	volumes = slices.DeleteFunc(slices.Clone(volumes), func(v *object.Volume) bool {
		return !v.Free() || w.against(v) == ""
	})
	if len(volumes) == 0 {
		return ""
	}
	largest := slices.MaxFunc(volumes, cluster.CompareVolumes)
	return "volume " + largest.Name + " " + w.against(largest)
}

// nameReleased adds to finding one of volumes that is Released and suits claim.
// One that was bound to an earlier claim of the same name comes first. It reports whether there is any.
func nameReleased(claim *corev1.PersistentVolumeClaim, volumes []*object.Volume, finding *rule.Finding) bool {
	w := wantsOf(claim)
	var volume *object.Volume
	own := false
	for _, v := range volumes {
		earlier, claimed := v.Claimant()
		suits := claimed && v.Status.Phase == corev1.VolumeReleased && w.against(v) == ""
		if suits && !own && (volume == nil || earlier == kinds.KeyOf(claim)) {
			volume = v
			own = earlier == kinds.KeyOf(claim)
		}
	}
	if volume == nil {
		return false
	}
	earlier, _ := volume.Claimant()
	text := fmt.Sprintf("clear the stale uid from the claimRef of volume %s, so that claim %s gets it with its data",
		volume.Name, claim.Name)
	change := rule.Update(text, volume.PersistentVolume, func(v *corev1.PersistentVolume) { v.Spec.ClaimRef.UID = "" })
	change.Effects = bind(claim, volume)
	if !own {
		// Binding it would hand the data of one claim to another.
		text = fmt.Sprintf("save and wipe the data that claim %s left on volume %s, and then clear its claimRef",
			earlier, volume.Name)
		change = rule.Change{Text: text, Effects: change.Effects, Drastic: true}
	}
	finding.Cause = volumeReleased
	finding.Text += "; volume " + volume.Name + " would suit it, but is Released with a stale claimRef"
	finding.Objects = append(finding.Objects, rule.RefTo(volume.PersistentVolume))
	finding.Changes = slices.Insert(finding.Changes, 0, change)
	return true
}

// bind is what the PersistentVolume controller does with a volume that is set aside for claim.
func bind(claim *corev1.PersistentVolumeClaim, volume *object.Volume) []rule.Edit {
	return rule.Update("", claim, func(bound *corev1.PersistentVolumeClaim) {
		bound.Spec.VolumeName = volume.Name
		metav1.SetMetaDataAnnotation(&bound.ObjectMeta, storagehelpers.AnnBindCompleted, "yes")
	}).Edits
}

// nameTaken adds to finding, if the last of pvcs would get a volume by choosing first, which of the others
// takes that one. kube-scheduler serves the smallest claim first, and never goes back.
func (p *Planner) nameTaken(c *rule.Cycle, node *cluster.Node, pvcs []UnboundPVC, finding *rule.Finding) bool {
	last := len(pvcs) - 1
	reordered := newSolver(c.Context, slices.Concat(pvcs[last:], pvcs[:last]), p.exact)
	asGiven := newSolver(c.Context, pvcs[:last], p.exact)
	if last == 0 || pvcs[0].Selected || !reordered.solve(node).bindable() || !asGiven.solve(node).bindable() {
		return false
	}
	volume := reordered.choices[0].volume
	taker := slices.IndexFunc(asGiven.choices, func(chosen choice) bool { return chosen.volume == volume })
	if volume == nil || taker < 0 {
		return false
	}
	claim := pvcs[last].Object
	text := fmt.Sprintf("set volume %s aside for claim %s with a claimRef", volume.Name, claim.Name)
	finding.Cause = volumeTaken
	finding.Text += fmt.Sprintf(", since claim %s chooses first and takes volume %s, though another would do for it",
		pvcs[taker].Object.Name, volume.Name)
	finding.Objects = append(finding.Objects, rule.RefTo(pvcs[taker].Object), rule.RefTo(volume.PersistentVolume))
	finding.Changes = []rule.Change{rule.Update(text, volume.PersistentVolume, func(v *corev1.PersistentVolume) {
		v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
	})}
	return true
}

// listedTwice is the finding for a claim that fails only at the pod's second mention of it.
func listedTwice(c *rule.Cycle, pvc *UnboundPVC) rule.Finding {
	name := pvc.Object.Name
	text := "list claim " + name + " once in the pod's volumes, and use that volume in every mount"
	// Berth does not keep the mounts' paths, which a patch would need.
	once := rule.Update(text, c.Pod.Object, func(pod *corev1.Pod) {
		seen := false
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			mentions := v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == name
			again := mentions && seen
			seen = seen || mentions
			return again
		})
	}).AsOutcome()
	return rule.Finding{
		Cause: claimListedTwice, Subject: pvc.Class, Objects: pvc.refs(), Changes: []rule.Change{once},
		Text: "has no free volume for the pod's second mention of claim " + name +
			", which kube-scheduler takes for another claim",
	}
}

func after(text, more string) string { return text + prose.If(more != "", "; "+more) }
