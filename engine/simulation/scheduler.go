package simulation

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

const (
	// maxRounds bounds the retries of pods that wait for one another, as by affinity.
	maxRounds = 10

	// Explaining costs many cycles, so only so many refusals get more than a summary.
	maxHeadlines    = 2000
	maxExplanations = 20
	explainedNodes  = 3
)

// group is one workload's pods on their way through the scheduler.
type group struct {
	Outcome
	priority int32
	daemon   bool
	size     int
	// make returns the pods in turn, creating their claims.
	make    func(i int) (*replica, error)
	made    int
	waiting []*replica
}

type replica struct {
	pod  *object.PendingPod
	from string
	// typical says that if this pod does not fit, nor would the group's later ones.
	typical bool

	profile *engine.Profile
	// refusedAt is how many pods had been placed when it was last refused, for summary.
	refusedAt int
	summary   string
	evictable bool
	// neverStarts is set for a pod that got a node on which it could not start, and says why.
	neverStarts string
}

// scheduler places pods one at a time, each counting against the later ones.
type scheduler struct {
	*world
	req    Request
	groups []*group
	// placed counts the pods that got a node, whether or not they could start there.
	placed, total int
	used          sets.Set[string]
	tiesChecked   int
	// remaining are the nodes that are not drained, if any is.
	remaining []string
}

func newScheduler(w *world, req Request, groups []*group) *scheduler {
	s := &scheduler{world: w, req: req, groups: groups, used: sets.New[string]()}
	for _, g := range groups {
		s.total += g.size
	}
	for _, node := range w.all(kinds.Node) {
		if len(w.drained) > 0 && !w.drained.Has(node.Name()) {
			s.remaining = append(s.remaining, node.Name())
		}
	}
	return s
}

func (s *scheduler) run(ctx context.Context) error {
	for range maxRounds {
		before := s.placed
		for _, g := range s.groups {
			if err := s.advance(ctx, g); err != nil {
				return err
			}
		}
		if s.placed == before || s.placed == s.total {
			return nil
		}
	}
	s.warn("pods that wait for one another were tried %d times, and more of them might fit", maxRounds)
	return nil
}

// advance retries the group's waiting pods, then goes on with its others.
func (s *scheduler) advance(ctx context.Context, g *group) error {
	retries := g.waiting
	stuck := false
	g.waiting = nil
	for len(retries) > 0 || g.made < g.size && !stuck {
		if err := ctx.Err(); err != nil {
			return err
		}
		var r *replica
		if len(retries) > 0 {
			r = retries[0]
			retries = retries[1:]
		} else {
			var err error
			r, err = s.next(g)
			if err != nil {
				return err
			}
		}
		node, err := s.place(ctx, r)
		if err != nil {
			return fmt.Errorf("pod %s: %w", r.pod.Key, err)
		}
		switch {
		case node == "":
			g.waiting = append(g.waiting, r)
			stuck = stuck || r.typical
		case r.neverStarts != "":
			// It keeps its room on the node, as it would in the cluster.
			g.Refusals = append(g.Refusals, Refusal{Pod: r.pod.Name, From: r.from, Reason: r.neverStarts})
		default:
			g.Placements = append(g.Placements, Placement{r.pod.Name, node, r.from})
		}
		if s.req.Progress != nil {
			s.req.Progress(s.placed, s.total)
		}
	}
	return nil
}

func (s *scheduler) next(g *group) (*replica, error) {
	r, err := g.make(g.made)
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrRequest, g.Ref, err)
	}
	g.made++
	r.refusedAt = -1
	r.profile, err = s.req.Profiles(r.pod.SchedulerName)
	if err != nil {
		return nil, err
	}
	s.used.Insert(r.profile.Name)
	if r.profile.Name != r.pod.SchedulerName {
		s.warn("pods for the scheduler %q were placed by the profile %q", r.pod.SchedulerName, r.profile.Name)
	}
	if len(r.pod.Object.Spec.SchedulingGates) > 0 {
		s.warn("the pods of %s have scheduling gates, and would wait until those are removed", g.Ref)
	}
	return r, nil
}

func (s *scheduler) place(ctx context.Context, r *replica) (node string, err error) {
	if r.refusedAt == s.placed {
		return "", nil // nothing has changed
	}
	query := engine.Query{Pod: r.pod, Profile: r.profile}
	placement, err := s.engine.Place(ctx, query)
	// Naming nodes is slow, so it is left for pods that tolerate the cordon.
	if err == nil && s.drained.Has(placement.Node) {
		placement = engine.ScheduleResult{Summary: allDrained}
		query.Nodes = s.remaining
		if len(s.remaining) > 0 {
			placement, err = s.engine.Place(ctx, query)
		}
	}
	if err != nil || placement.Node == "" {
		r.refusedAt = s.placed
		r.summary = placement.Summary
		r.evictable = placement.Evictable
		return "", err
	}
	if err := s.checkStart(ctx, r, query, placement.Node); err != nil {
		return "", err
	}
	s.engine.Assume(0, r.pod, placement.Node, s.provisionOn(placement.Node, r.pod.Namespace, placement.Volumes))
	s.placed++
	return placement.Node, nil
}

// checkStart notes if the pod could never start on node. kube-scheduler breaks ties at random, so for the first few
// pods it also warns about the nodes that score the same.
func (s *scheduler) checkStart(ctx context.Context, r *replica, query engine.Query, node string) (err error) {
	r.neverStarts, err = s.engine.WhyNeverStarts(ctx, query, node)
	if err != nil || r.neverStarts != "" || !r.pod.HasVolumes() || s.tiesChecked == maxExplanations {
		return err
	}
	s.tiesChecked++
	query.Nodes = s.remaining
	explanation, err := s.engine.Explain(ctx, query, 1)
	for _, wait := range explanation.Waits {
		if wait.Reason == engine.WaitNeverStarts {
			s.warn("pod %s: %s", r.pod.Key, wait.Text)
		}
	}
	return err
}

const allDrained = "every node is drained"

// explainRefusals gives each workload's first refusal its turn before any second one.
func (s *scheduler) explainRefusals(ctx context.Context) error {
	stuck := slices.DeleteFunc(slices.Clone(s.groups), func(g *group) bool { return len(g.waiting) == 0 })
	spare := maxHeadlines - len(stuck)
	for at, g := range stuck {
		for i, r := range g.waiting {
			if err := ctx.Err(); err != nil {
				return err
			}
			if i > 0 {
				spare--
			}
			refusal := Refusal{Pod: r.pod.Name, From: r.from, Reason: r.summary}
			if len(s.drained) > 0 && len(s.remaining) == 0 {
				refusal.Reason = allDrained
			} else if i == 0 && at < maxHeadlines || spare >= 0 {
				if err := s.explain(ctx, r, &refusal, i == 0 && at < maxExplanations); err != nil {
					return err
				}
			}
			if r.evictable {
				s.warn("some pods that do not fit outrank running ones; preemption might make room, and is not simulated")
			}
			g.Refusals = append(g.Refusals, refusal)
		}
	}
	return nil
}

func (s *scheduler) explain(ctx context.Context, r *replica, refusal *Refusal, inFull bool) error {
	x, err := s.engine.Explain(ctx, engine.Query{Pod: r.pod, Profile: r.profile, Nodes: s.remaining}, explainedNodes)
	if err != nil {
		return err
	}
	if x.Pin != nil && s.drained.HasAll(x.Pin.Nodes...) {
		refusal.Pinned = x.Pin.Storage
		x.Headline = x.Pin.String() + ", which the drain takes away"
	}
	refusal.Reason = x.Headline
	if inFull {
		refusal.Explained = &Explained{x, r.pod.Key, r.profile.Name}
	}
	return nil
}
