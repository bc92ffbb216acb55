package object

import "k8s.io/apimachinery/pkg/types"

// Replica takes a result of NewPendingPod, and returns what that would for the same object
// under another name and UID, without parsing it again.
func (p *PendingPod) Replica(name string, uid types.UID) *PendingPod {
	object := *p.Object
	object.Name = name
	object.UID = uid
	wire, _ := object.Marshal() // generated code, which cannot fail

	pod := *p.Pod
	pod.Name = name
	pod.UID = uid
	pod.wire = string(wire)
	pod.PVCs, pod.InlineDisks = volumesOf(&object) // an ephemeral volume's claim is named after its pod

	replica := *p
	replica.Pod = &pod
	replica.Object = &object
	return &replica
}
