package main

import (
	"bytes"
	"context"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// explainPending sets a scheduler's message beside what berth explain makes of the same pod.
func (d *demo) explainPending(ctx context.Context) error {
	const name = "backup"
	if err := d.cluster.CreateYAML(ctx, bytes.NewReader(d.manifests.backup)); err != nil {
		return err
	}
	pod, err := d.cluster.AwaitRefused(ctx, metav1.NamespaceDefault, name)
	if err != nil {
		return err
	}
	d.showRefusal(pod)

	d.say("\nThat is all that a scheduler says. With read access alone, on any cluster:")
	return d.explain(ctx, name)
}

// explainDevices has two pods take a GPU each, which leaves no node with two for a third.
func (d *demo) explainDevices(ctx context.Context) error {
	const name = "trainer"
	d.say("\nGiving n1 and n2 two GPUs each, by dynamic resource allocation:\n")
	if err := d.cluster.CreateYAML(ctx, bytes.NewReader(d.manifests.gpus)); err != nil {
		return err
	}
	for _, holder := range []string{"inference-a", "inference-b"} {
		pod, err := d.cluster.AwaitBound(ctx, metav1.NamespaceDefault, holder)
		if err != nil {
			return err
		}
		d.say("  %s has a GPU of %s", pod.Name, pod.Spec.NodeName)
	}
	if err := d.cluster.CreateYAML(ctx, bytes.NewReader(d.manifests.trainer)); err != nil {
		return err
	}
	pod, err := d.cluster.AwaitRefused(ctx, metav1.NamespaceDefault, name, "cannot allocate all claims")
	if err != nil {
		return err
	}
	d.showRefusal(pod)
	return d.explain(ctx, name)
}

func (d *demo) explain(ctx context.Context, name string) error {
	berth, err := d.cluster.Binary(ctx, "berth")
	if err != nil {
		return err
	}
	d.say("\n$ berth explain %s", name)
	explain := exec.CommandContext(ctx, berth, "explain", name, "--kubeconfig", d.cluster.Kubeconfig)
	explain.Stdout, explain.Stderr = d.out, d.out
	return explain.Run()
}
