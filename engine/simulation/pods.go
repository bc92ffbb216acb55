package simulation

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// phase is how far a pod has come. It only ever rises.
type phase uint8

const (
	pending phase = iota
	// starting pods have a node.
	starting
	ready
	terminating
	gone
)

// pod is one of the cluster's pods, or one that a run creates.
type pod struct {
	name     string
	phase    phase
	group    *group
	revision *revision
	// podGroup is set once a member has been queued.
	podGroup *podGroup
	// slot is the pod's place in its controller: a StatefulSet's replica or a DaemonSet's node.
	slot int
	// lot settles which of equal pods a controller deletes first.
	lot  uint32
	node string
	// neighbours is the group's activeOn for node, once it has been needed.
	neighbours *int
	// from is the node of the pod that this one replaces.
	from string

	// stored says that the cluster has the pod. Any other has an admitted object, which replicas may share.
	stored   bool
	admitted *corev1.Pod
	// readiness is that of a stored pod before the run.
	readiness kinds.Readiness
	// alike says that if this pod fits nowhere, nor does any other such pod of its revision.
	alike bool
	// parsed is nil until the scheduler first tries a new pod. pendingPod is set from then until it has a node.
	parsed     *object.Pod
	pendingPod *object.PendingPod

	// placed says that the run gave the pod its node.
	placed bool
	// summary is the scheduler's last refusal.
	summary string
	// neverStarts says why the pod cannot start on the node that it got.
	neverStarts string
	// resourceClaims names those that the run made or reserved for the pod, and lacksClaim says why it could not make one.
	resourceClaims []string
	lacksClaim     string
	// lacksTemplate says that the reason is a missing ResourceClaimTemplate, and not a quota.
	lacksTemplate bool
	// healthyIn are the budgets that count the pod as healthy while it is ready.
	healthyIn []*budget
}

func (p *pod) key() cluster.Key { return cluster.Key{Namespace: p.group.Namespace, Name: p.name} }

// active is false for a nil pod too.
func (p *pod) active() bool { return p != nil && p.phase < terminating }

// isReady is false for a nil pod too.
func (p *pod) isReady() bool { return p != nil && p.phase == ready }

// isUnready reports whether p is active, and pending or starting.
func isUnready(p *pod) bool { return p.phase < ready }

// object returns the pod's object, which the caller must not change. It may lack the name.
func (p *pod) object() *corev1.Pod {
	if p.stored {
		return decode(p.parsed)
	}
	return p.admitted
}

// create admits p, and hands it to the scheduler. It reports false if admission refuses.
func (r *run) create(p *pod, t *template) bool {
	g := p.group
	err := t.err
	if err == nil {
		err = r.quotas.Charge(t.pod)
	}
	if err != nil {
		r.deny(p, err)
		return false
	}
	if p.name == "" {
		p.name = r.freeName(g)
	}
	p.admitted = t.pod
	p.lot = r.order.lot()
	g.add(p)
	g.changed = true
	g.denial = nil
	r.enrol(p)
	r.enqueue(p)
	return true
}

// deny notes that admission refused p. Its controller tries again when a quota has more room.
func (r *run) deny(p *pod, err error) {
	g := p.group
	name := p.name
	if name == "" {
		name = g.Name + "-" + strconv.Itoa(g.suffix+1)
	}
	g.denial = &Refusal{Pod: name, From: p.from, Reason: "admission refuses it: " + err.Error()}
	if !slices.Contains(r.denied, g) {
		r.denied = append(r.denied, g)
	}
}

// freeName takes the next name of the form workload-N that none of the cluster's pods has.
func (r *run) freeName(g *group) string {
	for {
		g.suffix++
		key := cluster.Key{Namespace: g.Namespace, Name: g.Name + "-" + strconv.Itoa(g.suffix)}
		if r.storedPods[key] == nil && !r.has(kinds.Pod, key) {
			return key.Name
		}
	}
}

// advance moves p to a later phase, and tells its controller.
func (r *run) advance(p *pod, to phase) {
	g := p.group
	from := p.phase
	g.count(p, -1)
	p.phase = to
	g.count(p, +1)
	g.lowest = min(g.lowest, g.ready)
	for _, b := range p.healthyIn {
		r.recount(b, from, to)
	}
	g.controller.observe(p, from)
	r.resync(g)
}

// terminate deletes p, if it is active. A pod with a node holds its room until it has stopped.
func (r *run) terminate(p *pod) {
	if !p.active() {
		return
	}
	p.group.changed = true
	r.deletions++
	if p.node == "" || r.removed[p.node] != nil {
		r.remove(p)
		return
	}
	r.withdraw(p)
	leaving := *p.parsed
	leaving.Terminating = true
	r.engine.Simulator().Assume(&object.PendingPod{Pod: &leaving}, p.node, nil)
	r.stopping.push(p)
	r.advance(p, terminating)
}

// remove ends p at once, and frees all that it held.
func (r *run) remove(p *pod) {
	if p.phase == gone {
		return
	}
	r.unblock(p)
	r.free(p)
	r.advance(p, gone)
}

// free gives back the room, volumes, devices and quota of a pod that has stopped.
func (r *run) free(p *pod) {
	r.withdraw(p)
	if p.parsed != nil {
		r.deleteEphemeralClaims(p)
		r.releaseClaimsOf(p)
	}
	if r.quotas.HasQuota(p.group.Namespace) {
		r.quotas.Release(p.object())
		for _, g := range r.denied {
			r.resync(g)
		}
		r.denied = nil
	}
}

// withdraw takes p out of the engine.
func (r *run) withdraw(p *pod) {
	if p.parsed == nil {
		return
	}
	r.engine.Simulator().Forget(p.parsed.UID)
	if p.stored {
		r.delete(kinds.Pod, p.key())
	}
	r.worthRetrying = true
}
