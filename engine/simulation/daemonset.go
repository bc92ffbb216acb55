package simulation

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/internal/kinds"
)

// daemonSet keeps one pod on each node that its template selects and tolerates, and updates them node by node.
type daemonSet struct {
	*group
	slots []daemonSlot
	// strays are the pods on nodes that the template no longer selects.
	strays []*pod
	// touched are the slots whose pods have changed since the last sync, and outdated those yet to be updated.
	touched, outdated queue[int]
	// rolls is false for the strategy OnDelete.
	rolls, surges bool
	// busy counts the slots that use up maxSurge, or else maxUnavailable. limit is that maximum.
	busy, limit int
}

type daemonSlot struct {
	node         string
	old, updated *pod
	// surging says that an updated pod should start beside the old one.
	surging, busy bool
}

func (r *run) newDaemonSet(g *group, spec *appsv1.DaemonSetSpec) *daemonSet {
	d := &daemonSet{group: g, rolls: spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType}
	slotOf := map[string]int{}
	// The controller chooses nodes by its template, before admission adds anything.
	daemon := object.NewPendingPod(g.update.podOfRevision(g.target.hash))
	r.work += r.nodeCount * loadCost
	for _, node := range sorted[*corev1.Node](r.world, kinds.Node) {
		if runsOn(daemon, node) {
			slotOf[node.Name] = len(d.slots)
			d.touched.push(len(d.slots))
			d.slots = append(d.slots, daemonSlot{node: node.Name})
		}
	}
	for _, p := range g.pods {
		slot, wanted := slotOf[nodeOfDaemon(p.parsed)]
		p.slot = slot
		switch {
		case !wanted:
			p.slot = noSlot
			// A NoSchedule taint keeps new pods off a node, and leaves those that are up to date.
			if p.revision != g.target {
				d.strays = append(d.strays, p)
			}
		case p.revision == g.target:
			d.slots[slot].updated = p
		default:
			d.slots[slot].old = p
			d.outdated.push(slot)
		}
	}

	rolling := ptr.Deref(spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
	d.limit = scaled(rolling.MaxSurge, len(d.slots), roundUp)
	d.surges = d.limit > 0
	if !d.surges {
		d.limit = max(scaled(rolling.MaxUnavailable, len(d.slots), roundUp), 1)
	}
	return d
}

// runsOn reports whether a DaemonSet whose pods are like daemon creates one for node.
func runsOn(daemon *object.PendingPod, node *corev1.Node) bool {
	// Where the operators Lt and Gt are off, the API server refuses a template that has them.
	comparing := *daemon
	comparing.ComparesTolerations = true
	named := daemon.NodeName == "" || daemon.NodeName == node.Name
	return named && daemon.Required.Matches(node) && taints.Admits(node, &comparing)
}

// nodeOfDaemon is the node that a DaemonSet's pod is on, or was made for.
func nodeOfDaemon(daemon *object.Pod) string {
	if daemon.NodeName != "" {
		return daemon.NodeName
	}
	affinity := ptr.Deref(daemon.PendingPod().Object.Spec.Affinity, corev1.Affinity{})
	required := ptr.Deref(affinity.NodeAffinity, corev1.NodeAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	for _, term := range ptr.Deref(required, corev1.NodeSelector{}).NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

func (d *daemonSet) observe(p *pod, _ phase) {
	if p.slot != noSlot {
		d.touched.push(p.slot)
	}
}

func (d *daemonSet) sync(r *run) {
	for _, p := range d.strays {
		r.terminate(p)
	}
	d.strays = nil

	var refused []int
	manageTouched := func() {
		for len(d.touched) > 0 {
			if slot := d.touched.take(0); !d.manage(r, slot) {
				refused = append(refused, slot)
			}
		}
	}
	manageTouched()
	for d.rolls && d.busy < d.limit && len(d.outdated) > 0 {
		slot := d.outdated.take(r.order.pick(len(d.outdated)))
		if d.surges {
			d.slots[slot].surging = true
			d.touched.push(slot)
		} else {
			r.terminate(d.slots[slot].old)
		}
		manageTouched()
	}
	slices.Sort(refused)
	d.touched = slices.Compact(refused)
}

// manage gives one node the pods that it should have now. It reports false if admission refuses one.
func (d *daemonSet) manage(r *run, at int) (admitted bool) {
	slot := &d.slots[at]
	// An old pod that is not ready is replaced whatever the limit, since that costs no availability.
	oldIsDown := d.rolls && slot.old.active() && !slot.old.isReady()
	if slot.updated.isReady() || oldIsDown && !d.surges {
		r.terminate(slot.old)
	}

	isAbsent := func(p *pod) bool { return p == nil || p.phase == gone }
	admitted = true
	if isAbsent(slot.updated) && (isAbsent(slot.old) || slot.surging || oldIsDown && d.surges) {
		p := &pod{group: d.group, revision: d.target, slot: at, name: d.Name + "-" + slot.node}
		admitted = r.create(p, r.templateOf(d.group, d.target).onNode(slot.node))
		if admitted {
			slot.updated = p
		}
	}

	busy := !slot.old.isReady() && !slot.updated.isReady()
	if d.surges {
		busy = slot.old.active() && (slot.surging || slot.updated.active())
	}
	if slot.busy {
		d.busy--
	}
	if busy {
		d.busy++
	}
	slot.busy = busy
	return admitted
}

func (d *daemonSet) desired() int { return len(d.slots) }

func (d *daemonSet) missing() (count int) {
	for _, slot := range d.slots {
		if !slot.updated.isReady() && (d.rolls || !slot.old.isReady()) {
			count++
		}
	}
	return count
}
