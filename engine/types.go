package engine

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

type (
	// Object is a Kubernetes API object.
	Object = kinds.Object
	// Record is an object, trimmed and parsed; see NewRecord. It is immutable.
	Record = object.Record
	// PendingPod is a pod to decide on; see NewPendingPod. It is immutable.
	PendingPod = object.PendingPod
	// ClaimPlan says what must happen to one unbound PVC.
	ClaimPlan = cluster.ClaimPlan
	// DeviceAllocation gives devices to one ResourceClaim.
	DeviceAllocation = cluster.DeviceAllocation
	// Owner identifies a scheduler's connection.
	Owner = cluster.Owner
	// Code says whether preemption could lift a rejection.
	Code = rule.Code
	// Ref names an object.
	Ref = rule.Ref
	// Reason is a kind of Finding or Wait that programs can tell apart.
	Reason = rule.Reason
	// Change is a way to lift a Finding. One without edits needs a person's judgement.
	Change = rule.Change
	// Edit replaces one object with another.
	Edit = rule.Edit
)

// The codes, as in kube-scheduler.
const (
	// Unschedulable means that evicting pods could help.
	Unschedulable = rule.Unschedulable
	// Unresolvable is kube-scheduler's UnschedulableAndUnresolvable: no eviction helps.
	Unresolvable = rule.Unresolvable
)
