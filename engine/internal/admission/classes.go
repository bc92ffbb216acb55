package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kinds"
)

// UnknownClasses names, by kind, the classes that pod refers to and that the cluster may have
// although the chain does not know them. Complete admits such a pod without them.
func (c *Chain) UnknownClasses(pod *corev1.Pod) map[kinds.Kind]string {
	unknown := map[kinds.Kind]string{}
	priority := pod.Spec.PriorityClassName
	if priority != "" && pod.Spec.Priority == nil && c.priorities[priority] == nil && !c.knowsPriorities {
		unknown[kinds.PriorityClass] = priority
	}
	runtime := ptr.Deref(pod.Spec.RuntimeClassName, "")
	if runtime != "" && pod.Spec.Overhead == nil && c.runtimeClasses[runtime] == nil && !c.knowsRuntimes {
		unknown[kinds.RuntimeClass] = runtime
	}
	return unknown
}

func (c *Chain) setPriority(pod *corev1.Pod) error {
	if !c.knowsPriorities {
		c.priorities.Resolve(pod)
		return nil
	}
	written := pod.Spec
	pod.Spec.Priority = nil
	pod.Spec.PreemptionPolicy = nil
	if !c.priorities.Resolve(pod) {
		return fmt.Errorf("no PriorityClass with name %s was found", pod.Spec.PriorityClassName)
	}
	priority := ptr.Deref(pod.Spec.Priority, 0)
	policy := ptr.Deref(pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority)
	pod.Spec.Priority = &priority
	pod.Spec.PreemptionPolicy = &policy
	if ptr.Deref(written.Priority, priority) != priority || ptr.Deref(written.PreemptionPolicy, policy) != policy {
		return fmt.Errorf("priority and preemptionPolicy must be unset, or the %d and %s of the pod's PriorityClass",
			priority, policy)
	}
	return nil
}

func (c *Chain) setRuntime(pod *corev1.Pod) error {
	name := ptr.Deref(pod.Spec.RuntimeClassName, "")
	class := c.runtimeClasses[name]
	switch {
	case class == nil && !c.knowsRuntimes:
		return nil
	case class == nil && name != "":
		return fmt.Errorf("RuntimeClass %q not found", name)
	}
	class = cmp.Or(class, &nodev1.RuntimeClass{})

	overhead := ptr.Deref(class.Overhead, nodev1.Overhead{}).PodFixed
	if len(pod.Spec.Overhead) > 0 && !equality.Semantic.DeepEqual(pod.Spec.Overhead, overhead) {
		return fmt.Errorf("overhead must be unset, or that of RuntimeClass %q", name)
	}
	pod.Spec.Overhead = overhead.DeepCopy()
	if class.Scheduling == nil {
		return nil
	}
	selector := class.Scheduling.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if own, set := pod.Spec.NodeSelector[key]; set && own != selector[key] {
			return fmt.Errorf("RuntimeClass %q needs nodes with %s=%s, and the pod selects %q", name, key, selector[key], own)
		}
	}
	pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, selector)
	pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, class.Scheduling.Tolerations)
	return nil
}

// defaultTolerationSeconds is an API server's default for both taints.
const defaultTolerationSeconds = 300

func setDefaultTolerations(pod *corev1.Pod) {
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		mentions := func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}
		if !slices.ContainsFunc(pod.Spec.Tolerations, mentions) {
			pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), corev1.Toleration{
				Key:               key,
				Operator:          corev1.TolerationOpExists,
				Effect:            corev1.TaintEffectNoExecute,
				TolerationSeconds: new(int64(defaultTolerationSeconds)),
			})
		}
	}
}
