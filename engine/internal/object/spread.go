package object

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/selector"
)

// SpreadConstraint is a topology spread constraint with its selector resolved.
type SpreadConstraint struct {
	*corev1.TopologySpreadConstraint
	Peers *selector.Pod
}

// parseSpread takes the values for matchLabelKeys from podLabels.
func parseSpread(pod *corev1.Pod, podLabels labels.Set) (parsed []SpreadConstraint, errs []*SelectorError) {
	for i := range pod.Spec.TopologySpreadConstraints {
		constraint := &pod.Spec.TopologySpreadConstraints[i]
		peers, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector)
		if err != nil {
			errs = append(errs, &SelectorError{
				Field:     TopologySpreadField,
				ScoreOnly: constraint.WhenUnsatisfiable == corev1.ScheduleAnyway,
				Err:       fmt.Errorf("spec.topologySpreadConstraints[%d].labelSelector: %w", i, err),
			})
			peers = labels.Nothing()
		}
		own := labels.Set{}
		for _, key := range constraint.MatchLabelKeys {
			if value, ok := podLabels[key]; ok {
				own[key] = value
			}
		}
		if len(own) > 0 {
			peers = selector.Both(peers, labels.SelectorFromValidatedSet(own))
		}
		parsed = append(parsed, SpreadConstraint{constraint, selector.InNamespace(pod.Namespace, peers)})
	}
	return parsed, errs
}
