package clientshim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/binder"
	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	"github.com/berth-sched/berth/clientshim/internal/stream"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// cycle is one pod's scheduling cycle. It stays in the CycleState for the plugin.
type cycle struct {
	shim    *Shim
	profile *profile
	state   fwk.CycleState
	podInfo *framework.QueuedPodInfo
	pod     *corev1.Pod

	// side says who decided. claims are the PVCs for which it may have chosen free PVs.
	side   binder.Side
	claims []*corev1.PersistentVolumeClaim
	// volumes is the service's plan for its node.
	volumes *berthv1.VolumePlan
	// barred are the nodes that kube-scheduler's plugins must leave out, for Berth's own rules.
	barred map[string]*berthv1.Rejection
	// plan is the service's preemption, unless it is overruled. victims is set once it has been verified.
	plan    *berthv1.PreemptionPlan
	victims *extenderv1.Victims
}

// Clone implements fwk.StateData. Dry runs only read a cycle.
func (c *cycle) Clone() fwk.StateData { return c }

// schedulePod replaces kube-scheduler's. It returns a node, a FitError, or an error if the pod must wait.
func (s *Shim) schedulePod(
	ctx context.Context, fw framework.Framework, state fwk.CycleState, podInfo *framework.QueuedPodInfo,
) (scheduler.ScheduleResult, error) {
	c := &cycle{shim: s, profile: s.profiles[fw.ProfileName()], state: state, podInfo: podInfo, pod: podInfo.Pod}
	state.Write(Name, c)
	s.service.Lead()
	s.events.catchUp(ctx, c.pod)
	if !c.inTrial() {
		s.waker.begin(podInfo)
	}
	return c.run(ctx)
}

func (c *cycle) run(ctx context.Context) (scheduler.ScheduleResult, error) {
	s := c.shim

	// 1. Leave to the standby what the service cannot decide.
	if reason := cmp.Or(s.ineligible(c.profile, c.pod), c.memberIneligible(ctx)); reason != "" {
		return c.fallBack(ctx, reason)
	}

	// 2. Ask, telling the service what it has missed and must have seen.
	answer, err := c.ask(ctx)
	switch {
	case s.skewed(): // the stream opened during the call
		return c.fallBack(ctx, versionSkew)
	case err != nil:
		klog.FromContext(ctx).V(2).Info("The Berth service did not decide", "err", err)
		return c.fallBack(ctx, reasonFor(err))
	case answer.GetNode() == "":
		return c.reject(ctx, answer)
	}

	// 3. Check its node against the scheduler's own snapshot.
	if plugin := c.veto(ctx, answer.GetNode()); plugin != "" {
		return c.overrule(ctx, answer.GetNode(), plugin)
	}

	// 4. Take the node, unless the standby may have promised the same volumes.
	c.claims = s.storage.staticClaims(c.pod, answer.GetVolumes())
	if !s.classLock.Free(binder.Service, c.claims) {
		return c.wait(classLocked, errClassLocked)
	}
	c.volumes = answer.GetVolumes()
	s.cycles.service()
	return scheduler.ScheduleResult{SuggestedHost: answer.GetNode(), EvaluatedNodes: 1, FeasibleNodes: 1}, nil
}

func (c *cycle) ask(ctx context.Context) (*berthv1.PlaceResponse, error) {
	profile := c.profile.framework.ProfileName()
	if c.inTrial() {
		return c.shim.service.PlaceMember(ctx, profile, c.pod, c.placementNodes())
	}
	return c.shim.service.Place(ctx, profile, c.pod)
}

// veto names a plugin that refuses node, once the scheduler has had time to see what the service has.
func (c *cycle) veto(ctx context.Context, node string) (plugin string) {
	accepts := func() bool {
		plugin = c.profile.check.run(ctx, c.state, c.pod, node)
		return plugin == ""
	}
	if accepts() || c.awaitClaims(ctx) && accepts() || c.acceptsAfterLag(ctx, accepts) {
		return ""
	}
	return plugin
}

// awaitClaims waits for what often reaches the service first: a PVC that was made moments before
// its pod, or the allocation of a shared ResourceClaim. It reports whether to check again.
func (c *cycle) awaitClaims(ctx context.Context) bool {
	s := c.shim
	hasPVCs := stream.HasStorage(c.pod) && s.storage.awaitClaims(ctx, c.pod, s.service.WatchTimeout())
	hasAllocations := len(c.pod.Spec.ResourceClaims) > 0 && s.devices.AwaitWrites(ctx, c.pod, s.service.WatchTimeout())
	return hasPVCs || hasAllocations
}

// overrule has the standby decide, because plugin does not accept the service's node.
func (c *cycle) overrule(ctx context.Context, node, plugin string) (scheduler.ScheduleResult, error) {
	klog.FromContext(ctx).V(2).Info("Overruled the Berth service", "node", node, "rule", plugin)
	if slices.Contains(c.profile.check.thirdParty, plugin) {
		return c.fallBack(ctx, thirdPartyPlugins)
	}
	if c.shim.devices.MayDeallocate(c.pod) { // its binding conditions may have just timed out
		return c.fallBack(ctx, deallocation)
	}
	shimmetrics.Overruled.WithLabelValues(plugin).Inc()
	c.shim.waker.retryLater(c.pod.UID) // the service may only have been ahead
	return c.fallBack(ctx, overruled)
}

// errWaiting is in every error that tells a pod to wait.
var errWaiting = errors.New("waiting")

var errClassLocked = fmt.Errorf("%w for another pod's volumes of the same class to be reserved", errWaiting)

// wait ends the cycle with an error. The pod retries with backoff and, not being
// unschedulable, asks no autoscaler for a node.
func (c *cycle) wait(reason fallbackReason, err error) (scheduler.ScheduleResult, error) {
	if reason == classLocked {
		c.noteClassLocked()
	}
	c.shim.cycles.waited(reason)
	return scheduler.ScheduleResult{}, err
}
