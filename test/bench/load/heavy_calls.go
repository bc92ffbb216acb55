package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/simulation"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/workload"
)

// The limits that docs/api.md states.
const (
	maxAffinityTerms = 500
	maxNodeNames     = 100_000
	maxExplained     = 100
	maxAddedNodes    = 10_000
)

// heaviestCalls returns Score, Explain and Simulate at their limits, times -scale.
// One more Score looks cheap, but has a new selector that meets every pod.
func heaviestCalls(spec floodSpec) ([]*heavyCall, error) {
	atScale := func(limit int) int { return max(1, int(float64(limit)*min(spec.Scale, 1))) }
	nodes := make([]string, atScale(maxNodeNames))
	for i := range nodes {
		nodes[i] = spec.Nodes[i%len(spec.Nodes)]
	}
	var selectors atomic.Int64
	newPod := func(terms int) *berthv1.Pod { return podWithNewSelectors(terms, &selectors) }
	// The cluster's pending pods take part in a simulation, and count towards its limit.
	simulateRequest, err := replicasRequest(atScale(simulation.MaxPods) - spec.Pending)
	if err != nil {
		return nil, err
	}
	simulateRequest.AddNodes = int32(atScale(maxAddedNodes))
	simulateRequest.Like = nodes[0]

	score := func(ctx context.Context, client berthv1.DecisionServiceClient, req *berthv1.ScoreRequest) error {
		resp, err := client.Score(ctx, req)
		if err == nil && len(resp.GetScores()) == 0 {
			return errors.New(resp.GetSummary())
		}
		return err
	}
	return []*heavyCall{
		{name: "Score", make: func(ctx context.Context, client berthv1.DecisionServiceClient) error {
			return score(ctx, client, &berthv1.ScoreRequest{Pod: newPod(maxAffinityTerms), Nodes: nodes, Breakdown: true})
		}},
		{name: "Score with one term", make: func(ctx context.Context, client berthv1.DecisionServiceClient) error {
			return score(ctx, client, &berthv1.ScoreRequest{Pod: newPod(1), Limit: 1})
		}},
		{name: "Explain", make: func(ctx context.Context, client berthv1.DecisionServiceClient) error {
			req := &berthv1.ExplainRequest{Pod: newPod(maxAffinityTerms), Nodes: nodes, Limit: maxExplained}
			resp, err := client.Explain(ctx, req)
			if err == nil && len(resp.GetExplanation().GetBest()) == 0 {
				return errors.New(resp.GetExplanation().GetHeadline())
			}
			return err
		}},
		{name: "Simulate", make: func(ctx context.Context, client berthv1.DecisionServiceClient) error {
			_, err := simulate(ctx, client, simulateRequest)
			return err
		}},
	}, nil
}

// podWithNewSelectors returns a pod whose preferred terms each select every pod, by a
// value that no earlier term used. Neither an index nor a view can help with them.
func podWithNewSelectors(terms int, used *atomic.Int64) *berthv1.Pod {
	affinity := &corev1.PodAntiAffinity{}
	for range terms {
		selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{fmt.Sprint("none-", used.Add(1))}},
		}}
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(
			affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.WeightedPodAffinityTerm{Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{
				TopologyKey: corev1.LabelHostname, LabelSelector: selector, NamespaceSelector: &metav1.LabelSelector{},
			}})
	}
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Name: "heavy"},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "app"}},
			Affinity:   &corev1.Affinity{PodAntiAffinity: affinity},
		},
	}
	encoded, _ := pod.Marshal() // generated code, which cannot fail
	return &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: encoded}}
}
