package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/test/testbed"
)

type demo struct {
	out       io.Writer
	manifests manifests

	cluster   *testbed.Cluster
	service   *testbed.Service
	scheduler *testbed.Scheduler

	// pending are the pods that the first nodes had no room for.
	pending []*corev1.Pod
}

// play runs the demo's steps in order.
func (d *demo) play(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		d.startBerth,
		d.scheduleWorkload,
		d.addNode,
		d.explainPending,
		d.explainDevices,
		d.showWhoDecided,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) startBerth(ctx context.Context) (err error) {
	if err := d.cluster.CreateYAML(ctx, bytes.NewReader(d.manifests.cluster)); err != nil {
		return err
	}
	d.say("Starting berth and berth-scheduler...")
	d.service, err = d.cluster.ExecService(ctx, testbed.ServiceOptions{})
	if err != nil {
		return err
	}
	d.scheduler, err = d.cluster.ExecScheduler(ctx, testbed.SchedulerOptions{Endpoints: []string{d.service.Address}})
	return err
}

func (d *demo) scheduleWorkload(ctx context.Context) error {
	d.say("\nScheduling web pods that spread over zones, and db pods that each need a local\n" +
		"disk and a node without another db pod:\n")
	if err := d.cluster.CreateYAML(ctx, bytes.NewReader(d.manifests.workload)); err != nil {
		return err
	}
	created, err := d.cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var pods []*corev1.Pod
	for _, pod := range created.Items {
		decided, err := d.cluster.AwaitPod(ctx, pod.Namespace, pod.Name, boundOrRefused)
		if err != nil {
			return err
		}
		pods = append(pods, decided)
		if decided.Spec.NodeName == "" {
			d.pending = append(d.pending, decided)
		}
	}
	if err := d.showPlacements(ctx, pods); err != nil {
		return err
	}
	for _, pod := range d.pending {
		d.showRefusal(pod)
	}
	return nil
}

func boundOrRefused(pod *corev1.Pod) error {
	condition := testbed.Scheduled(pod)
	if pod.Spec.NodeName == "" && condition.Reason != corev1.PodReasonUnschedulable {
		return fmt.Errorf("it is neither bound nor refused: %q", condition.Message)
	}
	return nil
}

func (d *demo) addNode(ctx context.Context) error {
	if len(d.pending) == 0 {
		return errors.New("the workload left no pod pending for a new node to wake")
	}
	d.say("\nAdding a node with a local disk wakes it:\n")
	if err := d.cluster.CreateYAML(ctx, bytes.NewReader(d.manifests.newNode)); err != nil {
		return err
	}
	var woken []*corev1.Pod
	for _, pod := range d.pending {
		bound, err := d.cluster.AwaitBound(ctx, pod.Namespace, pod.Name)
		if err != nil {
			return err
		}
		woken = append(woken, bound)
	}
	return d.showPlacements(ctx, woken)
}

// showWhoDecided fails if the standby did, since it would hide a broken service.
func (d *demo) showWhoDecided(ctx context.Context) error {
	cycles, err := d.scheduler.Cycles(ctx)
	if err != nil {
		return err
	}
	var standby int64
	for _, count := range cycles.Standby {
		standby += count
	}
	d.say("\nThe Berth service decided %d scheduling cycles, and the standby %d.", cycles.Service, standby)
	if standby > 0 || cycles.Service == 0 {
		return fmt.Errorf("the service should have decided every cycle; the standby's, by reason: %v", cycles.Standby)
	}
	return nil
}
