// Package scenario reads Berth's behaviour tests, which are YAML files: a
// cluster, and either a pod with the answer it must get or a series of events
// with the pods that each must wake. It knows nothing of how they are run, so
// one file can be played against the gRPC API and against a real scheduler.
//
// server/testdata/scenarios/README.md describes the format.
package scenario

import (
	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// Scenario is one case of one file. It has either a Pod and an Answer, or
// Parked pods and Events.
//
// Its objects are defaulted, and valid for a real API server. That server will
// assign its own UIDs, so whoever sends them there must rewrite owner references.
type Scenario struct {
	// Name is the file's path without its extension, the variant if there is
	// one, and the case's name, joined by slashes.
	Name string
	// Config has one profile, default-scheduler.
	Config *configv1.KubeSchedulerConfiguration
	// Cluster is the state to start from: namespaces first, pods last.
	Cluster []kinds.Object
	// Assumed are pods of Cluster that the scheduler has placed but not yet bound.
	Assumed []*corev1.Pod

	// Pod is the pod to ask about. It is not part of Cluster.
	Pod    *corev1.Pod
	Answer Answer

	// Parked are the pods of Cluster that fit nowhere before the first event.
	Parked []Parked
	Events []Event
}

// Answer is what Filter and Score must say about a pod.
type Answer struct {
	Feasible []string `json:"feasible"`
	// Rejected holds every other node.
	Rejected map[string]Refusal `json:"rejected"`
	// Scores are weighted, by rule and then by node. Other rules may score as they like.
	Scores map[string]map[string]int64 `json:"scores"`
}

// Refusal is a node's first failure.
type Refusal struct {
	Rule string `json:"rule"`
	// Code is CODE_UNSCHEDULABLE or CODE_UNRESOLVABLE.
	Code    string   `json:"code"`
	Reasons []string `json:"reasons"`
}

// Parked is a pod that waits for an event.
type Parked struct {
	Pod *corev1.Pod
	// RejectedBy names the rules that refuse it at the start.
	RejectedBy []string
}

// Event is one change to one object, and what follows from it. As in a
// scheduling queue, a woken pod is tried again: if it fits it takes no further
// part, and if not it is parked with the rules that refused it this time.
type Event struct {
	// Old is nil for an add, New for a delete.
	Old, New kinds.Object
	// Patch is the JSON merge patch that turns Old into New, for an update. On a
	// real API server it may need the status or resize subresource, and one that
	// sets deletionTimestamp stands for a graceful delete.
	Patch []byte
	// Wakes names exactly the parked pods to wake, and Fits those of them that
	// now have a feasible node. A pod's name is unique among the parked.
	Wakes, Fits []string
}
