package clientshim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/clientshim/internal/wake"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// refuse ends PreFilter for a pod that the service says fits nowhere.
func (p *plugin) refuse(ctx context.Context, state fwk.CycleState, d *decision, pod *corev1.Pod, nodes []fwk.NodeInfo, answer *berthv1.PlaceResponse) *fwk.Status {
	survey := p.survey()
	if survey.otherPostFilters && !answer.GetEvictable() {
		return p.standIn(ctx, state, d, pod, foreignPlugins)
	}
	switch p.audit(ctx, pod, nodes) {
	case confirmed:
		p.shim.link.Rebuild()
		return p.standIn(ctx, state, d, pod, wrongRefusal)
	case suspected:
		d.retry = true
	case upheld:
	}

	p.shim.countService()
	d.refusal = answer
	for _, rejection := range answer.GetRejections() {
		d.blame(rejection.GetRule())
	}
	// Refusing here spares a pass over every node; PostFilter fills in their
	// statuses if need be. The framework puts its own "0/N nodes are available:" in front, and a stop behind.
	_, reasons, _ := strings.Cut(strings.TrimSuffix(answer.GetSummary(), "."), ": ")
	return fwk.NewStatus(fwk.Unschedulable, reasons)
}

func mayPreempt(pod *corev1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// PostFilter implements fwk.PostFilterPlugin. It parks the pod, then readies the
// standby for preemption's dry runs or says that there is no point in them.
func (p *plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	d, survey := decisionOf(state), p.survey()
	p.park(d, pod)
	dryRuns := d.refusal.GetEvictable() && (survey.otherPostFilters || survey.preempts && mayPreempt(pod))
	goesOn := d.byStandby || dryRuns
	if goesOn || pod.Status.NominatedNodeName != "" {
		p.shim.nominations.refused = pod
	}

	switch noNomination := framework.NewPostFilterResultWithNominatedNode(""); {
	case dryRuns:
		d.barred = byNode(d.refusal.GetBarred())
		if !spellOut(d.refusal, statuses) || !p.prepareStandby(ctx, state, d, pod).IsSuccess() {
			return noNomination, fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
		}
	case !survey.preempts && !survey.otherPostFilters:
		return noNomination, fwk.NewStatus(fwk.Unschedulable)
	case !goesOn && mayPreempt(pod):
		return noNomination, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, nothingToEvict(d.refusal))
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// spellOut gives each node its own status, which preemption needs. A refusal in
// PreFilter leaves all of them the same one.
func spellOut(refusal *berthv1.PlaceResponse, reader fwk.NodeToStatusReader) bool {
	statuses, ok := reader.(*framework.NodeToStatus)
	if !ok {
		return false
	}
	byName := map[string]*fwk.Status{}
	for _, rejection := range refusal.GetRejections() {
		status := statusOf(rejection)
		for _, node := range rejection.GetNodes() {
			byName[node] = status
		}
	}
	*statuses = *framework.NewNodeToStatus(byName, notOffered())
	return true
}

// notOffered is for a nominated node that lost to the service's choice, and for
// one that the service has not heard of yet, whose event will wake the pod.
func notOffered() *fwk.Status {
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were not offered by the Berth service")
}

func (p *plugin) park(d *decision, pod *corev1.Pod) {
	if !d.byStandby {
		// Wake-ups name the pod, so the service must have seen this version of it.
		p.shim.link.Require(pod)
	} else if len(d.rejectedBy) == 0 {
		p.shim.waker.End() // other plugins refused it, and have their own hints
		return
	}
	p.shim.waker.Park(pod, wake.Refusal{
		Profile: p.handle.ProfileName(), Rules: sets.List(d.rejectedBy), Retry: d.retry,
		ByStandby: d.byStandby, StockHints: d.byStandby && !d.rejectedBy.HasAny(ownRuleNames...),
	})
}

// nothingToEvict is what DefaultPreemption would say after its dry runs.
func nothingToEvict(refusal *berthv1.PlaceResponse) string {
	var all int32
	counts := map[string]int32{}
	for _, rejection := range refusal.GetRejections() {
		all += rejection.GetCount()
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
	return fmt.Sprintf("preemption: "+framework.NoNodeAvailableMsg+": %s.", all, strings.Join(parts, ", "))
}
