package parity

import (
	"cmp"
	"context"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/berth-sched/berth/internal/kinds"
)

// stockSearch is DefaultPreemption after one of stock's cycles. It evicts nothing.
type stockSearch struct {
	*cycle
	plugin *defaultpreemption.DefaultPreemption
	trials *watchedHandle
}

func (c *cycle) search(minCandidateNodesPercentage int32) stockSearch {
	args := &config.DefaultPreemptionArgs{
		MinCandidateNodesPercentage: minCandidateNodesPercentage,
		MinCandidateNodesAbsolute:   100,
	}
	handle := &watchedHandle{Handle: c.profile.Framework, emptied: sets.New[string](), evictedFor: sets.New[string]()}
	plugin := must(defaultpreemption.New(c.ctx, args, handle, feature.Features{}))
	// Stock leaves the order of pods that are equally important to chance. Berth's is one of the possible ones.
	plugin.MoreImportantVictim = func(a, b preemption.Victim) bool {
		x, y := a.Pods()[0].GetPod(), b.Pods()[0].GetPod()
		if a.Priority() == b.Priority() && startOf(x) == startOf(y) {
			return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name)) < 0
		}
		return preemption.MoreImportantVictim(a, b)
	}
	return stockSearch{c, plugin, handle}
}

// candidates runs stock's dry runs on as many nodes as it wants to, from a random one on.
func (s stockSearch) candidates() ([]preemption.Candidate, error) {
	nodes := must(s.nodeStatuses().NodesForStatusCode(s.snapshot, fwk.Unschedulable))
	if len(nodes) == 0 {
		return nil, nil
	}
	budgets := must(s.plugin.Evaluator.PdbLister.List(labels.Everything()))
	offset, wanted := s.plugin.GetOffsetAndNumCandidates(int32(len(nodes)))
	candidates, _, err := s.plugin.Evaluator.DryRunPreemption(s.ctx, s.state, s.pod, nodes, budgets, offset, wanted)
	return candidates, err
}

// nodeStatuses takes a node that fits for one that is out of the question.
func (s stockSearch) nodeStatuses() *framework.NodeToStatus {
	statuses := framework.NewDefaultNodeToStatus()
	for node, status := range s.statuses {
		if status != nil {
			statuses.Set(node, status)
		}
	}
	return statuses
}

func (s stockSearch) eligible() bool {
	nominated := s.nodeStatuses().Get(s.pod.Status.NominatedNodeName)
	eligible, _ := s.plugin.PodEligibleToPreemptOthers(s.ctx, s.pod, nominated)
	return eligible
}

// failure is the plugin's message. Call it only if there is no candidate, or it would evict.
func (s stockSearch) failure() string {
	if err := s.stores[kinds.Pod].Update(s.pod); err != nil {
		panic(err)
	}
	_, status := s.plugin.PostFilter(s.ctx, s.state, s.pod, s.nodeStatuses())
	return status.Message()
}

// watchedHandle notes which filters make victims of pods.
type watchedHandle struct {
	fwk.Handle
	// emptied holds the nodes that fit without their potential victims.
	emptied, evictedFor sets.Set[string]
}

func (h *watchedHandle) RunFilterPluginsWithNominatedPods(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
) *fwk.Status {
	status := h.Handle.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	if status.IsSuccess() {
		h.emptied.Insert(node.Node().Name)
	} else if h.emptied.Has(node.Node().Name) {
		h.evictedFor.Insert(status.Plugin())
	}
	return status
}

// keys are what stock picks a node by, in order. Lower is better.
type keys [len(keyNames)]int64

var keyNames = [...]string{"budget violations", "highest priority", "sum of priorities", "victims", "start time"}

// keysOf needs the victims with the most important first.
func keysOf(victims []*corev1.Pod, violations int64) keys {
	sum := int64(0)
	for _, victim := range victims {
		sum += int64(corev1helpers.PodPriority(victim)) - math.MinInt32
	}
	return keys{violations, int64(corev1helpers.PodPriority(victims[0])), sum, int64(len(victims)), -startOf(victims[0])}
}

func candidateKeys(c preemption.Candidate) keys {
	return keysOf(c.Victims().Pods, c.Victims().NumPDBViolations)
}

func (k keys) compare(other keys) int { return slices.Compare(k[:], other[:]) }

// firstDifference names the first key that differs, or is empty.
func (k keys) firstDifference(other keys) string {
	for i, name := range keyNames {
		if k[i] != other[i] {
			return name
		}
	}
	return ""
}

// startOf puts a pod that has not started after all that have.
func startOf(pod *corev1.Pod) int64 {
	if pod.Status.StartTime == nil {
		return math.MaxInt64
	}
	return pod.Status.StartTime.Unix()
}
