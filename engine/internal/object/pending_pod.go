package object

import (
	"fmt"
	"iter"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// PendingPod is a pod to decide on. It is immutable.
type PendingPod struct {
	*Pod
	// Object is the pod, trimmed.
	Object *corev1.Pod
	// Version is the resourceVersion that the pod was parsed from.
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
	// ComparesTolerations says that the operators Lt and Gt work; see Under.
	ComparesTolerations bool
	// varies says that some features read the pod differently.
	varies bool
}

// SelectorError is about a selector that cannot be parsed. The API server lets
// some through: it does not check the values of preferred node affinity, nor
// fields of pods older than their validation. Such a pod takes up room like any
// other, and kube-scheduler fails its cycle when it comes to the selector.
type SelectorError struct {
	Field SelectorField
	// ScoreOnly says that kube-scheduler reads it only to score.
	ScoreOnly bool
	// Err starts with the path of the field.
	Err error
}

// SelectorField is a part of a pod's spec that holds selectors.
type SelectorField uint8

// The parts whose selectors can be unparsable.
const (
	NodeAffinityField SelectorField = iota + 1
	PodAffinityField
	TopologySpreadField
)

func (e *SelectorError) Error() string { return e.Err.Error() }

func (e *SelectorError) Unwrap() error { return e.Err }

// NewPendingPod prepares pod for decisions. The caller must not change it afterwards.
func NewPendingPod(pod *corev1.Pod) *PendingPod {
	object := kinds.Trim(pod)
	return newPendingPod(newPod(object), object, pod.ResourceVersion)
}

func newPendingPod(pod *Pod, object *corev1.Pod, version string) *PendingPod {
	p := &PendingPod{Pod: pod, Object: object, Version: version, Requests: pod.Usage}
	if hasResourceStatus(object) {
		p.Requests = withPodCount(resourcehelper.PodRequests(object, resourcehelper.PodResourcesOptions{}))
	}
	var affinity corev1.NodeAffinity
	if object.Spec.Affinity != nil {
		affinity = ptr.Deref(object.Spec.Affinity.NodeAffinity, affinity)
	}
	// As in kube-scheduler, a required term that cannot be parsed matches no node.
	p.Required, _ = selector.ParseNode(affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	p.Required = p.Required.WithLabels(object.Spec.NodeSelector)
	p.Spread, p.SelectorErrors = parseSpread(object, object.Labels)
	if pod.termsErr != nil {
		p.SelectorErrors = append(p.SelectorErrors, &SelectorError{Field: PodAffinityField, Err: pod.termsErr})
	}
	var err error
	p.Preferred, err = selector.ParsePreferences(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		err = fmt.Errorf("spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution%w", err)
		p.SelectorErrors = append(p.SelectorErrors, &SelectorError{Field: NodeAffinityField, ScoreOnly: true, Err: err})
	}
	p.varies = p.variesWithFeatures()
	return p
}

// Containers yields the pod's init containers, then its others.
func (p *PendingPod) Containers() iter.Seq[*corev1.Container] { return ContainersOf(p.Object) }
