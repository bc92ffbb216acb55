package object

import (
	"maps"
	"runtime"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// encodeTemplate encodes a trimmed pod without the fields that tell a workload's replicas apart.
// Pod holds those itself.
func encodeTemplate(pod *corev1.Pod) string {
	anonymous := *pod
	anonymous.Name = ""
	anonymous.UID = ""
	anonymous.CreationTimestamp = metav1.Time{}
	anonymous.Spec.NodeName = ""
	wire, _ := anonymous.Marshal() // generated code, which cannot fail
	return string(wire)
}

func (p *Pod) decode() *corev1.Pod {
	object := &corev1.Pod{}
	_ = object.Unmarshal([]byte(p.wire)) // these bytes came from Marshal
	object.Name = p.Name
	object.UID = p.UID
	if created := metav1.Unix(p.Created, 0); !created.IsZero() {
		object.CreationTimestamp = created
	}
	object.Spec.NodeName = p.NodeName
	return object
}

// sameAs reports whether decode would give equal pods.
func (p *Pod) sameAs(other *Pod) bool {
	return p.Key == other.Key && p.UID == other.UID && p.Created == other.Created &&
		p.NodeName == other.NodeName && p.wire == other.wire
}

// Replica takes a result of NewPendingPod, and returns what that would for the same object
// under another name and UID, without parsing it again.
func (p *PendingPod) Replica(name string, uid types.UID) *PendingPod {
	object := *p.Object
	object.Name = name
	object.UID = uid

	pod := *p.Pod
	pod.Name = name
	pod.UID = uid
	pod.PVCs, pod.InlineDisks = volumesOf(&object) // an ephemeral volume's claim is named after its pod

	replica := *p
	replica.Pod = &pod
	replica.Object = &object
	return &replica
}

// template holds the largest parts of a pod once for all of its replicas.
type template struct {
	wire   string
	labels labels.Set
	terms  []*Term
}

// templates finds a template by its wire for as long as some pod has it. Package
// unique would do that, but only for comparable values.
var templates = struct {
	sync.Mutex
	byWire map[string]weak.Pointer[template]
}{byWire: map[string]weak.Pointer[template]{}}

// shareWithReplicas replaces parts of a new pod by the equal ones of its replicas.
func (p *Pod) shareWithReplicas() {
	templates.Lock()
	defer templates.Unlock()
	shared := templates.byWire[p.wire].Value()
	if shared == nil {
		// The labels are still the caller's, and will now outlive its pod.
		shared = &template{wire: p.wire, labels: maps.Clone(p.Labels), terms: p.Terms}
		templates.byWire[p.wire] = weak.Make(shared)
		runtime.AddCleanup(shared, forgetTemplate, p.wire)
	}
	p.template = shared
	p.wire = shared.wire
	p.Labels = shared.labels
	p.Terms = shared.terms
}

func forgetTemplate(wire string) {
	templates.Lock()
	defer templates.Unlock()
	if templates.byWire[wire].Value() == nil { // or a new pod has brought it back
		delete(templates.byWire, wire)
	}
}
