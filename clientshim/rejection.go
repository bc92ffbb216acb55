package clientshim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// rejection is how a cycle ends when PostFilter has no work: with what kube-scheduler's would have said.
type rejection struct {
	fitError       *framework.FitError
	postFilterMsg  string
	nominatingInfo *fwk.NominatingInfo
}

var clearNomination = &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride}

// reject ends the cycle of a pod that the service says fits nowhere.
func (c *cycle) reject(ctx context.Context, answer *berthv1.PlaceResponse) (scheduler.ScheduleResult, error) {
	s := c.shim
	if c.profile.thirdPartyPostFilters && !answer.GetEvictable() {
		return c.fallBack(ctx, thirdPartyPlugins)
	}
	switch s.auditor.audit(ctx, c) {
	case confirmed:
		return c.fallBack(ctx, wrongRejection)
	case suspected:
		s.waker.retryLater(c.pod.UID)
	case upheld:
	}
	s.cycles.service()
	if len(answer.GetRejections()) == 0 {
		return scheduler.ScheduleResult{}, scheduler.ErrNoNodesAvailable
	}

	s.waker.useHints(c.pod.UID, serviceHints)
	fitError := fitErrorOf(c.pod, answer)
	mayPreempt := ptr.Deref(c.pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
	dryRuns := answer.GetEvictable() && (c.profile.thirdPartyPostFilters || c.profile.preempts && mayPreempt)
	if dryRuns && c.prepareDryRuns(ctx, answer, fitError) {
		return scheduler.ScheduleResult{}, fitError
	}

	r := &rejection{fitError: fitError, nominatingInfo: clearNomination}
	switch {
	case !c.profile.preempts:
	case mayPreempt:
		r.postFilterMsg = nothingToEvict(answer, fitError.NumAllNodes)
	default:
		r.postFilterMsg = "preemption: not eligible due to preemptionPolicy=Never."
		r.nominatingInfo = nil
	}
	c.state.(*framework.CycleState).SetSkipAllPostFilterPlugins(true)
	s.lastRejection.Store(r)
	return scheduler.ScheduleResult{}, fitError
}

// fitErrorOf spares a pass over every node by giving the summary as if a PreFilter had said it.
func fitErrorOf(pod *corev1.Pod, answer *berthv1.PlaceResponse) *framework.FitError {
	// A FitError puts its own "0/N nodes are available:" in front, and a stop behind.
	_, reasons, _ := strings.Cut(strings.TrimSuffix(answer.GetSummary(), "."), ": ")
	fitError := &framework.FitError{Pod: pod, Diagnosis: framework.Diagnosis{
		NodeToStatus:         framework.NewDefaultNodeToStatus(),
		UnschedulablePlugins: sets.New[string](),
		PreFilterMsg:         reasons,
	}}
	for _, rejection := range answer.GetRejections() {
		fitError.NumAllNodes += int(rejection.GetCount())
		fitError.Diagnosis.UnschedulablePlugins.Insert(rejection.GetRule())
	}
	return fitError
}

// prepareDryRuns gives preemption what it needs: each node's status, and every PreFilter's state.
func (c *cycle) prepareDryRuns(ctx context.Context, answer *berthv1.PlaceResponse, fitError *framework.FitError) bool {
	statuses := make(map[string]*fwk.Status, fitError.NumAllNodes)
	for _, rejection := range answer.GetRejections() {
		status := statusOf(rejection)
		for _, node := range rejection.GetNodes() {
			statuses[node] = status
		}
	}
	// The service will wake the pod when it hears of such a node.
	unknown := fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were not known to the Berth service")
	fitError.Diagnosis.NodeToStatus = framework.NewNodeToStatus(statuses, unknown)
	c.barred = byNode(answer.GetBarred())
	_, status, _ := c.profile.framework.RunPreFilterPlugins(ctx, c.state, c.pod)
	return status.IsSuccess()
}

// nothingToEvict is what DefaultPreemption would say after its dry runs.
func nothingToEvict(answer *berthv1.PlaceResponse, nodes int) string {
	counts := map[string]int32{}
	for _, rejection := range answer.GetRejections() {
		if rejection.GetCode() == berthv1.Code_CODE_UNSCHEDULABLE {
			counts["No preemption victims found for incoming pod"] += rejection.GetCount()
		} else {
			counts["Preemption is not helpful for scheduling"] += rejection.GetCount()
		}
	}
	var parts []string
	for text, count := range counts {
		parts = append(parts, fmt.Sprint(count, " ", text))
	}
	slices.Sort(parts)
	return fmt.Sprintf("preemption: "+framework.NoNodeAvailableMsg+": %s.", nodes, strings.Join(parts, ", "))
}

func byNode(rejections []*berthv1.Rejection) map[string]*berthv1.Rejection {
	nodes := map[string]*berthv1.Rejection{}
	for _, rejection := range rejections {
		for _, node := range rejection.GetNodes() {
			nodes[node] = rejection
		}
	}
	return nodes
}

func statusOf(rejection *berthv1.Rejection) *fwk.Status {
	code := fwk.UnschedulableAndUnresolvable
	if rejection.GetCode() == berthv1.Code_CODE_UNSCHEDULABLE {
		code = fwk.Unschedulable
	}
	return fwk.NewStatus(code, rejection.GetReasons()...).WithPlugin(rejection.GetRule())
}
