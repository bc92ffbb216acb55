package simulation

import (
	"context"
	"math"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// run plays a request through in one order, until nothing more would happen.
type run struct {
	*world
	request *Request
	order   *order
	quotas  *admission.Chain

	groups      []*group
	groupsByRef map[Ref]*group
	storedPods  map[cluster.Key]*pod
	// newPods has those that the scheduler has tried.
	newPods   map[types.UID]*pod
	podGroups map[cluster.Key]*podGroup

	// These wait for a step. Pods stay in them when they are deleted, and are passed over.
	unsynced   queue[*group]
	evictions  queue[*pod]
	scheduling schedulingQueue
	stopping   queue[*pod]
	parked     []*pod
	starting   queue[*pod]
	// worthRetrying says that a pod has come or gone since the parked pods were last tried.
	worthRetrying bool
	// denied are the workloads whose last pod admission refused.
	denied []*group

	drain   drain
	victims []Victim
	// gated names the pending pods that are left out.
	gated    []string
	profiles sets.Set[string]

	// reports says that this is the run that the result describes.
	reports                      bool
	arrivals, retries, deletions int
	placed, expected             int
	tiesChecked                  int
	nodeCount                    int
	// fewestFeasible is the fewest nodes that any placed pod but a daemon could choose from.
	fewestFeasible int
	// work estimates the run's cost, in nodes visited.
	work int

	// otherArrivals adds up the arrivals of the other orders. dissent is the one that came out unlike this run, if any.
	otherArrivals int
	dissent       *run
}

func (w *world) newRun(request *Request, o *order) *run {
	return &run{
		world:          w,
		request:        request,
		order:          o,
		quotas:         w.admission.Clone(),
		groupsByRef:    map[Ref]*group{},
		storedPods:     map[cluster.Key]*pod{},
		newPods:        map[types.UID]*pod{},
		profiles:       sets.New[string](),
		fewestFeasible: math.MaxInt,
		nodeCount:      w.engine.Store().Stats().Objects[kinds.Node],
	}
}

// play runs the request. competitors are pending pods that try for room too.
func (r *run) play(ctx context.Context, competitors []*object.Pod) error {
	// 1. Added nodes get their daemons, which start before other pods tolerate a node.
	r.addDaemons()
	if err := r.settle(ctx); err != nil {
		return err
	}

	// 2. The manifests are applied, between Helm's hooks, and the pods of removed nodes are lost.
	if err := r.runHooks(ctx, beforeRelease); err != nil {
		return err
	}
	for _, u := range r.updates {
		if err := ctx.Err(); err != nil {
			return err
		}
		if u.hook() == notAHook {
			r.apply(u)
		}
	}
	for _, competitor := range competitors {
		r.follow(competitor)
	}
	if !r.reports {
		for _, s := range r.shortfalls {
			r.addShortfall(s)
		}
	}
	if err := r.loseRemovedPods(ctx); err != nil {
		return err
	}
	if err := r.expect(); err != nil {
		return err
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	if err := r.runHooks(ctx, afterRelease); err != nil {
		return err
	}

	// 3. The drained nodes, which were cordoned from the start, are emptied.
	if err := r.startDrain(ctx); err != nil {
		return err
	}
	return r.settle(ctx)
}

// expect estimates how many pods the run will place.
func (r *run) expect() error {
	r.expected = r.placed
	for _, g := range r.groups {
		r.expected += g.controller.missing()
	}
	return checkPods(r.expected)
}

// settle takes steps until none is left.
func (r *run) settle(ctx context.Context) error {
	for ctx.Err() == nil {
		next, ok := r.order.next(r.possibleSteps())
		if ok {
			if err := r.take(ctx, next); err != nil {
				return err
			}
		} else if !r.retryParked() && !r.retryEvictions() {
			found, err := r.passOverPreemptors(ctx)
			if !found || err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// retryAllowance is how many retries a run may make before they have to wait their turn.
const retryAllowance = 1000

func (r *run) possibleSteps() [stepCount]bool {
	// Many pods that never fit would be tried again at each step of a long rollout.
	// So once retries outnumber first tries, they wait until nothing else can happen.
	mayRetry := r.retries < r.arrivals-r.retries+retryAllowance
	return [stepCount]bool{
		stepSync:     len(r.unsynced) > 0,
		stepEvict:    len(r.evictions) > 0,
		stepSchedule: len(r.scheduling) > 0,
		stepStop:     len(r.stopping) > 0,
		stepRetry:    len(r.parked) > 0 && r.worthRetrying && mayRetry,
		stepStart:    len(r.starting) > 0,
	}
}

func (r *run) take(ctx context.Context, next step) error {
	switch next {
	case stepSync:
		r.syncNext()
	case stepEvict:
		r.evict(r.takeAny(&r.evictions))
	case stepSchedule:
		return r.scheduleNext(ctx)
	case stepStop:
		r.remove(r.takeAny(&r.stopping))
	case stepRetry:
		r.retryParked()
	case stepStart:
		if p := r.takeAny(&r.starting); p.phase == starting {
			r.advance(p, ready)
		}
	}
	return nil
}

func (r *run) syncNext() {
	g := r.unsynced.take(r.order.pick(len(r.unsynced)))
	g.queued = false
	g.controller.sync(r)
}

func (r *run) takeAny(pods *queue[*pod]) *pod { return pods.take(r.order.pick(len(*pods))) }

func (r *run) resync(g *group) {
	if !g.queued {
		g.queued = true
		r.unsynced.push(g)
	}
}
