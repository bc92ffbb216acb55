package object

import (
	"cmp"
	"iter"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-sched/berth/internal/kinds"
)

// Pod is how a pod affects decisions about other pods. It is immutable.
type Pod struct {
	Key
	UID    types.UID
	Labels labels.Set
	// owner is interned, since a controller has many pods.
	owner unique.Handle[Owner]
	// NodeName is where the pod is bound or assumed.
	NodeName string
	// NominatedNode is where a pod without a node waits for evictions.
	NominatedNode string
	SchedulerName string
	// Group names the pod's PodGroup, if it has one.
	Group       string
	Created     int64 // Unix seconds
	Priority    int32
	Terminating bool
	// Preempted says that the pod is terminating because a scheduler evicted it.
	Preempted bool
	finished  bool

	// Usage is what the pod holds on its node, with one of the resource "pods".
	Usage Amounts
	// NonZeroUsage is Usage with NonZeroRequests for containers that lack one.
	NonZeroUsage Amounts
	otherUsages  *otherUsages
	Ports        []HostPort
	// PVCs are the claims that the pod mounts, in its order, with repeats.
	PVCs []PVCRef
	// InlineDisks are the disks that the pod mounts without a claim.
	InlineDisks []InlineDisk
	// Terms are the pod's inter-pod affinity and anti-affinity terms.
	Terms    []*Term
	termsErr error

	// wire is the rest of the trimmed pod, encoded: a tenth the size of the Go object,
	// and a cheap test of whether an update changed anything.
	wire string
	// template keeps what a stored pod shares with its replicas there for the next one.
	template *template
	// pending is kept ready while a stored pod has no node.
	pending *PendingPod
}

// newPod parses a trimmed pod, and caps its quantities.
func newPod(object *corev1.Pod) *Pod {
	kinds.DropProgress(object) // Record keeps it
	wire := encodeTemplate(object)
	capQuantities(object)
	pod := &Pod{
		Key:           kinds.KeyOf(object),
		UID:           object.UID,
		Labels:        object.Labels,
		owner:         unique.Make(ownerOf(object)),
		NodeName:      object.Spec.NodeName,
		SchedulerName: cmp.Or(object.Spec.SchedulerName, corev1.DefaultSchedulerName),
		Group:         GroupOf(object),
		Created:       object.CreationTimestamp.Unix(),
		Priority:      corev1helpers.PodPriority(object),
		Terminating:   object.DeletionTimestamp != nil,
		Preempted:     kinds.TerminatingByPreemption(object),
		Ports:         hostPortsOf(object),
		wire:          wire,
	}
	if pod.NodeName == "" {
		pod.NominatedNode = object.Status.NominatedNodeName
	}
	pod.Usage, pod.NonZeroUsage = usageOf(object)
	pod.otherUsages = newOtherUsages(object)
	pod.PVCs, pod.InlineDisks = volumesOf(object)
	pod.Terms, pod.termsErr = termsOf(object)
	return pod
}

// newStoredPod trims and parses a pod of the cluster.
func newStoredPod(full *corev1.Pod) *Pod {
	object := kinds.Trim(full)
	pod := newPod(object)
	pod.shareWithReplicas()
	pod.finished = full.Status.Phase == corev1.PodSucceeded || full.Status.Phase == corev1.PodFailed
	if pod.NodeName == "" {
		pod.pending = newPendingPod(pod, object, full.ResourceVersion)
	}
	return pod
}

// PendingPod returns the pod as one to decide on.
func (p *Pod) PendingPod() *PendingPod {
	if p.pending != nil {
		return p.pending
	}
	return NewPendingPod(p.decode())
}

// Pending returns PendingPod without parsing anything. It is nil except for a stored pod that waits for a node.
func (p *Pod) Pending() *PendingPod { return p.pending }

// PlacedOn returns a copy of the pod that is placed on node.
func (p *Pod) PlacedOn(node string) *Pod {
	placed := *p
	placed.NodeName = node
	placed.NominatedNode = ""
	placed.pending = nil
	return &placed
}

// NominatedTo returns a copy of the pod that waits for node.
func (p *Pod) NominatedTo(node string) *Pod {
	nominee := *p
	nominee.NominatedNode = node
	return &nominee
}

// ContainersOf yields pod's init containers, then its others.
func ContainersOf(pod *corev1.Pod) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}
