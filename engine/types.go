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
	// Kind is the kind of an Object, such as "Pod".
	Kind = kinds.Kind
	// Key is the namespace and name of an Object.
	Key = kinds.Key
	// Record is an object, trimmed and parsed; see NewRecord. It is immutable.
	Record = object.Record
	// PendingPod is a pod to decide on; see NewPendingPod. It is immutable.
	PendingPod = object.PendingPod
	// ClaimPlan says what must happen to one unbound PVC: its Claim is bound to
	// Volume or, if that is empty, provisioned for the chosen node.
	ClaimPlan = cluster.ClaimPlan
	// DeviceAllocation gives the ResourceClaim named Claim the devices in Result.
	DeviceAllocation = cluster.DeviceAllocation
	// Code says whether preemption could lift a rejection.
	Code = rule.Code
	// Ref names an object by Kind, Namespace and Name.
	Ref = rule.Ref
	// Reason is a kind of Finding or Wait that programs can tell apart.
	Reason = rule.Reason
	// Change is a way to lift a Finding, as Text and as Edits. One without edits needs a
	// person's judgement. Checked says that the engine tried it, and that the pod then fit.
	Change = rule.Change
	// Edit replaces the object Old with New.
	Edit = rule.Edit
)

// The codes, as in kube-scheduler.
const (
	// Unschedulable means that evicting pods could help.
	Unschedulable = rule.Unschedulable
	// Unresolvable is kube-scheduler's UnschedulableAndUnresolvable: no eviction helps.
	Unresolvable = rule.Unresolvable
)
