package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// daemon is a DaemonSet of the cluster, and the added nodes that it gives a pod.
type daemon struct {
	Ref
	template *template
	// perhaps are those that it may or may not select.
	nodes, perhaps []string
}

// planDaemons finds the DaemonSets by their objects and, failing those, by their pods.
func (w *world) planDaemons(ctx context.Context, _ *Request) error {
	if len(w.added) == 0 {
		return nil
	}
	refs := sets.New[Ref]()
	for _, set := range sorted[*appsv1.DaemonSet](w, kinds.DaemonSet) {
		refs.Insert(Ref{kindDaemonSet, set.Namespace, set.Name})
	}
	for namespace, pods := range w.pods.byNamespace {
		for _, pod := range pods {
			if owner := pod.Owner(); owner.Kind == kindDaemonSet {
				refs.Insert(Ref{kindDaemonSet, namespace, owner.Name})
			}
		}
	}
	for _, u := range w.updates {
		refs.Delete(u.Ref)
	}
	total := 0
	for _, ref := range slices.SortedFunc(maps.Keys(refs), compareRefs) {
		if err := ctx.Err(); err != nil {
			return err
		}
		d := w.daemonFromObject(ref)
		if d == nil {
			d = w.daemonFromPods(ref)
		}
		w.daemons = append(w.daemons, d)
		total += len(d.nodes) + len(d.perhaps)
	}
	return checkPods(total)
}

func compareRefs(a, b Ref) int { return cmp.Compare(a.String(), b.String()) }

// daemonFromObject returns nil if the DaemonSet's template is not known.
func (w *world) daemonFromObject(ref Ref) *daemon {
	set := w.stored(ref)
	own := templateIn(set)
	if own == nil {
		return nil
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Labels: own.Labels}, Spec: own.Spec}
	u := &update{workload: &workload{Ref: ref, object: set, pod: pod}}
	hash := newHash(ref)
	if running := w.podsOf(ref); len(running) > 0 {
		latest := newest(running)
		u.sidecars = admission.InjectedInto(decode(latest), own)
		hash = latest.Labels[appsv1.ControllerRevisionHashLabelKey]
	}
	d := &daemon{Ref: ref, template: w.admit(u.podOfRevision(hash))}
	sent := object.NewPendingPod(u.podOfRevision(hash))
	for _, node := range w.added {
		if runsOn(sent, node.Node) {
			d.nodes = append(d.nodes, node.Name)
		}
	}
	return d
}

// daemonFromPods has to do without the template's node affinity, which the controller overwrites in each pod.
// So it goes by the nodes that have such a pod now.
func (w *world) daemonFromPods(ref Ref) *daemon {
	d := &daemon{Ref: ref}
	running := w.podsOf(ref)
	if len(running) == 0 {
		return d
	}
	hosts := sets.New[string]()
	for _, pod := range running {
		hosts.Insert(nodeOfDaemon(pod))
	}
	model := unbound(decode(newest(running)))
	if model.Spec.Affinity != nil {
		model.Spec.Affinity.NodeAffinity = nil
	}
	tolerateAsDaemon(model)
	d.template = w.admit(model)
	unpinned := object.NewPendingPod(model)

	for _, node := range w.added {
		hosts.Insert(node.Name)
	}
	passedOver := func(node *corev1.Node) bool { return !hosts.Has(node.Name) && runsOn(unpinned, node) }
	hasAffinity := len(sortedWhere(w, kinds.Node, passedOver)) > 0
	for _, node := range w.added {
		switch {
		case !runsOn(unpinned, node.Node):
		case !hasAffinity || hosts.Has(node.like()):
			d.nodes = append(d.nodes, node.Name)
		case node.like() == "":
			d.perhaps = append(d.perhaps, node.Name)
		}
	}
	return d
}

// addDaemons has each DaemonSet create its pods for the added nodes.
func (r *run) addDaemons() {
	for _, d := range r.daemons {
		nodes := d.nodes
		reason := fmt.Sprintf("only its pods show that %s exists, and not whether it selects the added nodes", d.Ref)
		if len(d.perhaps) > 0 && r.order.guess(true, Unjudged{MissingKind, Ref{Kind: kindDaemonSet}, reason}) {
			nodes = slices.Concat(nodes, d.perhaps)
		}
		if len(nodes) == 0 {
			continue
		}
		g := r.bystander(d.Ref)
		controller := g.controller.(*replacer)
		for _, node := range nodes {
			controller.planned = append(controller.planned, plannedPod{d.Name + "-" + node, d.template.onNode(node)})
			controller.wanted++
		}
		r.resync(g)
	}
}
