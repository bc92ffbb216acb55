package simulation

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine"
)

// MaxPods is the most that one simulation places: all that Kubernetes supports in a cluster.
const MaxPods = 150_000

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

	// AddNodes is how many empty copies of the node Like to add.
	AddNodes int
	Like     string
	// Pending says that the verdict covers the pods that are pending already.
	Pending bool

	// Unjudged is what the caller knows to be missing from the question or the cluster,
	// such as a kind that it may not list. It is copied to the result.
	Unjudged []Unjudged

	// Profiles may be nil, to give every pod kube-scheduler's default profile.
	Profiles Profiles
	// Progress, if set, is called for each pod that is tried.
	Progress func(placed, total int)
}

// Check refuses a request that no cluster could answer, so that it costs no fork.
func (req *Request) Check() error {
	asked := 0
	for _, load := range req.Manifests.workloads {
		if load.Kind != kindDaemonSet {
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
	return len(req.DrainNodes)+len(req.RemoveNodes) > 0 || req.DrainSelector != nil || req.RemoveSelector != nil
}

func checkPods(count int) error {
	if count > MaxPods {
		return fmt.Errorf("%w %d pods; the limit is %d", ErrRequest, count, MaxPods)
	}
	return nil
}
