package clientshim

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
)

// oneNodeRules are cheap for a single node. The rest scan the cluster or its volumes.
var oneNodeRules = []string{
	names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodePorts, names.NodeResourcesFit,
	names.VolumeRestrictions, names.NodeVolumeLimits,
}

type oneNodeRule interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

// standby is a second framework that holds a profile's stock filters.
type standby struct {
	framework.Framework
	filters []fwk.FilterPlugin
	// followers are the PreFilter plugins that keep track of the pods that a dry run moves.
	followers []fwk.PreFilterPlugin
	oneNode   []oneNodeRule
	// volumeScore is nil unless the profile has VolumeBinding.
	volumeScore fwk.ScorePlugin
}

func newStandby(ctx context.Context, profile config.KubeSchedulerProfile, handle fwk.Handle) (s *standby, err error) {
	built, registry := map[string]fwk.Plugin{}, plugins.NewInTreeRegistry()
	for name, factory := range registry {
		registry[name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (plugin fwk.Plugin, err error) {
			built[name], err = factory(ctx, args, handle)
			return built[name], err
		}
	}
	s = &standby{}
	s.Framework, err = frameworkruntime.NewFramework(ctx, registry, &profile,
		frameworkruntime.WithClientSet(handle.ClientSet()),
		frameworkruntime.WithKubeConfig(handle.KubeConfig()),
		frameworkruntime.WithInformerFactory(handle.SharedInformerFactory()),
		frameworkruntime.WithSnapshotSharedLister(handle.SnapshotSharedLister()),
		frameworkruntime.WithMutableSnapshotLister(handle.MutableSnapshotSharedLister()),
		frameworkruntime.WithSharedCSIManager(handle.SharedCSIManager()),
		frameworkruntime.WithSharedDRAManager(handle.SharedDRAManager()),
		frameworkruntime.WithPodGroupManager(handle.PodGroupManager()),
		frameworkruntime.WithPodNominator(handle),
		frameworkruntime.WithPodActivator(handle),
	)
	if err != nil {
		return nil, err
	}
	for _, filter := range s.ListPlugins().Filter.Enabled {
		s.filters = append(s.filters, built[filter.Name].(fwk.FilterPlugin))
		if rule, ok := built[filter.Name].(oneNodeRule); ok && slices.Contains(oneNodeRules, filter.Name) {
			s.oneNode = append(s.oneNode, rule)
		}
	}
	for _, enabled := range s.ListPlugins().PreFilter.Enabled {
		if preFilter := built[enabled.Name].(fwk.PreFilterPlugin); preFilter.PreFilterExtensions() != nil {
			s.followers = append(s.followers, preFilter)
		}
	}
	s.volumeScore, _ = built[names.VolumeBinding].(fwk.ScorePlugin)
	return s, nil
}

// except lists, in order, the plugins that a cycle does not skip. Calling them from
// such a list keeps dry runs from paying for two frameworks.
func except[P fwk.Plugin](all []P, skipped sets.Set[string]) []P {
	return slices.DeleteFunc(slices.Clone(all), func(plugin P) bool { return skipped.Has(plugin.Name()) })
}

// objection names the cheap rule that refuses the node on the scheduler's own
// snapshot, or is empty.
func (s *standby) objection(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, name string) string {
	node, err := s.SnapshotSharedLister().NodeInfos().Get(name)
	if err != nil {
		return "UnknownNode"
	}
	if nominees := s.NominatedPodsForNode(name); len(nominees) > 0 {
		node = node.Snapshot()
		for _, nominee := range nominees {
			if other := nominee.GetPod(); other.UID != pod.UID && corev1helpers.PodPriority(other) >= corev1helpers.PodPriority(pod) {
				node.AddPodInfo(nominee)
			}
		}
	}
	for _, rule := range s.oneNode {
		_, status := rule.PreFilter(ctx, state, pod, nil)
		if status.IsSuccess() {
			status = rule.Filter(ctx, state, pod, node)
		}
		if !status.IsSuccess() && !status.IsSkip() {
			return rule.Name()
		}
	}
	return ""
}

// standbyState is a cycle's state as the standby sees it. The data is shared, so
// that the outer framework's scorers and clones find it. The lists of plugins to
// skip are its own, since each framework overwrites them.
type standbyState struct {
	fwk.CycleState
	*skips
}

type skips struct{ filters, preBinds, parallel sets.Set[string] }

func (s standbyState) GetSkipFilterPlugins() sets.Set[string]           { return s.filters }
func (s standbyState) SetSkipFilterPlugins(names sets.Set[string])      { s.filters = names }
func (s standbyState) GetSkipPreBindPlugins() sets.Set[string]          { return s.preBinds }
func (s standbyState) SetSkipPreBindPlugins(names sets.Set[string])     { s.preBinds = names }
func (s standbyState) GetParallelPreBindPlugins() sets.Set[string]      { return s.parallel }
func (s standbyState) SetParallelPreBindPlugins(names sets.Set[string]) { s.parallel = names }
func (s standbyState) Clone() fwk.CycleState                            { return standbyState{s.CycleState.Clone(), s.skips} }
