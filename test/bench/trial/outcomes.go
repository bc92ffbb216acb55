package trial

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/test/bench/workload"
)

// outcomes notes what a scheduler does with each pod, to be checked once the
// clock has stopped.
type outcomes struct {
	sched   *scheduler.Scheduler
	evicted *evictions
	tried   []*corev1.Pod

	// mu guards the maps, since bindings fail on goroutines of their own.
	mu        sync.Mutex
	failures  map[string]failure
	withdrawn map[string]bool
}

type failure struct {
	status        *fwk.Status
	nominatedNode string
}

func observe(sched *scheduler.Scheduler, evicted *evictions) *outcomes {
	o := &outcomes{sched: sched, evicted: evicted, failures: map[string]failure{}, withdrawn: map[string]bool{}}
	next, handleFailure := sched.NextEntity, sched.FailureHandler
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		entity, err := next(logger)
		if info, ok := entity.(*framework.QueuedPodInfo); ok {
			o.tried = append(o.tried, info.Pod)
		}
		return entity, err
	}
	sched.FailureHandler = func(
		ctx context.Context, f framework.Framework, info *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time,
	) {
		if ctx.Err() == nil && o.noteFailure(info.Pod, status, nomination) {
			handleFailure(ctx, f, info, status, nomination, start)
		}
	}
	return o
}

// noteFailure reports whether the pod goes back to the queue. A withdrawn one
// does not, as if it had been deleted.
func (o *outcomes) noteFailure(pod *corev1.Pod, status *fwk.Status, nomination *fwk.NominatingInfo) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if errors.Is(status.AsError(), errWithdrawn) {
		o.withdrawn[pod.Name] = true
		return false
	}
	noted := failure{status: status}
	if nomination != nil {
		noted.nominatedNode = nomination.NominatedNodeName
	}
	o.failures[pod.Name] = noted
	return true
}

// check fails unless each pod was tried once, with the expected outcome.
func (o *outcomes) check(expected map[string]workload.Outcome, churn bool) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	seen := map[string]bool{}
	nominees := map[string][]*corev1.Pod{}
	for _, pod := range o.tried {
		if seen[pod.Name] {
			return fmt.Errorf("pod %s was tried twice: %s", pod.Name, o.failures[pod.Name].status.Message())
		}
		seen[pod.Name] = true
		got, err := o.outcome(pod)
		if err != nil {
			return fmt.Errorf("pod %s: %w", pod.Name, err)
		}
		if want := expected[pod.Name]; got != want {
			return fmt.Errorf("pod %s was %v, want %v: %s", pod.Name, got, want, o.failures[pod.Name].status.Message())
		}
		if node := o.failures[pod.Name].nominatedNode; node != "" {
			nominees[node] = append(nominees[node], pod)
		}
	}
	if want := len(o.tried) - churnWindow; churn && len(o.withdrawn) < want {
		return fmt.Errorf("%d placements were withdrawn, want %d", len(o.withdrawn), want)
	}
	return o.evicted.check(o.sched, nominees)
}

func (o *outcomes) outcome(pod *corev1.Pod) (workload.Outcome, error) {
	switch failure, failed := o.failures[pod.Name]; {
	case failed && !failure.status.IsRejected():
		return 0, failure.status.AsError()
	case failure.nominatedNode != "":
		return workload.Nominated, nil
	case failed:
		return workload.Refused, nil
	}
	assumed, err := o.sched.Cache.IsAssumedPod(pod)
	if err == nil && !assumed && !o.withdrawn[pod.Name] {
		err = errors.New("neither assumed nor refused")
	}
	return workload.Placed, err
}
