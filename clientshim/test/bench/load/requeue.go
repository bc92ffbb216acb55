package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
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

// wakeUp is an event, with the workload whose pods are parked and the rule that refused them.
type wakeUp struct {
	name, workload, rule string
	event                fwk.ClusterEvent
}

var wakeUps = []wakeUp{
	{"a node added", "no-fit", names.NodeResourcesFit, fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}},
	{"a pod deleted", "no-fit", names.NodeResourcesFit, framework.EventAssignedPodDelete},
	{"a pod deleted, anti-affinity", "anti-affinity", names.InterPodAffinity, framework.EventAssignedPodDelete},
}

// objects returns the event in stock's terms and in Berth's.
func (u wakeUp) objects(cluster *workload.Cluster) (was, now any, event *berthv1.Event, err error) {
	if u.event.Resource == fwk.Node {
		node := cluster.Nodes[0].DeepCopy()
		node.Name, node.Labels[corev1.LabelHostname] = "new-node", "new-node"
		encoded, err := node.Marshal()
		return nil, node, &berthv1.Event{New: &berthv1.Object{Kind: node.Kind, Source: &berthv1.Object_Encoded{Encoded: encoded}}}, err
	}
	pod := cluster.Running[0].DeepCopy()
	pod.Labels = cluster.Pending[0].Labels
	encoded, err := pod.Marshal()
	return pod, nil, &berthv1.Event{Old: &berthv1.Object{Kind: pod.Kind, Source: &berthv1.Object_Encoded{Encoded: encoded}}}, err
}

// checkRequeue compares one ShouldRequeue call, round trip included, with
// calling stock's hint function for each parked pod. Tuning does not affect hints.
func checkRequeue(ctx context.Context, stock []contestant.Contestant) error {
	for _, u := range wakeUps {
		w, err := scaled(u.workload, func(w *workload.Workload) { w.Pending = parkedPods })
		if err != nil {
			return err
		}
		cluster := w.Build()
		if err := withRig(ctx, cluster, func(r *rig) error { return r.compareWakeUps(ctx, u, cluster, len(stock) > 0) }); err != nil {
			return fmt.Errorf("%s: %w", u.name, err)
		}
	}
	return nil
}

func (r *rig) compareWakeUps(ctx context.Context, u wakeUp, cluster *workload.Cluster, withStock bool) error {
	was, now, event, err := u.objects(cluster)
	if err != nil {
		return err
	}
	took, woken, err := r.timeShouldRequeue(ctx, event, u.rule, cluster.Pending)
	if err != nil {
		return err
	}
	if !slices.Contains(woken, true) {
		return errors.New("the service woke no pod")
	}
	var baseline time.Duration
	if withStock {
		var wokenByStock []bool
		if baseline, wokenByStock, err = r.timeHints(ctx, u, was, now, cluster.Pending); err != nil {
			return err
		}
		if !slices.Equal(woken, wokenByStock) {
			return errors.New("the service and stock woke different pods")
		}
	}
	row{work: "`ShouldRequeue`, " + u.name, against: "stock's hints", baseline: float64(baseline), berth: float64(took), unit: nanoseconds, atMost: 1}.print()
	return nil
}

// timeShouldRequeue includes putting the request together, as the shim must for each event.
func (r *rig) timeShouldRequeue(ctx context.Context, event *berthv1.Event, rule string, parked []*corev1.Pod) (took time.Duration, woken []bool, err error) {
	keys := make([]string, len(parked))
	for i, pod := range parked {
		keys[i] = cache.MetaObjectToName(pod).String()
	}
	awaitProfile := r.berth.Profile(ctx, *serviceProfile)
	took, err = medianTime(func() error {
		answer, err := r.client.ShouldRequeue(ctx, &berthv1.ShouldRequeueRequest{
			Event: event, Groups: []*berthv1.RefusedGroup{{Pods: strings.Join(keys, " "), RejectedBy: []string{rule}}},
		})
		for _, group := range answer.GetGroups() {
			woken = group.GetRequeue()
		}
		return err
	})
	return took, woken, errors.Join(err, awaitProfile())
}

func (r *rig) timeHints(ctx context.Context, u wakeUp, was, now any, parked []*corev1.Pod) (time.Duration, []bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sched, err := startStock(ctx, r.api.Config().Host)
	if err != nil {
		return 0, nil, err
	}
	hint, err := stockHint(ctx, sched, u.rule, u.event)
	if err != nil {
		return 0, nil, err
	}
	logger, woken := klog.FromContext(ctx), make([]bool, len(parked))
	runtime.GC()
	took, err := medianTime(func() error {
		for i, pod := range parked {
			answer, err := hint(logger, pod, was, now)
			if err != nil {
				return err
			}
			woken[i] = answer == fwk.Queue
		}
		return nil
	})
	return took, woken, err
}

// stockHint finds the function that the queue calls for a pod that rule refused.
func stockHint(ctx context.Context, sched *scheduler.Scheduler, rule string, event fwk.ClusterEvent) (fwk.QueueingHintFn, error) {
	for _, plugin := range sched.Profiles[corev1.DefaultSchedulerName].EnqueueExtensions() {
		if plugin.Name() != rule {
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
	return nil, fmt.Errorf("%s has no hint for %s", rule, event.Label())
}
