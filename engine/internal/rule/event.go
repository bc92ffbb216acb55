package rule

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Event is one object's change. An add has a zero Old, a delete a zero New.
// The cluster that a hint sees may be from before the event or well after it.
type Event struct{ Old, New object.Record }

// Kind is the kind of the object.
func (e Event) Kind() kinds.Kind { return e.either().Kind() }

// Key names the object.
func (e Event) Key() cluster.Key { return e.either().Key() }

func (e Event) either() object.Record {
	if e.New.Kind() != "" {
		return e.New
	}
	return e.Old
}

// Objects returns both sides of an event about a T. A missing side is nil.
func Objects[T kinds.Object](e Event) (was, now T) {
	return object.As[T](e.Old), object.As[T](e.New)
}

// Nodes returns both sides of an event about a node.
func (e Event) Nodes() (was, now *corev1.Node) { return Objects[*corev1.Node](e) }

// Relabelled reports whether the event adds a node or changes its labels.
func (e Event) Relabelled() bool {
	was, now := e.Nodes()
	return now != nil && (was == nil || !maps.Equal(was.Labels, now.Labels))
}

// Pods returns both sides of an event about a pod that affects others. was is
// the pod if it was bound or nominated. now is the pod if it is bound, or is
// still nominated where it was: a new nomination can lift nothing.
func (e Event) Pods() (was, now *object.Pod) {
	was, now = e.Old.Pod(), e.New.Pod()
	if was != nil && was.NodeName+was.NominatedNode == "" {
		was = nil
	}
	if now != nil && now.NodeName == "" && !SamePlace(was, now) {
		now = nil
	}
	return was, now
}

// SamePlace reports whether both are the same pod, bound or nominated alike.
func SamePlace(was, now *object.Pod) bool {
	return was != nil && now != nil && was.UID == now.UID && was.NodeName == now.NodeName &&
		was.NominatedNode == now.NominatedNode
}

// Departed returns the pod that the event took off a node, or nil.
func (e Event) Departed() *object.Pod {
	was, now := e.Pods()
	if was != nil && now != nil && was.UID == now.UID && was.NodeName+was.NominatedNode == now.NodeName+now.NominatedNode {
		return nil
	}
	return was
}

// Vanished returns the pods that stop counting because the event deletes their node.
func (e Event) Vanished(c *cluster.Cluster) []*object.Pod {
	if was, now := e.Nodes(); was != nil && now == nil {
		return c.PodsOn(was.Name)
	}
	return nil
}
