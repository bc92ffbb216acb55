package manifest

import (
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// Priorities are the priority classes by name, with the global default under "".
type Priorities map[string]*schedulingv1.PriorityClass

// NewPriorities indexes classes, along with the built-in ones.
func NewPriorities(classes []*schedulingv1.PriorityClass) Priorities {
	byName := Priorities{}
	// Every API server creates these two.
	builtIn := map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
	for name, value := range builtIn {
		byName[name] = &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
	}
	for _, class := range classes {
		if class.Name != "" {
			byName[class.Name] = class
		}
	}
	for _, class := range classes {
		if !class.GlobalDefault || byName[class.Name] != class {
			continue
		}
		// Of several defaults, the lowest counts.
		if lowest := byName[""]; lowest == nil || class.Value < lowest.Value {
			byName[""] = class
		}
	}
	return byName
}

// Resolve gives a pod its class's priority, and reports false if the class is missing.
func (p Priorities) Resolve(pod *corev1.Pod) bool {
	if pod.Spec.Priority != nil {
		return true
	}
	class := p[pod.Spec.PriorityClassName]
	if class == nil {
		return pod.Spec.PriorityClassName == ""
	}
	pod.Spec.PriorityClassName = class.Name
	pod.Spec.Priority = new(class.Value)
	if pod.Spec.PreemptionPolicy == nil && class.PreemptionPolicy != nil {
		pod.Spec.PreemptionPolicy = new(*class.PreemptionPolicy)
	}
	return true
}

// DefaultClass is the newest of classes marked as the default, or the first by
// name of equally new ones, or nil.
func DefaultClass(classes []*storagev1.StorageClass) (best *storagev1.StorageClass) {
	for _, class := range classes {
		if class.Annotations[kinds.DefaultClassAnnotation] != "true" &&
			class.Annotations[kinds.BetaDefaultClassAnnotation] != "true" {
			continue
		}
		if best == nil || best.CreationTimestamp.Before(&class.CreationTimestamp) ||
			best.CreationTimestamp.Equal(&class.CreationTimestamp) && class.Name < best.Name {
			best = class
		}
	}
	return best
}
