package parity

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/rpc"
	"os"
	"os/exec"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/test/oracles/wire"
)

// olderProcess is one of test/oracles: an older kube-scheduler's plugins, which
// cannot be linked beside this version's. It ends when this process does.
type olderProcess struct{ *rpc.Client }

func startOlderProcess(path, gates string) (*olderProcess, error) {
	cmd := exec.Command(path, "--feature-gates="+gates)
	cmd.Stderr = os.Stderr
	pipes := struct {
		io.Reader
		io.WriteCloser
	}{must(cmd.StdoutPipe()), must(cmd.StdinPipe())}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &olderProcess{rpc.NewClient(pipes)}, nil
}

func call[Reply, Request any](p *olderProcess, method string, request Request) (reply Reply) {
	err := p.Call("Oracle."+method, request, &reply)
	return must(reply, err)
}

// olderSession is an oracle's counterpart in an olderProcess.
type olderSession struct {
	process *olderProcess
	number  int
}

// takeOver has the process run o's filters and scorers until o's context ends.
// The cycle around them, DefaultPreemption and the queueing hints stay this version's.
func (p *olderProcess) takeOver(o *oracle, cfg *configv1.KubeSchedulerConfiguration) *olderSession {
	request := wire.Open{Config: must(json.Marshal(cfg))}
	for kind := range o.stores {
		request.Kinds = append(request.Kinds, wire.Kind(kind.GroupVersionKind()))
	}
	s := &olderSession{p, call[int](p, "Open", request)}
	context.AfterFunc(o.ctx, func() { call[wire.None](p, "Close", s.number) })
	for _, profile := range o.profiles {
		profile.Framework = olderFramework{profile.Framework, s, profile.binding}
	}
	return s
}

// load sends all that o has loaded.
func (s *olderSession) load(o *oracle) {
	request := wire.Load{Session: s.number, Objects: map[wire.Kind][]wire.Object{}}
	for kind, store := range o.stores {
		name := wire.Kind(kind.GroupVersionKind())
		for _, object := range store.List() {
			request.Objects[name] = append(request.Objects[name], encode(object.(kinds.Object)))
		}
	}
	for _, info := range must(o.snapshot.List()) {
		node := info.Node().DeepCopy()
		node.Status.Images = nil
		for name, image := range info.GetImageStates() { // with the sizes that o has agreed on
			node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{name}, SizeBytes: image.Size})
		}
		request.Nodes = append(request.Nodes, encode(node))
		for _, pod := range info.GetPods() {
			request.Placed = append(request.Placed, encode(pod.GetPod()))
		}
	}
	for _, pod := range slices.Concat(slices.Collect(maps.Values(o.nominator.byNode))...) {
		request.Nominees = append(request.Nominees, encode(pod.GetPod()))
	}
	call[wire.None](s.process, "Load", request)
}

func encode(object kinds.Object) wire.Object {
	return must(object.(interface{ Marshal() ([]byte, error) }).Marshal())
}

// olderFramework runs the plugins of an olderSession in place of its own.
type olderFramework struct {
	framework.Framework
	session *olderSession
	binding *guardedBinding
}

// olderCycle is the only cycle state on this side.
type olderCycle struct {
	name    wire.Cycle
	changes []wire.Change
}

const olderCycleKey = "older cycle"

func (c *olderCycle) Clone() fwk.StateData { return &olderCycle{c.name, slices.Clone(c.changes)} }

func olderCycleOf(state fwk.CycleState) *olderCycle {
	return must(state.Read(olderCycleKey)).(*olderCycle)
}

func statusFrom(status wire.Status) *fwk.Status {
	switch code := fwk.Code(status.Code); code {
	case fwk.Success:
		return nil
	case fwk.Error:
		return fwk.AsStatus(errors.New(fwk.NewStatus(code, status.Reasons...).Message())).WithPlugin(status.Plugin)
	default:
		return fwk.NewStatus(code, status.Reasons...).WithPlugin(status.Plugin)
	}
}

func (f olderFramework) RunPreFilterPlugins(
	_ context.Context, state fwk.CycleState, pod *corev1.Pod,
) (only *fwk.PreFilterResult, status *fwk.Status, narrowedBy sets.Set[string]) {
	request := wire.PreFilter{Session: f.session.number, Profile: f.ProfileName(), Pod: encode(pod)}
	reply := call[wire.PreFiltered](f.session.process, "PreFilter", request)
	state.Write(olderCycleKey, &olderCycle{name: reply.Cycle})
	if reply.Narrowed {
		only = &fwk.PreFilterResult{NodeNames: sets.New(reply.Nodes...)}
	}
	return only, statusFrom(reply.Status), sets.New(reply.NarrowedBy...)
}

func (olderFramework) RunPreFilterExtensionAddPod(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, added fwk.PodInfo, _ fwk.NodeInfo,
) *fwk.Status {
	c := olderCycleOf(state)
	c.changes = append(c.changes, wire.Change{UID: string(added.GetPod().UID)})
	return nil
}

func (olderFramework) RunPreFilterExtensionRemovePod(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, removed fwk.PodInfo, _ fwk.NodeInfo,
) *fwk.Status {
	c := olderCycleOf(state)
	c.changes = append(c.changes, wire.Change{UID: string(removed.GetPod().UID), Remove: true})
	return nil
}

func (f olderFramework) RunFilterPluginsWithNominatedPods(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo,
) *fwk.Status {
	c := olderCycleOf(state)
	request := wire.OnNode{Cycle: c.name, Node: node.Node().Name, Changes: c.changes}
	return statusFrom(call[wire.Status](f.session.process, "Filter", request))
}

// RunPreScorePlugins leaves the work to RunScorePlugins.
func (olderFramework) RunPreScorePlugins(context.Context, fwk.CycleState, *corev1.Pod, []fwk.NodeInfo) *fwk.Status {
	return nil
}

func (f olderFramework) RunScorePlugins(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, nodes []fwk.NodeInfo,
) (scores []fwk.NodePluginScores, status *fwk.Status) {
	request := wire.Score{Cycle: olderCycleOf(state).name}
	for _, node := range nodes {
		request.Nodes = append(request.Nodes, node.Node().Name)
	}
	reply := call[wire.Scores](f.session.process, "Score", request)
	if reply.BindingPanicked {
		f.binding.panicked = true
	}
	for _, name := range request.Nodes {
		node := fwk.NodePluginScores{Name: name}
		for plugin, score := range reply.Weighted[name] {
			node.Scores = append(node.Scores, fwk.PluginScore{Name: plugin, Score: score})
			node.TotalScore += score
		}
		scores = append(scores, node)
	}
	return scores, statusFrom(reply.Status)
}

func (f olderFramework) volumePlan(state fwk.CycleState, node string) map[string]string {
	return call[map[string]string](f.session.process, "Plan", wire.OnNode{Cycle: olderCycleOf(state).name, Node: node})
}
