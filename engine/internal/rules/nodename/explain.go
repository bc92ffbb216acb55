package nodename

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, _ *cluster.Node) []rule.Finding {
	unset := rule.Update("remove spec.nodeName from the pod", c.Pod.Object, func(pod *corev1.Pod) {
		pod.Spec.NodeName = ""
	})
	finding := rule.Finding{
		Cause:   "OtherNodeName",
		Text:    "is not the pod's spec.nodeName, " + c.Pod.NodeName,
		Changes: []rule.Change{unset},
	}
	if c.Cluster.NodeNamed(c.Pod.NodeName) == nil {
		finding.Text = "spec.nodeName names " + c.Pod.NodeName + ", which does not exist"
		finding.WholePod = true
	}
	return []rule.Finding{finding}
}

// Pins implements rule.Pinner.
func (r Rule) Pins(c *rule.Cycle) []rule.Pin {
	return []rule.Pin{{By: "spec.nodeName", Nodes: c.Admitted(r)}}
}
