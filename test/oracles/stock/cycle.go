package stock

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/test/oracles/wire"
)

type cycle struct {
	*session
	profile *profile
	pod     *corev1.Pod
	state   fwk.CycleState
}

func (o *Oracle) cycle(name wire.Cycle) *cycle { return o.session(name.Session).cycles[name.Number] }

func statusOf(status *fwk.Status) wire.Status {
	if status.IsSuccess() {
		return wire.Status{}
	}
	return wire.Status{Code: int(status.Code()), Plugin: status.Plugin(), Reasons: status.Reasons()}
}

// PreFilter starts a cycle.
func (o *Oracle) PreFilter(request wire.PreFilter, reply *wire.PreFiltered) error {
	s := o.session(request.Session)
	c := &cycle{s, s.profiles[request.Profile], decode(&corev1.Pod{}, request.Pod), framework.NewCycleState()}
	reply.Cycle = wire.Cycle{Session: request.Session, Number: len(s.cycles)}
	s.cycles = append(s.cycles, c)

	only, status, narrowedBy := c.profile.RunPreFilterPlugins(c.ctx, c.state, c.pod)
	reply.Status = statusOf(status)
	reply.NarrowedBy = sets.List(narrowedBy)
	if !only.AllNodes() {
		reply.Narrowed = true
		reply.Nodes = sets.List(only.NodeNames)
	}
	return nil
}

// Filter runs the filters on one node, as it is after the request's changes.
func (o *Oracle) Filter(request wire.OnNode, reply *wire.Status) error {
	c := o.cycle(request.Cycle)
	node := must(c.snapshot.Get(request.Node))
	pods := node.GetPods()
	state := c.state
	if len(request.Changes) > 0 {
		node = node.Snapshot()
		state = state.Clone()
	}
	for _, change := range request.Changes {
		at := slices.IndexFunc(pods, func(pod fwk.PodInfo) bool { return string(pod.GetPod().UID) == change.UID })
		if err := c.change(state, node, pods[at], change.Remove); err != nil {
			*reply = statusOf(fwk.AsStatus(err))
			return nil
		}
	}
	*reply = statusOf(c.profile.RunFilterPluginsWithNominatedPods(c.ctx, state, c.pod, node))
	return nil
}

func (c *cycle) change(state fwk.CycleState, node fwk.NodeInfo, pod fwk.PodInfo, remove bool) error {
	if remove {
		err := node.RemovePod(klog.Background(), pod.GetPod())
		return errors.Join(err, c.profile.RunPreFilterExtensionRemovePod(c.ctx, state, c.pod, pod, node).AsError())
	}
	node.AddPodInfo(pod)
	return c.profile.RunPreFilterExtensionAddPod(c.ctx, state, c.pod, pod, node).AsError()
}

// Score runs PreScore and Score.
func (o *Oracle) Score(request wire.Score, reply *wire.Scores) error {
	c := o.cycle(request.Cycle)
	var nodes []fwk.NodeInfo
	for _, name := range request.Nodes {
		nodes = append(nodes, must(c.snapshot.Get(name)))
	}
	if status := c.profile.RunPreScorePlugins(c.ctx, c.state, c.pod, nodes); !status.IsSuccess() {
		reply.Status = statusOf(status)
		return nil
	}
	c.profile.binding.panicked = false
	scores, status := c.profile.RunScorePlugins(c.ctx, c.state, c.pod, nodes)
	reply.Status = statusOf(status)
	reply.BindingPanicked = c.profile.binding.panicked
	reply.Weighted = map[string]map[string]int64{}
	for _, node := range scores {
		reply.Weighted[node.Name] = map[string]int64{}
		for _, score := range node.Scores {
			reply.Weighted[node.Name][score.Name] = score.Score
		}
	}
	return nil
}

// Plan replies with the VolumePlan for one node.
func (o *Oracle) Plan(request wire.OnNode, plan *map[string]string) error {
	c := o.cycle(request.Cycle)
	*plan = VolumePlan(c.profile.binding.Binder, c.pod, must(c.snapshot.Get(request.Node)).Node())
	return nil
}
