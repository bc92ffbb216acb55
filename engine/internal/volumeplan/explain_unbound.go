package volumeplan

import (
	"fmt"
	"math"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// ExplainUnbound names the unbound PVCs that node cannot serve: the first that fails, then the first that fails
// without that one, and so on. Unless heedCapacity is set, capacity counts only as it does for kube-scheduler.
func (p *Planner) ExplainUnbound(c *rule.Cycle, node *cluster.Node, heedCapacity bool) (findings []rule.Finding) {
	all := Of(c).Unbound
	pvcs := slices.Clone(all)
	for i := range pvcs {
		pvc := &pvcs[i]
		if !pvc.Selected || pvc.SelectedNode == node.Name {
			continue
		}
		if len(findings) < MaxFindings {
			findings = append(findings, selectedElsewhere(c, pvc))
		}
		pvc.Selected = false // to learn what would happen next
	}

	solve := func(count int) Result { return newSolver(c.Context, pvcs[:count], p.exact).solve(node) }
	fails := func(count int) bool {
		result := solve(count)
		return !result.bindable() || heedCapacity && result != Fits
	}
	for len(findings) < MaxFindings && c.Context.Err() == nil && fails(len(pvcs)) {
		at := sort.Search(len(pvcs)-1, func(i int) bool { return fails(i + 1) })
		pvc := &pvcs[at]
		result := solve(at + 1)
		switch {
		case result != NoVolume && result != PinnedElsewhere:
			findings = append(findings, noCapacity(node, pvc, all))
		case pvc.preBoundVolume() != nil && !pvc.repeat:
			findings = append(findings, outOfReach(c, node, pvc.Object, pvc.preBoundVolume()))
		case pvc.repeat:
			findings = append(findings, listedTwice(c, pvc))
		default:
			findings = append(findings, p.noVolume(c, node, pvcs[:at+1]))
		}
		pvcs = slices.Delete(pvcs, at, at+1)
	}
	return findings
}

// preBoundVolume returns the volume that is set aside for the PVC and that it will take, if any.
func (p *UnboundPVC) preBoundVolume() *object.Volume {
	if at := slices.IndexFunc(p.preBound, p.acceptsPreBound); at >= 0 && !p.Selected {
		return p.preBound[at]
	}
	return nil
}

func (p *UnboundPVC) refs() []rule.Ref {
	return []rule.Ref{rule.RefTo(p.Object), {Kind: kinds.StorageClass, Key: cluster.Key{Name: p.Class}}}
}

func bytes(size int64) *resource.Quantity {
	if size%1024 != 0 {
		return resource.NewQuantity(size, resource.DecimalSI)
	}
	return resource.NewQuantity(size, resource.BinarySI)
}

func unselect(pvc *UnboundPVC) rule.Change {
	text := "remove the annotation " + storagehelpers.AnnSelectedNode + " from claim " + pvc.Object.Name
	return rule.Update(text, pvc.Object, func(claim *corev1.PersistentVolumeClaim) {
		delete(claim.Annotations, storagehelpers.AnnSelectedNode)
	})
}

func selectedElsewhere(c *rule.Cycle, pvc *UnboundPVC) rule.Finding {
	name := pvc.Object.Name
	finding := rule.Finding{
		Cause:   nodeSelected,
		Subject: pvc.Class,
		Text:    fmt.Sprintf("is not %s, for which claim %s is being provisioned", pvc.SelectedNode, name),
		Objects: pvc.refs(),
	}
	if c.Cluster.NodeNamed(pvc.SelectedNode) == nil {
		finding.Text = fmt.Sprintf("the selected-node annotation of claim %s names %s, which is gone", name, pvc.SelectedNode)
		finding.WholePod = true
	}
	// Otherwise the choice is a scheduler's, which it has not written yet.
	if metav1.HasAnnotation(pvc.Object.ObjectMeta, storagehelpers.AnnSelectedNode) {
		change := unselect(pvc)
		change.Drastic = !finding.WholePod // the volume may be half made
		finding.Changes = []rule.Change{change}
	}
	return finding
}

// noVolume is the finding for the last of pvcs, which gets no volume after the others have theirs.
func (p *Planner) noVolume(c *rule.Cycle, node *cluster.Node, pvcs []UnboundPVC) rule.Finding {
	pvc := &pvcs[len(pvcs)-1]
	name := pvc.Object.Name
	finding := rule.Finding{
		Cause:   noFreeVolume,
		Subject: pvc.Class,
		Text:    "has no free volume for claim " + name,
		Detail:  fmt.Sprintf("needs %s of class %s", bytes(pvc.size), pvc.Class),
		Objects: pvc.refs(),
	}
	largest := largestFreeVolume(node, pvc.Class)
	switch {
	case pvc.provisioner.driver.Name != "":
		finding.Cause = outsideTopology
		finding.Text = fmt.Sprintf("is outside the allowedTopologies of class %s, for claim %s", pvc.Class, name)
		finding.Detail = pvc.provisioner.allowedTopologies.String()
	case p.nameTaken(c, node, pvcs, &finding):
		return finding
	case largest == nil:
	case largest.Size < pvc.size:
		finding.Detail += fmt.Sprintf("; the largest, %s, has %s", largest.Name, bytes(largest.Size))
	case pvc.matches(largest):
		finding.Detail += "; the pod's other claims take what would suit it"
	default:
		finding.Text = after(finding.Text, wantsOf(pvc.Object).nearest([]*object.Volume{largest}))
	}

	text := fmt.Sprintf("add a %s volume of class %s on %s", bytes(pvc.size), pvc.Class, node.Name)
	change := rule.Create(text, volumeFor(node, pvc))
	if pvc.Selected { // such a PVC takes no existing volume
		first := unselect(pvc)
		change = rule.Change{Text: first.Text + " and " + change.Text, Edits: append(first.Edits, change.Edits...)}
	}
	finding.Changes = []rule.Change{change}
	if finding.Cause == noFreeVolume && !pvc.Selected {
		reached := slices.DeleteFunc(slices.Clone(unboundOf(c, pvc.Class)), func(v *object.Volume) bool {
			return v.Free() || !reaches(c.Cluster, node, v, true)
		})
		nameReleased(pvc.Object, reached, &finding)
	}
	return finding
}

// Distance rates a node a little nearer if it reaches a Released volume that suits one of the pod's claims.
func Distance(c *rule.Cycle) func(nodeset.ID) float64 {
	near := c.Set()
	released := 0
	pvcs := Of(c).Unbound
	for _, pvc := range pvcs[:min(len(pvcs), MaxFindings)] {
		if pvc.provisioner.driver.Name != "" || c.Cancelled() {
			continue
		}
		for _, v := range unboundOf(c, pvc.Class) {
			if released < MaxFindings && !v.Free() && v.Size >= pvc.size && pvc.matches(v) {
				near.Union(Reaching(c, v, true))
				released++
			}
		}
	}
	return func(id nodeset.ID) float64 {
		if near.Has(id) {
			return 0.9
		}
		return 1
	}
}

func largestFreeVolume(node *cluster.Node, class string) (largest *object.Volume) {
	for _, segment := range node.Segments {
		if segment.Class != class || segment.Match == cluster.MatchLabelsOnly || len(segment.Volumes) == 0 {
			continue
		}
		last := segment.Volumes[len(segment.Volumes)-1]
		if largest == nil || cluster.CompareVolumes(last, largest) > 0 {
			largest = last
		}
	}
	return largest
}

// volumeFor is a volume on node that is set aside for pvc. Its source is for a person to add.
func volumeFor(node *cluster.Node, pvc *UnboundPVC) *corev1.PersistentVolume {
	in := func(key, value string) []corev1.NodeSelectorRequirement {
		return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}
	}
	term := corev1.NodeSelectorTerm{MatchFields: in(metav1.ObjectNameField, node.Name)}
	if hostname, ok := node.Labels[corev1.LabelHostname]; ok {
		term = corev1.NodeSelectorTerm{MatchExpressions: in(corev1.LabelHostname, hostname)}
	}
	claim := pvc.Object
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name + "-" + node.Name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:          pvc.Class,
			Capacity:                  corev1.ResourceList{corev1.ResourceStorage: *bytes(pvc.size)},
			AccessModes:               claim.Spec.AccessModes,
			VolumeMode:                claim.Spec.VolumeMode,
			VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName,
			ClaimRef:                  &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name},
			NodeAffinity: &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
			},
		},
	}
}

// noCapacity suggests one CSIStorageCapacity that holds all of the pod's PVCs of pvc's class.
func noCapacity(node *cluster.Node, pvc *UnboundPVC, all []UnboundPVC) rule.Finding {
	own := sets.New[cluster.Key]()
	var total, largest int64
	for _, other := range all {
		if other.Class == pvc.Class && !other.repeat {
			own.Insert(kinds.KeyOf(other.Object))
			total = addSizes(total, other.size)
			largest = max(largest, other.size)
		}
	}
	finding := rule.Finding{
		Cause:   capacityShort,
		Subject: pvc.Class,
		Text:    "lacks storage capacity for claim " + pvc.Object.Name,
		Detail:  fmt.Sprintf("the pod needs %s of class %s", bytes(total), pvc.Class),
		Objects: pvc.refs(),
	}
	capacity, segment := largestCapacity(node, pvc.Class)
	if capacity == nil {
		finding.Detail += "; no CSIStorageCapacity covers the node"
		finding.Changes = []rule.Change{addCapacity(node, pvc, total)}
		return finding
	}

	provisioning := segment.ProvisioningWithout(own)
	finding.Detail += "; pool " + capacity.Object.Name
	if capacity.Total < math.MaxInt64 {
		finding.Detail += " has " + bytes(capacity.Total).String()
	}
	if capacity.MaxVolumeSize < largest && capacity.MaxVolumeSize != capacity.Total {
		finding.Detail += " for volumes up to " + bytes(max(capacity.MaxVolumeSize, 0)).String()
	}
	if provisioning > 0 {
		finding.Detail += ", with " + bytes(provisioning).String() + " promised to other claims"
	}
	finding.Objects = append(finding.Objects, rule.RefTo(capacity.Object))
	needed := addSizes(total, provisioning)
	text := fmt.Sprintf("grow pool %s to hold %s", capacity.Object.Name, bytes(needed))
	finding.Changes = []rule.Change{rule.Update(text, capacity.Object, func(grown *storagev1.CSIStorageCapacity) {
		if grown.Capacity == nil || capacity.Total < needed {
			grown.Capacity = bytes(needed)
		}
		if grown.MaximumVolumeSize != nil {
			grown.MaximumVolumeSize = bytes(max(capacity.MaxVolumeSize, largest))
		}
	})}
	return finding
}

func addCapacity(node *cluster.Node, pvc *UnboundPVC, size int64) rule.Change {
	topology := node.Labels
	if hostname, ok := topology[corev1.LabelHostname]; ok {
		topology = map[string]string{corev1.LabelHostname: hostname}
	}
	text := fmt.Sprintf("give %s a pool of class %s with %s free", node.Name, pvc.Class, bytes(size))
	return rule.Create(text, &storagev1.CSIStorageCapacity{
		ObjectMeta:       metav1.ObjectMeta{Namespace: pvc.Object.Namespace, Name: pvc.Class + "-" + node.Name},
		StorageClassName: pvc.Class,
		NodeTopology:     &metav1.LabelSelector{MatchLabels: topology},
		Capacity:         bytes(size),
	})
}

// largestCapacity returns node's largest capacity of class, and the segment that has it.
func largestCapacity(node *cluster.Node, class string) (best *cluster.StorageCapacity, in *cluster.TopologySegment) {
	for _, segment := range node.Segments {
		if segment.Class != class {
			continue
		}
		for i := range segment.Capacities {
			capacity := &segment.Capacities[i]
			if best == nil || capacity.Scored > best.Scored ||
				capacity.Scored == best.Scored && capacity.Object.Name < best.Object.Name {
				best = capacity
				in = segment
			}
		}
	}
	return best, in
}
