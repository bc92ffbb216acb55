package object

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/berth-sched/berth/engine/internal/selector"
)

// Term is one inter-pod affinity or anti-affinity term.
type Term struct {
	Pods        *selector.Pod
	TopologyKey string
	Role        Role
	// Weight is that of a preferred term.
	Weight int32
}

// Role says which of a pod's four lists a term is from.
type Role uint8

// The roles of a term.
const (
	RequiredAffinity Role = iota
	RequiredAntiAffinity
	PreferredAffinity
	PreferredAntiAffinity
)

var rolePaths = map[Role]string{
	RequiredAffinity:      "podAffinity.requiredDuringSchedulingIgnoredDuringExecution",
	RequiredAntiAffinity:  "podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution",
	PreferredAffinity:     "podAffinity.preferredDuringSchedulingIgnoredDuringExecution",
	PreferredAntiAffinity: "podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution",
}

// knownTerms lets the pods of one workload share their parsed terms, which saves parsing and
// memory, and keeps a pass over thousands of them in the processor's cache.
var knownTerms = lru.New(4096)

// maxSharedTermBytes bounds what knownTerms holds of pods that are long gone.
const maxSharedTermBytes = 1024

func termsOf(pod *corev1.Pod) ([]*Term, error) {
	if pod.Spec.Affinity == nil {
		return nil, nil
	}
	affinity := *pod.Spec.Affinity
	affinity.NodeAffinity = nil
	wire, _ := affinity.Marshal() // generated code, which cannot fail
	key := [...]string{pod.Namespace, string(wire)}
	if terms, ok := knownTerms.Get(key); ok {
		return terms.([]*Term), nil
	}
	terms, err := parseTerms(pod.Namespace, affinity)
	if err == nil && len(pod.Namespace)+len(wire) <= maxSharedTermBytes {
		knownTerms.Add(key, terms)
	}
	return terms, err
}

// parseTerms follows kube-scheduler: a broken term takes the rest of its list
// with it, and the other lists stand.
func parseTerms(namespace string, affinity corev1.Affinity) ([]*Term, error) {
	var terms []*Term
	var errs []error
	add := func(role Role, list []corev1.WeightedPodAffinityTerm) {
		before := len(terms)
		for i, from := range list {
			pods, err := selector.ParseAffinityTerm(namespace, &from.PodAffinityTerm)
			if err != nil {
				terms = terms[:before]
				errs = append(errs, fmt.Errorf("spec.affinity.%s[%d].%w", rolePaths[role], i, err))
				return
			}
			terms = append(terms, &Term{pods, from.PodAffinityTerm.TopologyKey, role, from.Weight})
		}
	}
	if a := affinity.PodAffinity; a != nil {
		add(RequiredAffinity, withZeroWeights(a.RequiredDuringSchedulingIgnoredDuringExecution))
		add(PreferredAffinity, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		add(RequiredAntiAffinity, withZeroWeights(a.RequiredDuringSchedulingIgnoredDuringExecution))
		add(PreferredAntiAffinity, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms, errors.Join(errs...)
}

func withZeroWeights(terms []corev1.PodAffinityTerm) []corev1.WeightedPodAffinityTerm {
	weighted := make([]corev1.WeightedPodAffinityTerm, len(terms))
	for i, term := range terms {
		weighted[i].PodAffinityTerm = term
	}
	return weighted
}
