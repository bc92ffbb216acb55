package parity

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	oracles "github.com/berth-sched/berth/test/oracles/stock"
)

// cycle is one of stock's scheduling cycles, with every node filtered.
type cycle struct {
	*oracle
	profile *stockProfile
	pod     *corev1.Pod
	state   fwk.CycleState

	// statuses has every node; nil means that it fits.
	statuses map[string]*fwk.Status
	// refusal is PreFilter's, of the whole pod.
	refusal *fwk.Status
	// narrowedBy names the plugins whose PreFilter listed the only nodes worth filtering.
	narrowedBy sets.Set[string]
}

func (o *oracle) filter(profile string, pod *corev1.Pod) *cycle {
	c := &cycle{
		oracle:   o,
		profile:  o.profiles[profile],
		pod:      pod,
		state:    framework.NewCycleState(),
		statuses: map[string]*fwk.Status{},
	}
	var only *fwk.PreFilterResult
	only, c.refusal, c.narrowedBy = c.profile.RunPreFilterPlugins(o.ctx, c.state, pod)
	for _, info := range must(o.snapshot.List()) {
		switch name := info.Node().Name; {
		case c.refusal != nil:
			c.statuses[name] = c.refusal
		case only.AllNodes() || only.NodeNames.Has(name) || name == pod.Status.NominatedNodeName:
			c.statuses[name] = c.filterNode(name)
		default:
			c.statuses[name] = fwk.NewStatus(
				fwk.UnschedulableAndUnresolvable,
				fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", sets.List(c.narrowedBy)),
			)
		}
	}
	return c
}

func (c *cycle) filterNode(name string) *fwk.Status {
	return c.profile.RunFilterPluginsWithNominatedPods(c.ctx, c.state, c.pod, must(c.snapshot.Get(name)))
}

// rejectedBy is what stock's queue remembers about a refused pod.
func (c *cycle) rejectedBy() sets.Set[string] {
	rules := c.narrowedBy.Clone()
	for _, status := range c.statuses {
		if status.IsRejected() && status.Plugin() != "" {
			rules.Insert(status.Plugin())
		}
	}
	return rules
}

func (c *cycle) summary() string {
	fitError := framework.FitError{Pod: c.pod, NumAllNodes: len(c.statuses), Diagnosis: framework.Diagnosis{
		NodeToStatus: framework.NewNodeToStatus(c.statuses, nil),
		PreFilterMsg: c.refusal.Message(),
	}}
	return fitError.Error()
}

// score also reports whether VolumeBinding panicked, in which case its scores mean nothing.
func (c *cycle) score(nodes []string) (scores []fwk.NodePluginScores, bindingPanicked bool, err error) {
	var infos []fwk.NodeInfo
	for _, name := range nodes {
		infos = append(infos, must(c.snapshot.Get(name)))
	}
	if status := c.profile.RunPreScorePlugins(c.ctx, c.state, c.pod, infos); !status.IsSuccess() {
		return nil, false, status.AsError()
	}
	scores, status := c.profile.RunScorePlugins(c.ctx, c.state, c.pod, infos)
	if binding := c.profile.binding; binding != nil {
		bindingPanicked = binding.panicked
		binding.panicked = false
	}
	return scores, bindingPanicked, status.AsError()
}

// volumePlan maps each unbound claim to the volume that stock would bind it to on the node, or to "" if it would provision one.
func (c *cycle) volumePlan(node string) map[string]string {
	if !c.filtersVolumes() {
		return nil
	}
	if f, ok := c.profile.Framework.(olderFramework); ok {
		return f.volumePlan(c.state, node)
	}
	return oracles.VolumePlan(c.profile.binding.Binder, c.pod, must(c.snapshot.Get(node)).Node())
}

func (c *cycle) filtersVolumes() bool {
	return slices.ContainsFunc(c.profile.ListPlugins().Filter.Enabled, func(p config.Plugin) bool {
		return p.Name == names.VolumeBinding
	})
}
