package trial

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/scheduler"
)

// evictions holds the names of the pods that the scheduler has deleted.
type evictions struct{ names sync.Map }

func (e *evictions) add(name string) { e.names.Store(name, true) }

func (e *evictions) has(name string) bool {
	_, found := e.names.Load(name)
	return found
}

// check fails unless every nominee has victims of lower priority on its node and fits
// once they are gone, and no pod was evicted elsewhere. The workloads lack only CPU.
func (e *evictions) check(sched *scheduler.Scheduler, nominees map[string][]*corev1.Pod) error {
	for name, node := range sched.Cache.Dump().Nodes {
		var victims []*corev1.Pod
		free := node.GetAllocatable().GetMilliCPU()
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); e.has(pod.Name) {
				victims = append(victims, pod)
			} else {
				free -= milliCPU(pod)
			}
		}
		if len(victims) > 0 && len(nominees[name]) == 0 {
			return fmt.Errorf("pod %s was evicted from %s, where no pod is nominated", victims[0].Name, name)
		}
		for _, nominee := range nominees[name] {
			free -= milliCPU(nominee)
			if len(victims) == 0 || free < 0 {
				return fmt.Errorf("pod %s is nominated to %s, where %d victims leave it no room", nominee.Name, name, len(victims))
			}
			for _, victim := range victims {
				if corev1helpers.PodPriority(victim) >= corev1helpers.PodPriority(nominee) {
					return fmt.Errorf("pod %s was evicted for %s, whose priority is no higher", victim.Name, nominee.Name)
				}
			}
		}
	}
	return nil
}

func milliCPU(pod *corev1.Pod) int64 {
	return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
}
