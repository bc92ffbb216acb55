package cluster

import (
	"cmp"
	"fmt"
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// Pod is how a pod affects decisions about other pods. It is immutable.
type Pod struct {
	Key
	UID    types.UID
	Labels labels.Set
	// NodeName is where the pod is bound or assumed.
	NodeName string
	// NominatedNode is where a pod without a node waits for evictions.
	NominatedNode string
	SchedulerName string
	Created       int64 // Unix seconds
	Priority      int32
	Terminating   bool
	finished      bool

	// Usage is what the pod holds on its node, with one of the resource "pods".
	Usage        Amounts
	nonZeroUsage Amounts
	Ports        []HostPort
	// Claims are the claims that the pod mounts, in its order, with repeats.
	PVCs []PVCRef
	// InlineDisks are the disks that the pod mounts without a claim.
	InlineDisks []InlineDisk
	// Terms are the pod's inter-pod affinity and anti-affinity terms.
	Terms    []*Term
	termsErr error

	// wire is the trimmed pod, encoded: a tenth the size of the Go object, and
	// a cheap test of whether an update changed anything.
	wire string
	// pending is kept ready while a stored pod has no node.
	pending *PendingPod
}

// HostPort is a port that a pod opens on its node.
type HostPort struct {
	Port
	IP string
}

// Port is a port number and protocol.
type Port struct {
	Protocol corev1.Protocol
	Number   int32
}

// AnyIP is the address of a host port that listens on all of them.
const AnyIP = "0.0.0.0"

// PendingPod is a pod to decide on. It is immutable.
type PendingPod struct {
	*Pod
	// Object is the pod, trimmed.
	Object *corev1.Pod
	// Version is the resourceVersion that the candidate was made from.
	Version string
	// Requests is what the pod's spec asks of a node, with one of "pods".
	Requests Amounts
	// Required is the pod's nodeSelector and required node affinity together.
	Required selector.Node
	// Preferred is the pod's preferred node affinity.
	Preferred []selector.Preference
	// Spread holds the pod's own topology spread constraints.
	Spread []SpreadConstraint
	// SelectorErrors lists the selectors that the fields above, and Terms, leave out.
	SelectorErrors []*SelectorError
}

// SelectorError is about a selector that cannot be parsed. The API server lets
// some through: it does not check the values of preferred node affinity, nor
// fields of pods older than their validation. Such a pod takes up room like any
// other, and kube-scheduler fails its cycle when it comes to the selector.
type SelectorError struct {
	// Plugin names the kube-scheduler plugin that reads the selector.
	Plugin string
	// ScoreOnly says that the plugin reads it only to score.
	ScoreOnly bool
	// Err starts with the path of the field.
	Err error
}

func (e *SelectorError) Error() string { return e.Err.Error() }

func (e *SelectorError) Unwrap() error { return e.Err }

// NewPendingPod prepares pod for decisions. The caller must not change it afterwards.
// The error is always nil; see SelectorError.
func NewPendingPod(pod *corev1.Pod) (*PendingPod, error) {
	object := kinds.Trim(pod)
	return newPendingPod(newPod(object), object, pod.ResourceVersion), nil
}

func newPendingPod(pod *Pod, object *corev1.Pod, version string) *PendingPod {
	c := &PendingPod{Pod: pod, Object: object, Version: version, Requests: pod.Usage}
	if hasResourceStatus(object) {
		c.Requests = withSlot(resourcehelper.PodRequests(object, resourcehelper.PodResourcesOptions{}))
	}
	var affinity corev1.NodeAffinity
	if object.Spec.Affinity != nil {
		affinity = ptr.Deref(object.Spec.Affinity.NodeAffinity, affinity)
	}
	// As in kube-scheduler, a required term that cannot be parsed matches no node.
	c.Required, _ = selector.ParseNode(affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	c.Required = c.Required.WithLabels(object.Spec.NodeSelector)
	c.Spread, c.SelectorErrors = parseSpread(object)
	if pod.termsErr != nil {
		c.SelectorErrors = append(c.SelectorErrors, &SelectorError{Plugin: "InterPodAffinity", Err: pod.termsErr})
	}
	var err error
	c.Preferred, err = selector.ParsePreferences(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		err = fmt.Errorf("spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution%w", err)
		c.SelectorErrors = append(c.SelectorErrors, &SelectorError{Plugin: "NodeAffinity", ScoreOnly: true, Err: err})
	}
	return c
}

// newPod parses a trimmed pod.
func newPod(object *corev1.Pod) *Pod {
	wire, _ := object.Marshal() // generated code, which cannot fail
	pod := &Pod{
		Key:           kinds.KeyOf(object),
		UID:           object.UID,
		Labels:        object.Labels,
		NodeName:      object.Spec.NodeName,
		SchedulerName: cmp.Or(object.Spec.SchedulerName, corev1.DefaultSchedulerName),
		Created:       object.CreationTimestamp.Unix(),
		Priority:      corev1helpers.PodPriority(object),
		Terminating:   object.DeletionTimestamp != nil,
		Ports:         hostPortsOf(object),
		wire:          string(wire),
	}
	if pod.NodeName == "" {
		pod.NominatedNode = object.Status.NominatedNodeName
	}
	pod.Usage, pod.nonZeroUsage = usageOf(object)
	pod.PVCs, pod.InlineDisks = volumesOf(object)
	pod.Terms, pod.termsErr = termsOf(object)
	return pod
}

// newStoredPod digests a pod of the cluster, which takes up room even if its
// selectors are broken.
func newStoredPod(full *corev1.Pod) *Pod {
	object := kinds.Trim(full)
	pod := newPod(object)
	pod.finished = full.Status.Phase == corev1.PodSucceeded || full.Status.Phase == corev1.PodFailed
	if pod.NodeName == "" {
		pod.pending = newPendingPod(pod, object, full.ResourceVersion)
	}
	return pod
}

// PendingPod returns the pod as one to decide on.
func (p *Pod) PendingPod() (*PendingPod, error) {
	if p.pending != nil {
		return p.pending, nil
	}
	return NewPendingPod(p.decode())
}

// Pending is PendingPod if that is at hand, as for a stored pod that waits for a node, else nil.
func (p *Pod) Pending() *PendingPod { return p.pending }

func (p *Pod) decode() *corev1.Pod {
	object := &corev1.Pod{}
	_ = object.Unmarshal([]byte(p.wire)) // these bytes came from Marshal
	object.Spec.NodeName = p.NodeName
	return object
}

// on returns a copy of the pod that is placed on node.
func (p *Pod) on(node string) *Pod {
	placed := *p
	placed.NodeName, placed.NominatedNode, placed.pending = node, "", nil
	return &placed
}

// nominatedTo returns a copy of the pod that waits for node.
func (p *Pod) nominatedTo(node string) *Pod {
	nominee := *p
	nominee.NominatedNode = node
	return &nominee
}

// containersOf yields pod's init containers, then its others.
func containersOf(pod *corev1.Pod) iter.Seq[*corev1.Container] {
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

// Containers yields the pod's init containers, then its others.
func (c *PendingPod) Containers() iter.Seq[*corev1.Container] { return containersOf(c.Object) }

func hostPortsOf(pod *corev1.Pod) []HostPort {
	var ports []HostPort
	add := func(container *corev1.Container) {
		for _, p := range container.Ports {
			ports = append(ports, HostPort{Port{cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort}, cmp.Or(p.HostIP, AnyIP)})
		}
	}
	for i := range pod.Spec.InitContainers {
		// Only sidecars outlive the pod's start.
		if c := &pod.Spec.InitContainers[i]; ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	return ports
}
