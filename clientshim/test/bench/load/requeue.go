package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/clientshim/test/bench/contestant"
	"github.com/berth-sched/berth/clientshim/test/bench/workload"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const parkedPods = 10_000

// wakeUp is an event, in stock's terms and in Berth's, that wakes every pod of no-fit.
type wakeUp struct {
	name     string
	stock    fwk.ClusterEvent
	old, new any
	berth    *berthv1.Event
}

func wakeUps(cluster *workload.Cluster) ([]wakeUp, error) {
	node, pod := cluster.Nodes[0].DeepCopy(), cluster.Running[0]
	node.Name, node.Labels[corev1.LabelHostname] = "new-node", "new-node"
	encodedNode, nodeErr := node.Marshal()
	encodedPod, podErr := pod.Marshal()
	return []wakeUp{{
		name:  "a node added",
		stock: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add},
		new:   node,
		berth: &berthv1.Event{New: &berthv1.Object{Kind: node.Kind, Source: &berthv1.Object_Encoded{Encoded: encodedNode}}},
	}, {
		name:  "a pod deleted",
		stock: framework.EventAssignedPodDelete,
		old:   pod,
		berth: &berthv1.Event{Old: &berthv1.Object{Kind: pod.Kind, Source: &berthv1.Object_Encoded{Encoded: encodedPod}}},
	}}, errors.Join(nodeErr, podErr)
}

// checkRequeue compares one ShouldRequeue call, round trip included, with
// calling stock's hint function for each parked pod. Tuning does not affect hints.
func checkRequeue(ctx context.Context, stock []contestant.Contestant) error {
	w, err := scaled("no-fit", func(w *workload.Workload) { w.Pending = parkedPods })
	if err != nil {
		return err
	}
	cluster := w.Build()
	events, err := wakeUps(cluster)
	if err != nil {
		return err
	}
	return withRig(ctx, cluster, func(r *rig) error {
		baselines := make([]time.Duration, len(events))
		if len(stock) > 0 {
			if baselines, err = r.timeHints(ctx, events, cluster.Pending); err != nil {
				return err
			}
		}
		for i, event := range events {
			took, err := r.timeShouldRequeue(ctx, event, cluster.Pending)
			if err != nil {
				return fmt.Errorf("%s: %w", event.name, err)
			}
			row{work: "`ShouldRequeue`, " + event.name, against: "stock's hints", baseline: float64(baselines[i]), berth: float64(took), unit: nanoseconds, atMost: 1}.print()
		}
		return nil
	})
}

func (r *rig) timeShouldRequeue(ctx context.Context, event wakeUp, parked []*corev1.Pod) (time.Duration, error) {
	request := &berthv1.ShouldRequeueRequest{Event: event.berth}
	for _, pod := range parked {
		request.Pods = append(request.Pods, &berthv1.RefusedPod{Pod: podRef(pod.Name), RejectedBy: []string{names.NodeResourcesFit}})
	}
	awaitProfile := r.berth.Profile(ctx, *serviceProfile)
	took, err := medianTime(func() error {
		answer, err := r.client.ShouldRequeue(ctx, request)
		if err != nil {
			return err
		}
		woken := 0
		for _, decision := range answer.GetDecisions() {
			if decision.GetRequeue() {
				woken++
			}
		}
		if woken != len(parked) {
			return fmt.Errorf("the service woke %d of %d pods", woken, len(parked))
		}
		return nil
	})
	return took, errors.Join(err, awaitProfile())
}

func (r *rig) timeHints(ctx context.Context, events []wakeUp, parked []*corev1.Pod) ([]time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sched, err := startStock(ctx, r.api.Config().Host)
	if err != nil {
		return nil, err
	}
	logger := klog.FromContext(ctx)
	var times []time.Duration
	for _, event := range events {
		hint, err := fitHint(ctx, sched, event.stock)
		if err != nil {
			return nil, err
		}
		took, err := medianTime(func() error {
			for _, pod := range parked {
				if answer, err := hint(logger, pod, event.old, event.new); err != nil || answer != fwk.Queue {
					return errors.Join(fmt.Errorf("%s: stock did not wake pod %s", event.name, pod.Name), err)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	return times, nil
}

// fitHint finds the function that the queue calls for a pod refused for its requests.
func fitHint(ctx context.Context, sched *scheduler.Scheduler, event fwk.ClusterEvent) (fwk.QueueingHintFn, error) {
	for _, plugin := range sched.Profiles[corev1.DefaultSchedulerName].EnqueueExtensions() {
		if plugin.Name() != names.NodeResourcesFit {
			continue
		}
		registered, err := plugin.EventsToRegister(ctx)
		if err != nil {
			return nil, err
		}
		for _, candidate := range registered {
			if framework.MatchClusterEvents(candidate.Event, event) {
				return candidate.QueueingHintFn, nil
			}
		}
	}
	return nil, fmt.Errorf("%s has no hint for %s", names.NodeResourcesFit, event.Label())
}
