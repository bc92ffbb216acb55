package volumeplan

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// ExplainWants names the unbound claims that node cannot serve. It gives the
// solver one more claim at a time, and sets aside each that makes it fail.
func (p *Planner) ExplainWants(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	wants := Of(c).Wants
	var served []Want
	for _, want := range wants {
		if want.Selected && want.SelectedNode != node.Name {
			findings = append(findings, selectedElsewhere(c, want))
			want.Selected = false // to learn what would happen next
		}
		switch verdict := newSolver(append(slices.Clip(served), want), p.careful).solve(node); {
		case verdict == Fits:
			served = append(served, want)
		case verdict != NoVolume && verdict != PinnedElsewhere:
			findings = append(findings, noRoom(node, want, wants))
		case want.setAside() != nil && !want.repeat:
			findings = append(findings, outOfReach(c, node, want.Claim, want.setAside()))
		default:
			findings = append(findings, noVolume(node, want))
		}
	}
	return findings
}

// setAside returns the reserved volume that the claim will take, if any.
func (w *Want) setAside() *cluster.Volume {
	if at := slices.IndexFunc(w.Reserved, w.holds); at >= 0 && !w.Selected {
		return w.Reserved[at]
	}
	return nil
}

func (w *Want) refs() []rule.Ref {
	return []rule.Ref{rule.RefTo(w.Claim), {Kind: kinds.StorageClass, Key: cluster.Key{Name: w.Class}}}
}

func bytes(size int64) *resource.Quantity {
	if size%1024 != 0 {
		return resource.NewQuantity(size, resource.DecimalSI)
	}
	return resource.NewQuantity(size, resource.BinarySI)
}

func unselect(want Want) rule.Change {
	return rule.Update("remove the annotation "+storagehelpers.AnnSelectedNode+" from claim "+want.Claim.Name, want.Claim,
		func(claim *corev1.PersistentVolumeClaim) { delete(claim.Annotations, storagehelpers.AnnSelectedNode) })
}

func selectedElsewhere(c *rule.Cycle, want Want) rule.Finding {
	finding := rule.Finding{
		Text:    fmt.Sprintf("is not %s, for which claim %s is being provisioned", want.SelectedNode, want.Claim.Name),
		Objects: want.refs(),
	}
	if c.Cluster.NodeNamed(want.SelectedNode) == nil {
		finding.Text = fmt.Sprintf("the selected-node annotation of claim %s names %s, which is gone", want.Claim.Name, want.SelectedNode)
		finding.WholePod = true
	}
	// Otherwise the choice is a scheduler's, which it has not written yet.
	if metav1.HasAnnotation(want.Claim.ObjectMeta, storagehelpers.AnnSelectedNode) {
		finding.Changes = []rule.Change{unselect(want)}
	}
	return finding
}

func noVolume(node *cluster.Node, want Want) rule.Finding {
	finding := rule.Finding{
		Text:    "has no free volume for " + prose.If(want.repeat, "the pod's second mention of ") + "claim " + want.Claim.Name,
		Detail:  fmt.Sprintf("needs %s of class %s", bytes(want.Size), want.Class),
		Objects: want.refs(),
	}
	var largest *cluster.Volume
	for _, segment := range node.Segments {
		if segment.Class == want.Class && segment.Reading != cluster.ByLabelsOnly && len(segment.Volumes) > 0 {
			if last := segment.Volumes[len(segment.Volumes)-1]; largest == nil || cluster.CompareVolumes(last, largest) > 0 {
				largest = last
			}
		}
	}
	switch {
	case want.Provisions:
		finding.Text = fmt.Sprintf("is outside the allowedTopologies of class %s, for claim %s", want.Class, want.Claim.Name)
		finding.Detail = want.Topology.String()
	case largest == nil:
	case largest.Size < want.Size:
		finding.Detail += fmt.Sprintf("; the largest, %s, has %s", largest.Name, bytes(largest.Size))
	case want.Accepts(largest):
		finding.Detail += "; the pod's other claims take what would suit it"
	default:
		finding.Detail += fmt.Sprintf("; %s has other modes, labels or attributes", largest.Name)
	}

	change := rule.Create(fmt.Sprintf("add a %s volume of class %s on %s", bytes(want.Size), want.Class, node.Name), volumeFor(node, want))
	if want.Selected { // such a claim takes no existing volume
		first := unselect(want)
		change = rule.Change{Text: first.Text + " and " + change.Text, Edits: append(first.Edits, change.Edits...)}
	}
	finding.Changes = []rule.Change{change}
	return finding
}

// volumeFor is a volume on node that is set aside for the claim. Its source is for a person to add.
func volumeFor(node *cluster.Node, want Want) *corev1.PersistentVolume {
	in := func(key, value string) []corev1.NodeSelectorRequirement {
		return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
	}
	term := corev1.NodeSelectorTerm{MatchFields: in(metav1.ObjectNameField, node.Name)}
	if hostname, ok := node.Labels[corev1.LabelHostname]; ok {
		term = corev1.NodeSelectorTerm{MatchExpressions: in(corev1.LabelHostname, hostname)}
	}
	claim := want.Claim
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name + "-" + node.Name + prose.If(want.repeat, "-again")},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: want.Class, Capacity: corev1.ResourceList{corev1.ResourceStorage: *bytes(want.Size)},
			AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode, VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName,
			ClaimRef:     &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}},
		},
	}
}

// noRoom suggests one pool that holds all of the pod's claims of the class.
func noRoom(node *cluster.Node, want Want, wants []Want) rule.Finding {
	var own []cluster.Key
	var total, largest int64
	for _, w := range wants {
		if w.Class == want.Class && !w.repeat {
			own, total, largest = append(own, kinds.KeyOf(w.Claim)), total+w.Size, max(largest, w.Size)
		}
	}
	finding := rule.Finding{
		Text:    "lacks storage capacity for claim " + want.Claim.Name,
		Detail:  fmt.Sprintf("the pod needs %s of class %s", bytes(total), want.Class),
		Objects: want.refs(),
	}
	pool, promised := roomiest(node, want.Class, own)
	if pool == nil {
		topology := node.Labels
		if hostname, ok := topology[corev1.LabelHostname]; ok {
			topology = map[string]string{corev1.LabelHostname: hostname}
		}
		finding.Detail += "; no CSIStorageCapacity covers the node"
		finding.Changes = []rule.Change{rule.Create(fmt.Sprintf("give %s a pool of class %s with %s free", node.Name, want.Class, bytes(total)),
			&storagev1.CSIStorageCapacity{
				ObjectMeta:       metav1.ObjectMeta{Namespace: want.Claim.Namespace, Name: want.Class + "-" + node.Name},
				StorageClassName: want.Class, NodeTopology: &metav1.LabelSelector{MatchLabels: topology}, Capacity: bytes(total),
			})}
		return finding
	}

	finding.Detail += "; pool " + pool.Object.Name
	if pool.Capacity < math.MaxInt64 {
		finding.Detail += " has " + bytes(pool.Capacity).String()
	}
	if pool.Largest < largest && pool.Largest != pool.Capacity {
		finding.Detail += " for volumes up to " + bytes(max(pool.Largest, 0)).String()
	}
	if promised > 0 {
		finding.Detail += ", with " + bytes(promised).String() + " promised to other claims"
	}
	finding.Objects = append(finding.Objects, rule.RefTo(pool.Object))
	text := fmt.Sprintf("grow pool %s to hold %s", pool.Object.Name, bytes(total+promised))
	finding.Changes = []rule.Change{rule.Update(text, pool.Object, func(grown *storagev1.CSIStorageCapacity) {
		if grown.Capacity == nil || pool.Capacity < total+promised {
			grown.Capacity = bytes(total + promised)
		}
		if grown.MaximumVolumeSize != nil {
			grown.MaximumVolumeSize = bytes(max(pool.Largest, largest))
		}
	})}
	return finding
}

// roomiest returns node's largest pool of class, and what its site has promised to claims besides own.
func roomiest(node *cluster.Node, class string, own []cluster.Key) (best *cluster.StorageCapacity, promised int64) {
	var home *cluster.TopologySegment
	for _, segment := range node.Segments {
		for i := range segment.Capacities {
			pool := &segment.Capacities[i]
			if segment.Class == class && (best == nil || pool.Scored > best.Scored || pool.Scored == best.Scored && pool.Object.Name < best.Object.Name) {
				best, home = pool, segment
			}
		}
	}
	if home != nil {
		for claim, size := range home.Promises() {
			if !slices.Contains(own, claim) {
				promised += size
			}
		}
	}
	return best, promised
}
