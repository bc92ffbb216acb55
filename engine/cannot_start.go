package engine

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/volumesafety"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// WaitCannotStart is for a pod that has a node, and that something keeps from starting there.
const WaitCannotStart WaitReason = "CannotStart"

const (
	nodeGone     rule.Reason = "NodeGone"
	nodeNotReady rule.Reason = "NodeNotReady"
)

// ExplainBound is Explain for a stored pod that has a node. It runs no filter, and so costs far less.
func (in Inspector) ExplainBound(ctx context.Context, pod Record, profile *Profile) (x Explanation, err error) {
	in.engine.read(func(c *cluster.Cluster) { x = explainBound(ctx, c, pod, &profile.orDefault().Features) })
	return x, ctx.Err()
}

func explainBound(ctx context.Context, state *cluster.Cluster, record Record, features *feature.Features) Explanation {
	name := record.Pod().NodeName
	gone := state.NodeNamed(name) == nil && !slices.Contains(state.Unlisted(), kinds.Node)
	x := Explanation{Node: name, Headline: "the pod is already bound to " + name + prose.If(gone, ", which is gone")}
	if !record.Readiness().InPhasePending() {
		return x
	}
	var ruleName string
	findings := nodeFaults(state.NodeNamed(name), name, gone)
	if len(findings) == 0 {
		ruleName = volumesafety.Name
		findings = volumeFaults(ctx, state, record, features)
	}
	for _, finding := range findings {
		text := "the pod is bound to " + name + ", which " + finding.Text
		if finding.WholePod {
			text = "the pod is bound to " + name + ", but " + finding.Text
		}
		if finding.Detail != "" {
			text += " (" + finding.Detail + ")"
		}
		x.Waits = append(x.Waits, Wait{Reason: WaitCannotStart, Text: text})
	}
	if len(findings) > 0 {
		first := findings[0]
		cause := Cause{Rule: ruleName, Reason: cmp.Or(first.Cause, rule.Rejected), Subject: first.Subject}
		x.Headline = x.Waits[0].Text
		x.Diagnosis = Diagnosis{Cause: cause, Objects: first.Objects, Fixes: first.Changes}
	}
	return x
}

// nodeFaults says why no kubelet would start a pod on node, which may be nil.
func nodeFaults(node *cluster.Node, name string, gone bool) []rule.Finding {
	objects := []Ref{{Kind: kinds.Node, Key: cluster.Key{Name: name}}}
	isDown := func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	}
	switch {
	case gone:
		changes := rule.Advise("wait for the pod to be garbage collected, or delete it")
		return []rule.Finding{{Cause: nodeGone, Text: "is gone", Objects: objects, Changes: changes}}
	case node != nil && slices.ContainsFunc(node.Spec.Taints, isDown):
		changes := rule.Advise("repair %s; kubectl describe node shows its conditions", name)
		return []rule.Finding{{Cause: nodeNotReady, Text: "is not ready", Objects: objects, Changes: changes}}
	}
	return nil
}

func volumeFaults(ctx context.Context, state *cluster.Cluster, record Record, features *feature.Features) []rule.Finding {
	node := state.NodeNamed(record.Pod().NodeName)
	if node == nil || !record.Pod().HasVolumes() {
		return nil
	}
	pod := record.Pod().PendingPod()
	if slices.Contains(rulesLeftOut(state, pod), volumesafety.Name) {
		return nil
	}
	var c rule.Cycle
	c.Begin(ctx, state, pod, features, nil)
	return volumesafety.WhyCannotStart(&c, node)
}
