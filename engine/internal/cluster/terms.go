package cluster

import (
	"errors"
	"fmt"
	"iter"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Term is one inter-pod affinity or anti-affinity term.
type Term struct {
	Pods        *PodSelector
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
	affinity := corev1.Affinity{PodAffinity: pod.Spec.Affinity.PodAffinity, PodAntiAffinity: pod.Spec.Affinity.PodAntiAffinity}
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
			pods, err := parseTermSelector(namespace, &from.PodAffinityTerm)
			if err != nil {
				terms, errs = terms[:before], append(errs, fmt.Errorf("spec.affinity.%s[%d].%w", rolePaths[role], i, err))
				return
			}
			terms = append(terms, &Term{pods, from.PodAffinityTerm.TopologyKey, role, from.Weight})
		}
	}
	if a := affinity.PodAffinity; a != nil {
		add(RequiredAffinity, weightless(a.RequiredDuringSchedulingIgnoredDuringExecution))
		add(PreferredAffinity, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		add(RequiredAntiAffinity, weightless(a.RequiredDuringSchedulingIgnoredDuringExecution))
		add(PreferredAntiAffinity, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms, errors.Join(errs...)
}

func weightless(terms []corev1.PodAffinityTerm) []corev1.WeightedPodAffinityTerm {
	weighted := make([]corev1.WeightedPodAffinityTerm, len(terms))
	for i, term := range terms {
		weighted[i].PodAffinityTerm = term
	}
	return weighted
}

func parseTermSelector(namespace string, term *corev1.PodAffinityTerm) (*PodSelector, error) {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil {
		return nil, fmt.Errorf("labelSelector: %w", err)
	}
	if term.NamespaceSelector == nil {
		if len(term.Namespaces) == 0 {
			return InNamespace(namespace, selector), nil
		}
		return newPodSelector(selector, term.Namespaces, nil), nil
	}
	namespaces, err := metav1.LabelSelectorAsSelector(term.NamespaceSelector)
	if err != nil {
		return nil, fmt.Errorf("namespaceSelector: %w", err)
	}
	return newPodSelector(selector, term.Namespaces, namespaces), nil
}

// HeldTerm is a term that placed pods carry. Replicas share one.
type HeldTerm struct {
	*Term
	// Holders counts the copies of the term on each node.
	Holders nodeset.Counts
}

type termKey struct {
	pods, topology string
	role           Role
	weight         int32
}

// TermsAbout yields the placed pods' terms that pick pod, in no order.
func (c *Cluster) TermsAbout(pod *Pod) iter.Seq[*HeldTerm] {
	return func(yield func(*HeldTerm) bool) {
		for held := range c.TermsNear(pod) {
			if c.PicksIncoming(held.Pods, pod) && !yield(held) {
				return
			}
		}
	}
}

// TermsNear yields the placed pods' terms that could pick pod, whatever the
// labels of its namespace, and some that could not.
func (c *Cluster) TermsNear(pod *Pod) iter.Seq[*HeldTerm] {
	return func(yield func(*HeldTerm) bool) {
		for _, scope := range [...]string{everyScope, namespaceScope(pod.Namespace)} {
			for held := range c.termsByPod.candidates(scope, pod.Labels) {
				if !yield(held) {
					return
				}
			}
		}
	}
}

func namespaceScope(namespace string) string { return namespace + "/" }

func (c *Cluster) indexTerm(term *Term, node nodeset.ID, add bool) {
	key := termKey{term.Pods.key, term.TopologyKey, term.Role, term.Weight}
	held := c.heldTerms[key]
	if held == nil {
		held = &HeldTerm{Term: term}
		c.heldTerms[key] = held
		requirements, _ := term.Pods.Labels.Requirements()
		if term.Pods.NamespaceLabels != nil {
			c.termsByPod.add(held, everyScope, requirements)
		} else {
			for _, namespace := range term.Pods.Namespaces {
				c.termsByPod.add(held, namespaceScope(namespace), requirements)
			}
		}
	}
	if held.Holders.Add(node, sign(add)); len(held.Holders.IDs()) == 0 {
		delete(c.heldTerms, key)
		c.termsByPod.remove(held)
	}
}
