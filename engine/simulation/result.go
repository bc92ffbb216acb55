package simulation

import (
	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/cluster"
)

// Verdict is the answer to a Request in one word.
type Verdict uint8

// The verdicts.
const (
	// Fits says that every pod gets a node, and that every rollout and drain completes.
	Fits Verdict = iota + 1
	// DoesNotFit says that a pod stays without a node, or that a rollout or drain gets stuck.
	DoesNotFit
	// NotJudged says that neither is certain. Result.Unjudged says why.
	NotJudged
)

func (v Verdict) String() string {
	return [...]string{"", "fits", "does not fit", "not judged"}[v]
}

// Result says how many pods fit, where, and what stops the rest.
type Result struct {
	Verdict Verdict
	// Placed and Unplaced are the sums over Workloads.
	Placed, Unplaced int
	Profiles         []string

	DrainedNodes, RemovedNodes, AddedNodes []string

	// Workloads are those of the manifests, and those that lose or gain a pod on the way.
	Workloads []Outcome
	// BlockedEvictions are the evictions that a drain would retry for ever.
	BlockedEvictions []BlockedEviction
	// Victims are the pods that would be preempted, in order.
	Victims []Victim
	// Unjudged can be set under the verdict DoesNotFit too, if the failure does not depend on it.
	Unjudged []Unjudged
	Warnings []string

	// A search sets one of these. The fields above then describe the ordinary simulation of its answer.
	FewestNodes *FewestNodes
	Shrink      *Shrink
	MaxReplicas *MaxReplicas
	// With EachValue, the verdict is the worst of its own, and no pod or node is listed above.
	EachValue *EachValue
}

// Action is what applying a manifest does to a workload.
type Action uint8

// The actions. A workload that is not among the manifests has none.
const (
	Created Action = iota + 1
	// Unchanged says that the workload has this template and this many replicas already.
	Unchanged
	// Scaled says that only the number of replicas changes.
	Scaled
	// Updated says that the template changes.
	Updated
)

func (a Action) String() string {
	return [...]string{"", "created", "unchanged", "scaled", "updated"}[a]
}

// Outcome is the result for one workload.
type Outcome struct {
	Ref
	Action Action
	// Before and After count the workload's pods that run, and Desired those that it should have in the end.
	Before, After, Desired int
	// Survivors counts the pods that ran before, on nodes that are neither drained nor removed.
	Survivors int
	// Rollout is set if Action is Updated.
	Rollout *Rollout

	// Placements are the pods that got a node during the simulation, and still have it at the end.
	Placements []Placement
	// Unplaced may be more than Refusals lists: replicas that are alike fail alike, and
	// a controller that waits for one pod does not create the next.
	Unplaced int
	Refusals []Refusal
}

// Rollout says how far the replacement of a workload's pods gets.
type Rollout struct {
	// Strategy is RollingUpdate, Recreate or OnDelete.
	Strategy string
	// Complete says that the controller replaces all the pods that its strategy lets it.
	Complete bool
	// Updated counts the pods that run the new template in the end.
	Updated int
	// LowestAvailable is the fewest pods that are available at any step.
	LowestAvailable int
	// Stuck says, in a sentence, where an incomplete rollout stops and why.
	Stuck string
}

// Placement is where a pod would go, and the node that the pod it replaces was taken from, if any.
type Placement struct{ Pod, Node, From string }

// Refusal is a pod that fits nowhere, or that admission refuses.
type Refusal struct {
	Pod, From, Reason string
	// Pinned says that only drained or removed nodes reach one of its volumes.
	Pinned bool
	// Explained is set for the first refusal of the first few workloads.
	Explained *Explained
}

// Explained is an explanation with its subject.
type Explained struct {
	engine.Explanation
	Pod     cluster.Key
	Profile string
}

// BlockedEviction is a pod that a drain cannot evict.
type BlockedEviction struct {
	Pod  cluster.Key
	Node string
	// Budgets names the PodDisruptionBudget in the pod's namespace that refuses. If there are
	// several, the API server refuses because of that.
	Budgets []string
	// Reason is a sentence that names the budget.
	Reason string
}

// Victim is a pod that the scheduler would preempt.
type Victim struct {
	Pod      cluster.Key
	Node     string
	Workload Ref
	// Preemptor is the pod that takes its room.
	Preemptor cluster.Key
}

// Cause is why something could not be judged.
type Cause uint8

// The causes.
const (
	// UnknownKind is a manifest of an unknown kind that holds a pod template or resource requests.
	UnknownKind Cause = iota + 1
	// NotModelled is a pod whose placement depends on something that the engine does not know.
	NotModelled
	// MissingKind is a kind that matters here, and that could not be listed or that a dump left out.
	MissingKind
	// DependsOnOrder is an outcome that depends on the order in which pods arrive, or on how ties are broken.
	DependsOnOrder
)

func (c Cause) String() string {
	return [...]string{"", "unknown kind", "not modelled", "missing kind", "depends on order"}[c]
}

// Unjudged is something that the verdict does not cover.
type Unjudged struct {
	Cause Cause
	// Object is the workload or manifest concerned. For MissingKind, it has only a Kind.
	Object Ref
	// Reason is a sentence that can stand alone.
	Reason string
}
