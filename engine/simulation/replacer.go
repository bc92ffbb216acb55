package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/object"
)

// replacer stands for the controller of a workload that is not among the manifests.
// It replaces each pod that is lost with a copy, whatever kind the workload is.
type replacer struct {
	*group
	wanted int
	lost   []*pod
	// planned are pods to create besides.
	planned []plannedPod
}

type plannedPod struct {
	name     string
	template *template
}

func (c *replacer) observe(p *pod, from phase) {
	if from < terminating && !p.active() {
		c.lost = append(c.lost, p)
	}
}

func (c *replacer) sync(r *run) {
	c.planned = slices.DeleteFunc(c.planned, func(planned plannedPod) bool {
		return r.create(&pod{group: c.group, revision: c.revisionNamed(""), name: planned.name}, planned.template)
	})
	c.lost = slices.DeleteFunc(c.lost, func(p *pod) bool {
		if !r.isReplaced(p) {
			c.wanted--
			if p.node == "" {
				c.excused = max(c.excused-1, 0)
			}
			return true
		}
		// A copy has the name of the lost pod, and so of its ephemeral volumes.
		mustWait := p.phase != gone && (p.isDaemon() || slices.ContainsFunc(p.parsed.PVCs, isEphemeral))
		return !mustWait && r.replace(p) != nil
	})
}

func isEphemeral(claim object.PVCRef) bool { return claim.Ephemeral }

// isReplaced reports whether another pod should take the place of one that is lost.
func (r *run) isReplaced(p *pod) bool {
	switch {
	case p.parsed == nil:
		return true
	case p.isDaemon():
		return r.removed[nodeOfDaemon(p.parsed)] == nil && r.removed[p.node] == nil
	case p.parsed.BelongsToNode():
		return false
	case p.group.Kind == kindPod:
		// Nothing recreates it. But whoever takes its node away wants to know if it has somewhere to go.
		return r.isTaken(p.node)
	}
	return true
}

// replace creates a copy of a lost pod. It returns nil if admission refuses.
func (r *run) replace(lost *pod) *pod {
	p := &pod{group: lost.group, revision: lost.revision, slot: lost.slot, name: lost.name, from: lost.node}
	t := r.copyOf(lost)
	if lost.isDaemon() {
		t = t.onNode(lost.node)
	}
	if !r.create(p, t) {
		return nil
	}
	return p
}

// copyOf returns a template for pods like p.
func (w *world) copyOf(p *pod) *template {
	if !p.stored {
		return &template{pod: p.admitted}
	}
	return w.admit(unbound(decode(p.parsed)))
}

// unbound changes one of the cluster's pods back into what its controller sent, as far as that can be told.
func unbound(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeName = ""
	pod.Status = corev1.PodStatus{}
	return pod
}

func (c *replacer) desired() int { return c.wanted }

func (c *replacer) missing() int { return max(c.wanted-c.ready, 0) }
