package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/object"
)

// controller plays the part of a workload's controller.
type controller interface {
	// observe hears that a pod has left a phase.
	observe(p *pod, from phase)
	// sync creates and deletes the pods that the controller would now.
	sync(r *run)
	// desired is how many pods the workload should have in the end.
	desired() int
	// missing is how many of those are not ready, or not of the revision that they should be.
	missing() int
}

// group is a workload with its pods, during one run.
type group struct {
	Ref
	controller controller
	// update is set if the workload is among the manifests, and target is then the revision of its template.
	update *update
	target *revision
	action Action

	pods      []*pod
	revisions []*revision
	// resting counts the ready pods that pods leaves out, since the run has not touched them.
	resting int
	// before, ready and lowest count the ready pods at first, now and at the worst step.
	before, ready, lowest int
	// activeOn counts the active pods on each node. It is kept only for workloads that may delete some.
	activeOn map[string]*int
	// excused is how many pods may go without a node, since as many did before.
	excused int
	// unready are the stored pods that have a node and stay unready.
	unready []*pod
	// suffix is that of the last name that was generated.
	suffix int
	// lastParsed was made from lastAdmitted, which the next replica probably shares.
	lastAdmitted *corev1.Pod
	lastParsed   *object.PendingPod
	// denial is set while admission refuses the workload's next pod.
	denial *Refusal
	// changed says that the run has created or deleted a pod, and queued that a sync is due.
	changed, queued bool
}

// revision is the pods of a workload that were made from one template.
type revision struct {
	// hash is the value of the workload's revisionLabel.
	hash string
	// template is made when it is first needed.
	template *template
	// pods has all the active ones, and perhaps others.
	pods                       []*pod
	active, ready, terminating int
	// replicas is spec.replicas, if the revision is a ReplicaSet.
	replicas int

	// blocked is an alike pod that fits nowhere. Those behind it are not tried until it has.
	blocked *pod
	behind  queue[*pod]
}

func (g *group) add(p *pod) {
	g.pods = append(g.pods, p)
	p.revision.pods = append(p.revision.pods, p)
	g.count(p, +1)
}

func (g *group) count(p *pod, delta int) {
	if p.active() {
		p.revision.active += delta
		if g.activeOn != nil && p.phase != pending {
			*g.activeOnNode(p.node) += delta
		}
	}
	switch p.phase {
	case ready:
		g.ready += delta
		p.revision.ready += delta
	case terminating:
		p.revision.terminating += delta
	}
}

func (g *group) activeOnNode(node string) *int {
	if g.activeOn[node] == nil {
		g.activeOn[node] = new(int)
	}
	return g.activeOn[node]
}

func (g *group) revisionNamed(hash string) *revision {
	for _, existing := range g.revisions {
		if existing.hash == hash {
			return existing
		}
	}
	added := &revision{hash: hash}
	g.revisions = append(g.revisions, added)
	return added
}

// unplaced is how many more pods the workload lacks than is excused.
func (g *group) unplaced() int {
	return max(g.controller.missing()-g.excused-g.excusedUnready(), 0)
}

// load starts a group with the cluster's pods.
func (r *run) load(ref Ref, pods []*object.Pod) *group {
	g := &group{Ref: ref}
	r.groups = append(r.groups, g)
	r.work += len(pods) * loadCost
	for _, parsed := range pods {
		r.loadPod(g, parsed)
	}
	g.before = g.ready
	g.lowest = g.ready
	return g
}

func (r *run) loadPod(g *group, parsed *object.Pod) *pod {
	p := &pod{name: parsed.Name, group: g, node: parsed.NodeName, stored: true, parsed: parsed, lot: r.order.lot()}
	p.revision = g.revisionNamed(parsed.Labels[revisionLabel(g.Kind)])
	if p.node == "" {
		p.pendingPod = parsed.PendingPod()
	} else {
		r.loadReadiness(p)
	}
	g.add(p)
	r.storedPods[parsed.Key] = p
	return p
}

// loadReplacer starts a group with only the pods that may act, since a drain moves few of a large workload's.
func (r *run) loadReplacer(ref Ref) *group {
	pods := slices.Concat(r.pods.unsettledOf[ref], r.pods.displacedOf[ref])
	slices.SortFunc(pods, comparePods)
	g := r.load(ref, slices.Compact(pods))
	total := len(r.workloadsIn(ref.Namespace)[ref])
	g.resting = total - len(g.pods)
	g.ready += g.resting
	g.before = g.ready
	g.lowest = g.ready
	g.controller = &replacer{group: g, wanted: total}
	return g
}

// follow returns the stand-in for one of the cluster's pods. From then on, its workload replaces the pods that it loses.
func (r *run) follow(parsed *object.Pod) *pod {
	if p := r.storedPods[parsed.Key]; p != nil {
		return p
	}
	g := r.bystander(r.workloadOf(parsed))
	if r.storedPods[parsed.Key] == nil && g.resting > 0 {
		g.resting--
		g.ready--
		r.enrol(r.loadPod(g, parsed))
	}
	return r.storedPods[parsed.Key]
}

// bystander returns the group of a workload that is not among the manifests.
func (r *run) bystander(ref Ref) *group {
	if g := r.groupsByRef[ref]; g != nil {
		return g
	}
	var g *group
	if ref.Kind == kindStatefulSet {
		g = r.load(ref, r.podsOf(ref))
		g.controller = r.runningStatefulSet(g)
	} else {
		g = r.loadReplacer(ref)
	}
	r.groupsByRef[ref] = g
	for _, p := range g.pods {
		if p.phase != pending {
			continue
		}
		gated := len(p.pendingPod.Object.Spec.SchedulingGates) > 0
		if gated || !r.request.Pending {
			g.excused++
		}
		if gated && r.request.Pending {
			r.gated = append(r.gated, p.key().String())
		}
		if !gated {
			r.enqueue(p)
		}
	}
	return g
}
