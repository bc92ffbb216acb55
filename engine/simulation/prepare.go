package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/engine"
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
	w := newWorld(fork)
	for _, gap := range req.unknownClasses(fork) {
		w.warn("%s", gap.Reason)
	}
	if err := w.prepare(context.Background(), req, w.applyObjects, w.planUpdates, w.applyClaims, w.planDaemons); err != nil {
		return nil, nil, err
	}
	u := w.updates[0]
	u.total = len(u.running) + 1
	r := w.newRun(req, &order{})
	g := r.apply(u)
	before := len(g.pods)
	r.createNext(g)
	switch {
	case g.denial != nil:
		return nil, nil, fmt.Errorf("%w a pod of %s: %s", ErrRequest, g.Ref, g.denial.Reason)
	case len(g.pods) == before:
		return nil, nil, fmt.Errorf("%w: %s selects and tolerates no node", ErrRequest, g.Ref)
	}
	p := g.pods[before]
	r.parse(p)
	return p.candidate, w.warnings, nil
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
