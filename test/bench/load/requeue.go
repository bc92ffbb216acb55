package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/workload"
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

// objects returns the event's two sides, and their kind.
func (u wakeUp) objects(cluster *workload.Cluster) (was, now kinds.Object) {
	if u.event.Resource == fwk.Node {
		return nil, newNodeLike(cluster.Nodes[0], "new-node")
	}
	pod := cluster.Running[0].DeepCopy()
	pod.Labels = cluster.Pending[0].Labels
	return pod, nil
}

func newNodeLike(model *corev1.Node, name string) *corev1.Node {
	node := model.DeepCopy()
	node.Name = name
	node.Labels[corev1.LabelHostname] = name
	return node
}

// wakes says which pods the event must wake: all that lack room, or those that avoid the deleted pod's app.
func (u wakeUp) wakes(parked []*corev1.Pod) []bool {
	want := make([]bool, len(parked))
	for i, pod := range parked {
		want[i] = u.rule == names.NodeResourcesFit || maps.Equal(pod.Labels, parked[0].Labels)
	}
	return want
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
	was, now := u.objects(cluster)
	event := &berthv1.Event{Old: encode(was), New: encode(now)}
	want := u.wakes(cluster.Pending)
	grouped, err := r.timeShouldRequeue(ctx, inGroups(event, cluster.Pending, u.rule), want)
	if err != nil {
		return err
	}
	oneByOne := inPods(event, cluster.Pending, u.rule)
	listed, err := r.timeShouldRequeue(ctx, oneByOne, want)
	if err != nil {
		return err
	}
	decoding, err := timeDecoding(oneByOne())
	if err != nil {
		return err
	}
	var baseline time.Duration
	if withStock {
		baseline, err = r.timeHints(ctx, u, was, now, cluster.Pending)
		if err != nil {
			return err
		}
	}
	compare := func(work string, took time.Duration) {
		row{
			work: work, against: "stock's hints",
			baseline: float64(baseline), berth: float64(took), unit: nanoseconds, atMost: 1,
		}.print()
	}
	compare("`ShouldRequeue` with `groups`, "+u.name, grouped)
	compare("`ShouldRequeue` with `pods`, "+u.name, listed)
	compare("Decoding that request, and no more", decoding)
	return nil
}

// requeueRequest puts a request together, as a client must for each event.
type requeueRequest func() *berthv1.ShouldRequeueRequest

func inGroups(event *berthv1.Event, parked []*corev1.Pod, rule string) requeueRequest {
	keys := make([]string, len(parked))
	for i, pod := range parked {
		keys[i] = cache.MetaObjectToName(pod).String()
	}
	return func() *berthv1.ShouldRequeueRequest {
		group := &berthv1.RefusedGroup{Pods: strings.Join(keys, " "), RejectedBy: []string{rule}}
		return &berthv1.ShouldRequeueRequest{Event: event, Groups: []*berthv1.RefusedGroup{group}}
	}
}

func inPods(event *berthv1.Event, parked []*corev1.Pod, rule string) requeueRequest {
	pods := make([]*berthv1.RefusedPod, len(parked))
	for i, pod := range parked {
		pods[i] = &berthv1.RefusedPod{Pod: podRef(pod.Name), RejectedBy: []string{rule}}
	}
	return func() *berthv1.ShouldRequeueRequest { return &berthv1.ShouldRequeueRequest{Event: event, Pods: pods} }
}

func (r *rig) timeShouldRequeue(ctx context.Context, request requeueRequest, want []bool) (time.Duration, error) {
	awaitProfile := r.berth.Profile(ctx, *serviceProfile)
	took, err := medianTime(func() error {
		answer, err := r.client.ShouldRequeue(ctx, request())
		if err == nil && !slices.Equal(woken(answer), want) {
			return errors.New("the service woke the wrong pods")
		}
		return err
	})
	return took, errors.Join(err, awaitProfile())
}

func woken(answer *berthv1.ShouldRequeueResponse) []bool {
	requeue := make([]bool, len(answer.GetDecisions()))
	for i, decision := range answer.GetDecisions() {
		requeue[i] = decision.GetRequeue()
	}
	for _, group := range answer.GetGroups() {
		requeue = append(requeue, group.GetRequeue()...)
	}
	return requeue
}

// timeDecoding measures what gRPC does before it calls a handler, and so what no handler can get below.
func timeDecoding(req *berthv1.ShouldRequeueRequest) (time.Duration, error) {
	data, err := proto.Marshal(req)
	if err != nil {
		return 0, err
	}
	return medianTime(func() error { return proto.Unmarshal(data, &berthv1.ShouldRequeueRequest{}) })
}

func (r *rig) timeHints(ctx context.Context, u wakeUp, was, now any, parked []*corev1.Pod) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sched, err := startStock(ctx, r.api.Config().Host)
	if err != nil {
		return 0, err
	}
	hint, err := stockHint(ctx, sched, u.rule, u.event)
	if err != nil {
		return 0, err
	}
	logger, want := klog.FromContext(ctx), u.wakes(parked)
	runtime.GC()
	return medianTime(func() error {
		for i, pod := range parked {
			if answer, err := hint(logger, pod, was, now); err != nil || (answer == fwk.Queue) != want[i] {
				return errors.Join(fmt.Errorf("stock answered %v for pod %s", answer, pod.Name), err)
			}
		}
		return nil
	})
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

// encode is for one side of an event, which may be nil.
func encode(object kinds.Object) *berthv1.Object {
	if object == nil {
		return nil
	}
	kind, _ := kinds.Of(object)
	return &berthv1.Object{Kind: string(kind), Source: &berthv1.Object_Encoded{Encoded: kinds.Marshal(object)}}
}
