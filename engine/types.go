package engine

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

type (
	// Object is a Kubernetes API object.
	Object = kinds.Object
	// Record is an object, trimmed and parsed.
	Record = cluster.Record
	// PendingPod is a pod to decide on.
	PendingPod = cluster.PendingPod
	// ClaimPlan says what must happen to one unbound PVC.
	ClaimPlan = cluster.ClaimPlan
	// Owner identifies a scheduler's connection.
	Owner = cluster.Owner
	// Code says whether preemption could lift a rejection.
	Code = rule.Code
	// Ref names an object.
	Ref = rule.Ref
	// Edit replaces one object with another.
	Edit = rule.Edit
)

// The codes, as in kube-scheduler.
const (
	Unschedulable = rule.Unschedulable
	Unresolvable  = rule.Unresolvable
)

// NewRecord trims and parses object, which the caller must not change afterwards.
func NewRecord(object Object) Record { return cluster.NewRecord(object) }

// NewPendingPod prepares pod for decisions. The caller must not change it afterwards.
func NewPendingPod(pod *corev1.Pod) (*PendingPod, error) { return cluster.NewPendingPod(pod) }
