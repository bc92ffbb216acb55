package serviceaffinity

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// Pins implements rule.Pinner.
func (r *Rule) Pins(c *rule.Cycle) []rule.Pin {
	if _, peer := r.Wanted(c.Cluster, c.Pod); peer == nil {
		return nil
	}
	return []rule.Pin{{By: "Service " + c.Cluster.ServicesOf(c.Pod.Pod)[0].Name, Nodes: c.Admitted(r)}}
}

// Explain implements rule.Explainer.
func (r *Rule) Explain(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	wanted, peer := r.Wanted(c.Cluster, c.Pod)
	for _, key := range r.args.AffinityLabels {
		value, labelled := node.Labels[key]
		if !wanted.Has(key) || labelled && value == wanted[key] {
			continue
		}
		label := key + "=" + wanted[key]
		finding := rule.Finding{
			Text: "lacks the label " + label + ", which ServiceAffinity takes from the pod's nodeSelector",
		}
		if !labels.Set(c.Pod.Object.Spec.NodeSelector).Has(key) {
			service := c.Cluster.ServicesOf(c.Pod.Pod)[0]
			finding = rule.Finding{
				Text:    fmt.Sprintf("lacks the label %s, which the pods of Service %s share", label, service.Name),
				Detail:  fmt.Sprintf("the oldest of them, %s, is on %s", peer.Name, peer.NodeName),
				Objects: []rule.Ref{rule.RefTo(service), {Kind: kinds.Pod, Key: peer.Key}},
			}
		}
		change := rule.Update("label "+node.Name+" "+label, node.Node, func(n *corev1.Node) {
			metav1.SetMetaDataLabel(&n.ObjectMeta, key, wanted[key])
		})
		if labelled {
			change = rule.Update("put "+key+"="+value+" in the pod's nodeSelector", c.Pod.Object, func(pod *corev1.Pod) {
				pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, labels.Set{key: value})
			})
		}
		finding.Cause = "ServiceAffinityUnmet"
		finding.Subject = key
		if labelled || !advice.IsPlatform(key) {
			finding.Changes = []rule.Change{change}
		}
		findings = append(findings, finding)
	}
	return findings
}
