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

	berth, err := d.cluster.Binary(ctx, "berth")
	if err != nil {
		return err
	}
	d.say("\nThat is all that a scheduler says. With read access alone, on any cluster:\n\n$ berth explain %s", name)
	explain := exec.CommandContext(ctx, berth, "explain", name, "--kubeconfig", d.cluster.Kubeconfig)
	explain.Stdout, explain.Stderr = d.out, d.out
	return explain.Run()
}
