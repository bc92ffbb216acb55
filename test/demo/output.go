package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/test/testbed"
)

// say prints a line. A closed output is no reason to skip cleaning up.
func (d *demo) say(format string, args ...any) {
	_, _ = fmt.Fprintf(d.out, format+"\n", args...)
}

func (d *demo) showPlacements(ctx context.Context, pods []*corev1.Pod) error {
	rows := []string{"  POD\tNODE\tZONE\tVOLUME"}
	for _, pod := range pods {
		var zone, volumes string
		if pod.Spec.NodeName != "" {
			node, err := d.cluster.Client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			zone = node.Labels[corev1.LabelTopologyZone]
			volumes, err = d.volumesOf(ctx, pod)
			if err != nil {
				return err
			}
		}
		cells := []string{pod.Name, cmp.Or(pod.Spec.NodeName, "pending"), cmp.Or(zone, "-"), cmp.Or(volumes, "-")}
		rows = append(rows, "  "+strings.Join(cells, "\t"))
	}
	table := tabwriter.NewWriter(d.out, 9, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(rows, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

func (d *demo) volumesOf(ctx context.Context, pod *corev1.Pod) (string, error) {
	claims := d.cluster.Client.CoreV1().PersistentVolumeClaims(pod.Namespace)
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claim, err := claims.Get(ctx, source.ClaimName, metav1.GetOptions{})
			if err != nil {
				return "", err
			}
			names = append(names, claim.Spec.VolumeName)
		}
	}
	return strings.Join(names, ","), nil
}

// showRefusal prints the first sentence of the pod's condition, a reason to a line.
// The rest of it is about preemption.
func (d *demo) showRefusal(pod *corev1.Pod) {
	refusal, _, _ := strings.Cut(testbed.Scheduled(pod).Message, ". ")
	d.say("\n%s stays pending. %s", pod.Name, strings.NewReplacer(": ", ":\n  ", ", ", "\n  ").Replace(refusal))
}

func (d *demo) invite(ctx context.Context) error {
	page, err := d.startPage(ctx)
	if err != nil {
		return err
	}
	d.say(`
The cluster stays up until Ctrl-C. See it in a browser:

  %[3]s

Or, in another terminal:

  kubectl --kubeconfig %[1]s get pods -o wide
  berth simulate --kubeconfig %[1]s --drain n1
  grpcurl -plaintext %[2]s describe berth.v1.DecisionService`, d.cluster.Kubeconfig, d.service.Address, page)
	return nil
}
