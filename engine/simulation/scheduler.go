package simulation

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
)

// youngest is when new pods are created: after all others, whatever the clock says.
var youngest = metav1.NewTime(time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC))

const allDrained = "every node is drained"

func (r *run) enqueue(p *pod) {
	r.arrivals++
	place := r.order.rank(p)
	place.arrival = int64(r.arrivals)
	entry := queuedPod{p, place}
	groupIsQueued := r.joinGroup(entry)
	if !groupIsQueued {
		heap.Push(&r.scheduling, entry)
	}
}

// retryParked queues the pods that found no node, and reports false if that would be of no use.
func (r *run) retryParked() bool {
	if !r.worthRetrying || len(r.parked) == 0 {
		return false
	}
	for _, p := range r.parked {
		if p.phase == pending {
			r.retries++
			r.enqueue(p)
		}
	}
	r.parked = nil
	r.worthRetrying = false
	return true
}

// unblock lets the next of the pods behind p try, now that p waits no more.
func (r *run) unblock(p *pod) {
	rev := p.revision
	if rev.blocked != p {
		return
	}
	rev.blocked = nil
	for rev.blocked == nil && len(rev.behind) > 0 {
		if next := rev.behind.take(0); next.phase == pending {
			rev.blocked = next
			r.enqueue(next)
		}
	}
}

// scheduleNext is one scheduling cycle.
func (r *run) scheduleNext(ctx context.Context) error {
	p := heap.Pop(&r.scheduling).(queuedPod).pod
	if p.podGroup != nil {
		return r.scheduleGroup(ctx, p.podGroup)
	}
	if p.phase != pending {
		return nil
	}
	if rev := p.revision; p.alike && rev.blocked != nil && rev.blocked != p {
		rev.behind.push(p)
		return nil
	}
	if p.pendingPod == nil {
		r.parse(p)
	}
	r.generateClaims(p)
	r.work += r.nodeCount + cycleCost
	err := r.schedule(ctx, p)
	if err != nil && ctx.Err() == nil {
		err = r.passOver(p, err)
	}
	if r.reports && r.request.Progress != nil {
		r.request.Progress(r.placed, max(r.expected, r.placed))
	}
	return err
}

// parse gives a new pod its own identity, and claims for its ephemeral volumes.
func (r *run) parse(p *pod) {
	obj := *p.admitted // shallow, since an admitted pod is never changed
	obj.Name = p.name
	obj.UID = r.newUID()
	obj.ResourceVersion = ""
	obj.CreationTimestamp = youngest
	if err := r.createEphemeralClaims(&obj); err != nil {
		r.warn("admission refuses an ephemeral volume of %s: %v", p.group.Ref, err)
	}
	if g := p.group; g.lastAdmitted == p.admitted {
		p.pendingPod = g.lastParsed.Replica(obj.Name, obj.UID)
	} else {
		p.pendingPod = object.NewPendingPod(&obj)
		g.lastAdmitted = p.admitted
		g.lastParsed = p.pendingPod
	}
	p.parsed = p.pendingPod.Pod
	r.newPods[obj.UID] = p
}

func (r *run) schedule(ctx context.Context, p *pod) error {
	query, err := r.queryFor(p)
	if err != nil {
		return err
	}
	result, err := r.place(ctx, query)
	// Naming nodes is slow, so it is left for pods that tolerate the cordon.
	onDrained := r.drained.Has(result.Node) || r.drained.Has(result.Preemption.Node)
	if err == nil && onDrained && !p.isDaemon() {
		result = engine.ScheduleResult{Summary: allDrained}
		query.Nodes = r.remainingNodes()
		if len(query.Nodes) > 0 {
			result, err = r.place(ctx, query)
		}
	}
	if err == nil && result.Preemption.Outcome == engine.PreemptionFound {
		result, err = r.preempt(ctx, p, query, result.Preemption)
	}
	if err != nil {
		return err
	}
	if result.Preemption.InvolvesGroups {
		return errMemberVictims
	}
	if result.Node == "" && r.deallocateUnused(p, result.Rejections) {
		return r.schedule(ctx, p)
	}
	if result.Node == "" {
		r.park(p, result.Summary)
		return nil
	}
	return r.assign(ctx, p, query, result)
}

// assign gives p the node that its cycle found.
func (r *run) assign(ctx context.Context, p *pod, query engine.Query, result engine.ScheduleResult) error {
	if err := r.checkStart(ctx, p, query, result.Node); err != nil {
		return err
	}
	reserved := r.reserveClaims(p, result.Devices)
	if !reserved {
		p.neverStarts = ""
		r.park(p, p.lacksClaim)
		return nil
	}
	r.bindVolumes(result.Node, p.group.Namespace, result.Volumes)
	r.engine.Simulator().Assume(p.pendingPod, result.Node, nil)
	p.node = result.Node
	p.placed = true
	r.placed++
	if !p.isDaemon() {
		r.fewestFeasible = min(r.fewestFeasible, result.Feasible)
	}
	r.worthRetrying = len(r.parked) > 0
	r.start(p)
	return nil
}

func (p *pod) isDaemon() bool { return p.group.Kind == kindDaemonSet }

// errNoProfile is wrapped by the errors of Request.Profiles.
var errNoProfile = errors.New("its scheduler is unknown")

func (r *run) queryFor(p *pod) (engine.Query, error) {
	name := p.pendingPod.SchedulerName
	profile, err := r.request.Profiles(name)
	if err != nil {
		return engine.Query{}, fmt.Errorf("%w: %w", errNoProfile, err)
	}
	r.profiles.Insert(profile.Name)
	if profile.Name != name {
		r.warn("pods for the scheduler %q were placed by the profile %q", name, profile.Name)
	}
	if len(p.pendingPod.Object.Spec.SchedulingGates) > 0 {
		r.warn("the pods of %s have scheduling gates, and would wait until those are removed", p.group.Ref)
	}
	return r.engine.Inspector().WithoutUnjudged(engine.Query{Pod: p.pendingPod, Profile: profile}), nil
}

const (
	// maxTies is how many of the best nodes another order chooses among.
	maxTies = 16
	// sampledAbove is the size of cluster above which kube-scheduler scores only some of the feasible nodes.
	sampledAbove = 100
)

// place is Engine.Place, but in another order it picks any node that kube-scheduler might.
func (r *run) place(ctx context.Context, query engine.Query) (engine.ScheduleResult, error) {
	if r.sampling.unscored && !query.Pod.HasVolumes() {
		return r.engine.Simulator().PlaceAnywhere(ctx, query)
	}
	if r.order.isUsual() || query.Pod.NominatedNode != "" {
		return r.engine.Place(ctx, query)
	}
	ranking, err := r.engine.Score(ctx, query, maxTies, false)
	if err != nil {
		return engine.ScheduleResult{}, err
	}
	best := ranking.Scores
	if len(best) == 0 {
		return r.engine.Place(ctx, query)
	}
	if len(best) < maxTies || r.nodeCount <= sampledAbove {
		top := best[0].Total
		best = slices.DeleteFunc(best, func(score engine.NodeScore) bool { return score.Total < top })
	}
	node := best[r.order.pick(len(best))].Node
	if !query.Pod.HasVolumes() && !query.Pod.MayUseDevices() {
		return engine.ScheduleResult{Node: node}, nil
	}
	query.Nodes = []string{node}
	return r.engine.Place(ctx, query)
}

func (r *run) park(p *pod, summary string) {
	p.summary = summary
	if len(r.parked) == 0 {
		r.worthRetrying = false
	}
	r.parked = append(r.parked, p)
	if p.alike {
		p.revision.blocked = p
	}
}

// start has p wait for its containers. One that can never start keeps its room, as it would in the cluster.
func (r *run) start(p *pod) {
	p.pendingPod = nil
	r.unblock(p)
	r.advance(p, starting)
	if p.neverStarts == "" {
		r.starting.push(p)
	}
}

// passOver deals with a pod that the engine could not decide on.
func (r *run) passOver(p *pod, err error) error {
	var selectorErr *object.SelectorError
	switch {
	case errors.As(err, &selectorErr):
		r.park(p, err.Error()) // kube-scheduler fails its cycle too
	case !errors.Is(err, engine.ErrNotModelled) && !errors.Is(err, errNoProfile):
		return fmt.Errorf("pod %s: %w", p.key(), err)
	case p.stored && p.group.excused > 0:
		// It was pending before, and nobody asked about it.
	default:
		// The rest is judged as if the pod ran, and took no room.
		r.cannotJudge(Unjudged{NotModelled, p.group.Ref, fmt.Sprintf("pod %s: %v", p.key(), err)})
		r.start(p)
	}
	return nil
}

// checkStart notes if the pod could never start on node. kube-scheduler breaks ties at random, so for the first few
// pods it also warns about the nodes that score the same.
func (r *run) checkStart(ctx context.Context, p *pod, query engine.Query, node string) (err error) {
	p.neverStarts, err = r.engine.Simulator().WhyNeverStarts(ctx, query, node)
	if err != nil || p.neverStarts != "" || !r.reports || !query.Pod.HasVolumes() {
		return err
	}
	if r.tiesChecked == maxExplanations || r.sampling.brief {
		return nil
	}
	r.tiesChecked++
	query.Nodes = r.remainingNodes()
	explanation, err := r.engine.Describe(ctx, query, 1)
	for _, wait := range explanation.Waits {
		if wait.Reason == engine.WaitNeverStarts {
			r.warn("pod %s: %s", p.key(), wait.Text)
		}
	}
	return err
}
