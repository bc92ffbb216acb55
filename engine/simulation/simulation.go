// Package simulation asks "what if?" of a copy of the cluster. The engine makes
// every decision; this package stands in for the controllers around a scheduler.
package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/prose"
)

// Run simulates req on a new fork of live, which it leaves as it is.
func Run(ctx context.Context, live *engine.Engine, req Request) (*Result, error) {
	if err := req.Check(); err != nil {
		return nil, err
	}
	return RunInPlace(ctx, live.Fork(), req)
}

// RunInPlace simulates req by changing fork, which nothing else may use meanwhile.
func RunInPlace(ctx context.Context, fork *engine.Engine, req Request) (*Result, error) {
	if req.Profiles == nil {
		req.Profiles = func(string) (*engine.Profile, error) { return engine.DefaultProfile(), nil }
	}
	if err := req.Check(); err != nil {
		return nil, err
	}
	w, result := newWorld(fork), &Result{}
	gaps := req.gaps(fork)
	w.apply(&req.Manifests)
	err := w.chooseDrained(req.DrainNodes, req.DrainSelector)
	if err == nil && req.AddNodes > 0 {
		result.AddedNodes, err = w.addNodes(req.AddNodes, req.Like)
	}
	if err != nil {
		return nil, err
	}
	groups, err := w.queue(ctx, req)
	if err != nil {
		return nil, err
	}
	s := newScheduler(w, req, groups)
	if err := checkPods(s.total); err != nil {
		return nil, err
	}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	if err := s.explainRefusals(ctx); err != nil {
		return nil, err
	}

	for _, g := range groups {
		g.Unplaced = g.size - len(g.Placements)
		result.Placed, result.Unplaced = result.Placed+len(g.Placements), result.Unplaced+g.Unplaced
		result.Workloads = append(result.Workloads, g.Outcome)
	}
	result.Profiles, result.DrainedNodes, result.Warnings = slices.Sorted(maps.Keys(s.used)), sets.List(w.drained), w.warnings
	result.Unjudged = gaps
	switch {
	case result.Unplaced > 0:
		result.Verdict = DoesNotFit
	case len(result.Unjudged) > 0:
		result.Verdict = NotJudged
	default:
		result.Verdict = Fits
	}
	return result, nil
}

// queue gathers every pod to place: daemons, then by priority, then the oldest claims on room first.
func (w *world) queue(ctx context.Context, req Request) ([]*group, error) {
	var made []*group
	for _, load := range req.Manifests.workloads {
		g, err := w.groupOf(load, req.Replicas)
		if err != nil {
			return nil, err
		}
		made = append(made, g)
	}
	groups := slices.Concat(w.pendingGroups(ctx, req), byOwner(w.drain(), w.recreate), made)
	slices.SortStableFunc(groups, func(a, b *group) int {
		if a.daemon != b.daemon {
			return map[bool]int{true: -1, false: 1}[a.daemon]
		}
		return cmp.Compare(b.priority, a.priority)
	})
	return groups, nil
}

func (w *world) recreate(pod *corev1.Pod) (*replica, error) {
	from := pod.Spec.NodeName
	pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{}
	r, err := w.create(pod, false)
	r.from = from
	return r, err
}

// pendingGroups leaves out the pods that more room would not help.
func (w *world) pendingGroups(ctx context.Context, req Request) []*group {
	var pods []*corev1.Pod
	var skipped []string
	records := w.pods(func(pod *object.Pod) bool { return pod.NodeName == "" && !pod.Terminating })
	if !req.Pending {
		if len(records) > 0 {
			w.warn("pending pods (%d) may take some of the room; --pending places them too", len(records))
		}
		return nil
	}
	for _, record := range records {
		if pod := record.Object().(*corev1.Pod); len(pod.Spec.SchedulingGates) == 0 && w.modelled(ctx, record.Pod(), req.Profiles) {
			pods = append(pods, pod)
		} else {
			skipped = append(skipped, record.Key().String())
		}
	}
	if len(skipped) > 0 {
		w.warn("pending pods that are gated, or that Berth does not model, are left out: %s", prose.List(skipped))
	}
	return byOwner(pods, func(pod *corev1.Pod) (*replica, error) {
		w.engine.Forget(pod.UID) // a scheduler may be binding it, and it must not count twice
		candidate := object.NewPendingPod(pod)
		return &replica{pod: candidate}, nil
	})
}

func (w *world) modelled(ctx context.Context, pod *object.Pod, profiles Profiles) bool {
	candidate := pod.PendingPod()
	profile, err := profiles(pod.SchedulerName)
	if err == nil {
		_, err = w.engine.Score(ctx, engine.Query{Pod: candidate, Profile: profile}, 1, false)
	}
	return err == nil
}

// byOwner groups pods that exist already.
func byOwner(pods []*corev1.Pod, prepare func(*corev1.Pod) (*replica, error)) (groups []*group) {
	members := map[Ref][]*corev1.Pod{}
	for _, pod := range pods {
		owner := ownerOf(pod)
		if members[owner] = append(members[owner], pod); len(members[owner]) == 1 {
			groups = append(groups, &group{
				Outcome: Outcome{Ref: owner}, priority: corev1helpers.PodPriority(pod), daemon: object.IsDaemon(pod),
				make: func(i int) (*replica, error) { return prepare(members[owner][i]) },
			})
		}
	}
	for _, g := range groups {
		g.size = len(members[g.Ref])
	}
	return groups
}

// Prepare applies manifests to fork, and makes the next pod of the
// named workload, or of the only one. It places nothing.
func Prepare(fork *engine.Engine, manifests Manifests, name string) (pod *object.PendingPod, warnings []string, err error) {
	var all []string
	var chosen []*workload
	for _, load := range manifests.workloads {
		qualified := strings.ToLower(load.Kind) + "/" + load.Name
		if all = append(all, qualified); name == "" || name == load.Name || strings.ToLower(name) == qualified {
			chosen = append(chosen, load)
		}
	}
	if len(all) == 0 {
		return nil, nil, fmt.Errorf("%w: the manifests hold no pod or other workload", ErrRequest)
	}
	if len(chosen) != 1 {
		return nil, nil, fmt.Errorf("%w: name one of the workloads %s", ErrRequest, strings.Join(all, ", "))
	}
	w := newWorld(fork)
	w.apply(&manifests)
	g, err := w.groupOf(chosen[0], new(int32(1)))
	if err != nil {
		return nil, nil, err
	}
	if g.size == 0 {
		return nil, nil, fmt.Errorf("%w: %s selects and tolerates no node", ErrRequest, g.Ref)
	}
	r, err := g.make(0)
	if err != nil {
		return nil, nil, fmt.Errorf("%w %s: %w", ErrRequest, g.Ref, err)
	}
	return r.pod, w.warnings, nil
}
