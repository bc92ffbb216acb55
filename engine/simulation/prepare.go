package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
)

// Prepare applies manifests to fork, and makes the next pod of the
// named workload, or of the only one. It places nothing.
func Prepare(fork *engine.Engine, manifests Manifests, name string) (*engine.PendingPod, []string, error) {
	load, err := manifests.workloadNamed(name)
	if err != nil {
		return nil, nil, err
	}
	req := &Request{Manifests: manifests, Replicas: new(int32(1))}
	req.Manifests.workloads = []*workload{load}
	inGroup := object.GroupOf(load.pod) != "" || load.jobScheduling() != nil
	if inGroup {
		req.Replicas = nil
		req.Manifests.workloads = manifests.groupOf(load)
	}
	w := newWorld(fork)
	for _, gap := range req.unknownClasses(fork) {
		w.warn("%s", gap.Reason)
	}
	if err := w.prepare(context.Background(), req, w.applyObjects, w.planUpdates, w.applyClaims, w.planDaemons); err != nil {
		return nil, nil, err
	}
	r := w.newRun(req, &order{})
	if inGroup {
		member, err := r.createMembers()
		return member, w.warnings, err
	}
	u := w.updates[0]
	u.total = len(u.running) + 1
	pod, err := r.nextPod(r.apply(u))
	return pod, w.warnings, err
}

// nextPod makes one more pod of a workload.
func (r *run) nextPod(g *group) (*engine.PendingPod, error) {
	before := len(g.pods)
	r.createNext(g)
	switch {
	case g.denial != nil:
		return nil, fmt.Errorf("%w a pod of %s: %s", ErrRequest, g.Ref, g.denial.Reason)
	case len(g.pods) == before:
		return nil, fmt.Errorf("%w: %s selects and tolerates no node", ErrRequest, g.Ref)
	}
	p := g.pods[before]
	r.parse(p)
	return p.pendingPod, nil
}

// groupOf returns load, and then the other workloads whose pods name the same PodGroup.
func (m *Manifests) groupOf(load *workload) []*workload {
	loads := []*workload{load}
	name := object.GroupOf(load.pod)
	for _, other := range m.workloads {
		if name != "" && other != load && other.Namespace == load.Namespace && object.GroupOf(other.pod) == name {
			loads = append(loads, other)
		}
	}
	return loads
}

// createMembers stores the pods that the workloads would create at first, and returns one of the first workload's.
func (r *run) createMembers() (*engine.PendingPod, error) {
	for _, u := range r.updates {
		r.apply(u)
	}
	for len(r.unsynced) > 0 {
		r.syncNext()
	}
	for _, g := range r.groups {
		for _, p := range g.pods {
			if p.phase == pending && !p.stored {
				r.parse(p)
				r.put(p.pendingPod.Object)
			}
		}
	}
	first := r.groups[0]
	if at := slices.IndexFunc(first.pods, isPending); at >= 0 {
		return first.pods[at].pendingPod, nil
	}
	if set, isSet := first.controller.(*statefulSet); isSet && !slices.Contains(set.replicas, nil) {
		return first.pods[0].parsed.PendingPod(), nil // it has all its pods
	}
	return r.nextPod(first)
}

func (m *Manifests) workloadNamed(name string) (*workload, error) {
	var all []string
	var chosen []*workload
	for _, load := range m.workloads {
		qualified := strings.ToLower(load.Kind) + "/" + load.Name
		all = append(all, qualified)
		if name == "" || name == load.Name || strings.ToLower(name) == qualified {
			chosen = append(chosen, load)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%w: the manifests hold no pod or other workload", ErrRequest)
	}
	if len(chosen) != 1 {
		return nil, fmt.Errorf("%w: name one of the workloads %s", ErrRequest, strings.Join(all, ", "))
	}
	return chosen[0], nil
}

// createNext creates one pod beside those that run. A DaemonSet's replaces the one on its node.
func (r *run) createNext(g *group) {
	switch c := g.controller.(type) {
	case *statefulSet:
		c.partition = 0
		c.create(r, slices.Index(c.replicas, nil))
	case *daemonSet:
		for _, p := range g.pods {
			r.remove(p)
		}
		if len(c.slots) > 0 {
			c.manage(r, 0)
		}
	default:
		g.target.replicas = g.target.active + 1
		r.syncReplicas(g, g.target)
	}
}
