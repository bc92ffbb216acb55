package simulation

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine"
)

// MaxPods is the most that one simulation places: all that Kubernetes supports in a cluster.
const MaxPods = 150_000

// MaxAddedNodes is the most copies that one simulation adds.
const MaxAddedNodes = 10_000

// ErrRequest is wrapped by errors about a question that cannot be answered as put.
var ErrRequest = errors.New("cannot simulate")

// Profiles returns the profile to use for pods with a schedulerName.
type Profiles func(schedulerName string) (*engine.Profile, error)

// Request is a change to try. Its parts combine: nodes are added, removed and cordoned,
// the manifests are applied and rolled out, and then the cordoned nodes are drained.
type Request struct {
	// Manifests are applied as by kubectl apply.
	Manifests Manifests
	// Replicas is the new total of each workload among the manifests, but for DaemonSets.
	Replicas *int32

	// DrainNodes, and the nodes that DrainSelector matches, are cordoned, and their pods evicted within budgets.
	DrainNodes    []string
	DrainSelector labels.Selector
	// RemoveNodes, and the nodes that RemoveSelector matches, vanish with their pods, whatever the budgets say.
	RemoveNodes    []string
	RemoveSelector labels.Selector

	// AddNodes add up.
	AddNodes []Copies
	// Pending says that the verdict covers the pods that are pending already.
	Pending bool

	// These ask for a search, as does Auto in AddNodes. There may be one, and the rest applies to each trial.

	// DrainEach and RemoveEach are label keys. The nodes with each value are drained, or removed, in turn.
	// Unless nodes have such labels, "node" stands for each node and "zone" for each zone.
	DrainEach, RemoveEach string
	// Shrink looks for nodes that can all be drained together.
	Shrink bool
	// MaxReplicas looks for the largest value of Replicas that fits.
	MaxReplicas bool

	// Unjudged is what the caller knows to be missing from the question or the cluster,
	// such as a kind that it may not list. It is copied to the result.
	Unjudged []Unjudged

	// Profiles may be nil, to give every pod kube-scheduler's default profile.
	Profiles Profiles
	// Features are those of the API server, for admission. Scheduling follows each profile's own.
	Features engine.Features
	// Progress, if set, is called for each pod that is tried.
	Progress func(placed, total int)
	// SearchProgress, if set, is called after each trial of a search. total is zero if it is not known.
	SearchProgress func(trials, total int)
	// Inspect, if set, may read the fork while it is in the state that the result describes.
	// With DrainEach and RemoveEach, there is no such state.
	Inspect func(ctx context.Context, fork *engine.Engine) error
}

// Copies are empty copies of one node, their model.
type Copies struct {
	// Like names the model. It may be empty if From has only one node.
	Like string
	// From, if set, has the model and what belongs to it, in place of the cluster.
	From  *Manifests
	Count int
	// Auto, in place of Count, asks for as few as make everything fit.
	Auto bool
}

// copies counts the nodes that the request adds for certain.
func (req *Request) copies() (count int) {
	for _, copies := range req.AddNodes {
		count += copies.Count
	}
	return count
}

// Check refuses a request that no cluster could answer, so that it costs no fork.
func (req *Request) Check() error {
	if err := req.checkSearch(); err != nil {
		return err
	}
	if count := req.copies(); count > MaxAddedNodes {
		return fmt.Errorf("%w %d added nodes; the limit is %d", ErrRequest, count, MaxAddedNodes)
	}
	asked := 0
	for _, load := range req.Manifests.workloads {
		if load.Kind != kindDaemonSet && !req.MaxReplicas {
			asked += load.count(req.Replicas)
		}
	}
	if err := checkPods(asked); err != nil {
		return err
	}
	applied := len(req.Manifests.workloads) + len(req.Manifests.objects) + len(req.Manifests.unjudged)
	if applied == 0 && !req.Pending && !req.TakesNodes() {
		return fmt.Errorf("%w: there is no workload, drained node or pending pod to place", ErrRequest)
	}
	return nil
}

// TakesNodes reports whether the request drains or removes any node.
func (req *Request) TakesNodes() bool {
	if req.DrainEach != "" || req.RemoveEach != "" || req.Shrink {
		return true
	}
	return len(req.DrainNodes)+len(req.RemoveNodes) > 0 || req.DrainSelector != nil || req.RemoveSelector != nil
}

var errTooManyPods = fmt.Errorf("the limit is %d", MaxPods)

func checkPods(count int) error {
	if count > MaxPods {
		return fmt.Errorf("%w %d pods; %w", ErrRequest, count, errTooManyPods)
	}
	return nil
}
