package clientshim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

func TestIndexHidesNoSelectedPod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	key := func() string { return fmt.Sprint("key-", random.IntN(3)) }
	value := func() string { return fmt.Sprint("value-", random.IntN(8)) }
	drawSelector := func() *metav1.LabelSelector {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{}}
		for range random.IntN(3) {
			selector.MatchLabels[key()] = value()
		}
		expressions := []metav1.LabelSelectorRequirement{
			{Key: key(), Operator: metav1.LabelSelectorOpIn, Values: []string{value(), value()}},
			{Key: key(), Operator: metav1.LabelSelectorOpNotIn, Values: []string{value()}},
			{Key: key(), Operator: metav1.LabelSelectorOpExists},
			{Key: key(), Operator: metav1.LabelSelectorOpDoesNotExist},
		}
		selector.MatchExpressions = slices.DeleteFunc(expressions, func(metav1.LabelSelectorRequirement) bool {
			return random.IntN(3) > 0
		})
		return selector
	}

	var (
		index  podLabelIndex
		nodes  []fwk.NodeInfo
		hidden int
	)
	for round := range 500 {
		switch random.IntN(10) {
		case 0:
			random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		case 1, 2:
			nodes = append(nodes, framework.NewNodeInfo())
		}
		if len(nodes) == 0 {
			continue
		}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key(): value(), key(): value()}}}
		nodes[random.IntN(len(nodes))].(*framework.NodeInfo).AddPod(pod)

		selectors := []*metav1.LabelSelector{drawSelector(), drawSelector()}
		for i, shown := range index.hideUnselected(nodes, selectors) {
			if len(shown.GetPods()) == len(nodes[i].GetPods()) {
				continue
			}
			hidden++
			for _, info := range nodes[i].GetPods() {
				if selectsAny(t, selectors, info.GetPod()) {
					t.Fatalf("Round %d hides a pod with %v from %v", round, info.GetPod().Labels, selectors)
				}
			}
		}
	}
	if hidden == 0 {
		t.Error("No pod was ever hidden")
	}
}

func selectsAny(t *testing.T, selectors []*metav1.LabelSelector, pod *corev1.Pod) bool {
	return slices.ContainsFunc(selectors, func(selector *metav1.LabelSelector) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			t.Fatal(err)
		}
		return parsed.Matches(labels.Set(pod.Labels))
	})
}
