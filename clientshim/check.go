package clientshim

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/clientshim/internal/devices"
)

var (
	// oneNodePlugins are cheap for a single node. The rest scan the cluster or its volumes.
	oneNodePlugins = []string{
		names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodePorts, names.NodeResourcesFit,
		names.VolumeRestrictions, names.NodeVolumeLimits, names.DynamicResources,
	}
	// reservingPlugins fail in Reserve unless their PreFilter has run.
	reservingPlugins = []string{names.VolumeBinding, names.DynamicResources}
)

type oneNodePlugin interface {
	fwk.PreFilterPlugin
	fwk.FilterPlugin
}

// nodeCheck has a profile's own plugins judge the service's node on the scheduler's snapshot.
type nodeCheck struct {
	framework framework.Framework
	oneNode   []oneNodePlugin
	reserving []fwk.PreFilterPlugin
	// thirdParty names the filters that the service knows nothing of.
	thirdParty []string
	devices    *devices.Manager
}

func newNodeCheck(fw framework.Framework, thirdParty thirdPartyFunc) nodeCheck {
	enabled := fw.ListPlugins()
	unchecked := slices.DeleteFunc(slices.Clone(reservingPlugins), func(name string) bool {
		return slices.Contains(oneNodePlugins, name) && slices.Contains(namesOf(enabled.Filter), name)
	})
	return nodeCheck{
		framework:  fw,
		oneNode:    instancesOf[oneNodePlugin](fw, enabled.Filter, oneNodePlugins...),
		reserving:  instancesOf[fwk.PreFilterPlugin](fw, enabled.PreFilter, unchecked...),
		thirdParty: thirdParty(enabled.PreFilter, enabled.Filter),
	}
}

// run names the plugin that refuses the node, or is empty. It leaves state ready for the binding cycle.
func (c nodeCheck) run(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, name string) string {
	node, err := snapshotOf(c.framework).GetNodeInPlacement(name)
	if err != nil {
		return "UnknownNode"
	}
	c.devices.Focus(pod, node.Node())
	defer c.devices.Unfocus()
	if len(c.thirdParty) > 0 {
		return c.runAll(ctx, state, pod, node)
	}

	// As in kube-scheduler, nominees of at least the pod's priority count as if they were on the node.
	if nominees := c.framework.NominatedPodsForNode(name); len(nominees) > 0 {
		node = node.Snapshot()
		for _, nominee := range nominees {
			other := nominee.GetPod()
			if other.UID != pod.UID && corev1helpers.PodPriority(other) >= corev1helpers.PodPriority(pod) {
				node.AddPodInfo(nominee)
			}
		}
	}
	for _, plugin := range c.oneNode {
		_, status := plugin.PreFilter(ctx, state, pod, nil)
		if status.IsSuccess() {
			status = plugin.Filter(ctx, state, pod, node)
		}
		if !status.IsSuccess() && !status.IsSkip() {
			return plugin.Name()
		}
	}

	// The service has planned the volumes, so these plugins must find nothing to reserve.
	withoutVolumes := *pod
	withoutVolumes.Spec.Volumes = nil
	for _, plugin := range c.reserving {
		if _, status := plugin.PreFilter(ctx, state, &withoutVolumes, nil); !status.IsSkip() {
			return plugin.Name()
		}
	}
	return ""
}

// runAll goes through the framework, which alone can call third-party plugins, and which cannot skip a PreFilter.
func (c nodeCheck) runAll(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) string {
	result, status, narrowers := c.framework.RunPreFilterPlugins(ctx, state, pod)
	if status.IsSuccess() && leavesIn(result, node.Node().Name) {
		// Having filtered no node, VolumeBinding reserves nothing.
		state.GetSkipFilterPlugins().Insert(names.VolumeBinding)
		status = c.framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
		if status.IsSuccess() {
			return ""
		}
	}
	// An error, and a PreFilter that leaves the node out, may come without a plugin's name.
	if plugin := status.Plugin(); plugin != "" && narrowers.Len() == 0 {
		return plugin
	}
	return c.thirdParty[0]
}

// leavesIn reports whether a PreFilter's result, which may be nil, lets node go on to the filters.
func leavesIn(result *fwk.PreFilterResult, node string) bool {
	return result.AllNodes() || result.NodeNames.Has(node)
}
