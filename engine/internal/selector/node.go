// Package selector holds parsed node and pod selectors, and the indexes that
// lead from a selector to its matches and from an object to its selectors.
package selector

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Node is a node selector. It matches the nodes that satisfy any of its terms.
// The zero value has no restriction and matches every node.
//
// The parsed selectors of k8s.io/component-helpers hide their terms, and so can
// only test one node at a time.
type Node struct {
	restricted bool
	terms      []nodeTerm
	// common must hold whichever term does.
	common labels.Requirements
}

type nodeTerm struct {
	labels labels.Requirements
	names  []nameRequirement
}

type nameRequirement struct {
	name  string
	equal bool
}

// Preference is one term of a preferred node affinity.
type Preference struct {
	Nodes  Node
	Weight int32
}

var labelOperators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpIn:           selection.In,
	corev1.NodeSelectorOpNotIn:        selection.NotIn,
	corev1.NodeSelectorOpExists:       selection.Exists,
	corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt:           selection.GreaterThan,
	corev1.NodeSelectorOpLt:           selection.LessThan,
}

// NoNode returns a selector that matches nothing.
func NoNode() Node { return Node{restricted: true} }

// ParseNode parses a node selector; nil has no restriction. The result holds even
// with an error: it lacks the broken terms, which match nothing in kube-scheduler too.
func ParseNode(from *corev1.NodeSelector) (Node, error) {
	if from == nil {
		return Node{}, nil
	}
	parsed := NoNode()
	var errs []error
	for _, source := range from.NodeSelectorTerms {
		term, err := parseNodeTerm(source)
		if err != nil {
			errs = append(errs, err)
		} else if len(term.labels)+len(term.names) > 0 {
			parsed.terms = append(parsed.terms, term)
		}
	}
	return parsed, errors.Join(errs...)
}

func parseNodeTerm(term corev1.NodeSelectorTerm) (nodeTerm, error) {
	var parsed nodeTerm
	for _, expression := range term.MatchExpressions {
		operator, known := labelOperators[expression.Operator]
		if !known {
			return parsed, fmt.Errorf("matchExpressions: unknown operator %q", expression.Operator)
		}
		requirement, err := labels.NewRequirement(expression.Key, operator, expression.Values)
		if err != nil {
			return parsed, fmt.Errorf("matchExpressions: %w", err)
		}
		parsed.labels = append(parsed.labels, *requirement)
	}
	for _, field := range term.MatchFields {
		in := field.Operator == corev1.NodeSelectorOpIn
		notIn := field.Operator == corev1.NodeSelectorOpNotIn
		if field.Key != metav1.ObjectNameField || len(field.Values) != 1 || !in && !notIn {
			return parsed, errors.New("matchFields: want metadata.name In or NotIn exactly one value")
		}
		parsed.names = append(parsed.names, nameRequirement{name: field.Values[0], equal: in})
	}
	return parsed, nil
}

// ParsePreferences parses preferred terms. An error starts with the term's index.
func ParsePreferences(terms []corev1.PreferredSchedulingTerm) ([]Preference, error) {
	var parsed []Preference
	for i, term := range terms {
		if term.Weight == 0 {
			continue // as kube-scheduler does, before parsing
		}
		nodes, err := ParseNode(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term.Preference}})
		if err != nil {
			return nil, fmt.Errorf("[%d].preference.%w", i, err)
		}
		parsed = append(parsed, Preference{Nodes: nodes, Weight: term.Weight})
	}
	return parsed, nil
}

// ParseTopologies parses a StorageClass's allowed topologies.
func ParseTopologies(terms []corev1.TopologySelectorTerm) Node {
	parsed, _ := ParseNode(ConvertTopologies(terms)) // broken terms match nothing
	return parsed
}

// ConvertTopologies writes allowed topologies as a node selector, which is nil if all are allowed.
func ConvertTopologies(terms []corev1.TopologySelectorTerm) *corev1.NodeSelector {
	if len(terms) == 0 {
		return nil
	}
	converted := make([]corev1.NodeSelectorTerm, len(terms))
	for i, term := range terms {
		for _, e := range term.MatchLabelExpressions {
			converted[i].MatchExpressions = append(converted[i].MatchExpressions,
				corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: e.Values})
		}
	}
	return &corev1.NodeSelector{NodeSelectorTerms: converted}
}

// ParseNodeLabels parses a selector of node labels. Nil and broken ones match nothing.
func ParseNodeLabels(from *metav1.LabelSelector) Node {
	parsed, err := metav1.LabelSelectorAsSelector(from)
	if err != nil {
		return NoNode()
	}
	requirements, selectable := parsed.Requirements()
	if !selectable {
		return NoNode()
	}
	return Node{restricted: true, terms: []nodeTerm{{labels: requirements}}}
}

// Restricted reports whether the selector was made from anything at all.
func (s Node) Restricted() bool { return s.restricted }

// WithLabels narrows the selector to the nodes that have all of set.
func (s Node) WithLabels(set labels.Set) Node {
	if len(set) == 0 {
		return s
	}
	requirements, _ := labels.SelectorFromValidatedSet(set).Requirements()
	return Node{restricted: true, terms: s.alternatives(), common: slices.Concat(s.common, requirements)}
}

// WithoutNames drops the requirements on node names, and says if there were any.
func (s Node) WithoutNames() (Node, bool) {
	if !slices.ContainsFunc(s.terms, func(t nodeTerm) bool { return len(t.names) > 0 }) {
		return s, false
	}
	widened := Node{restricted: true, common: s.common}
	for _, term := range s.terms {
		widened.terms = append(widened.terms, nodeTerm{labels: term.labels})
	}
	return widened, true
}

// alternatives returns the terms, with an empty one standing for no restriction.
func (s Node) alternatives() []nodeTerm {
	if !s.restricted {
		return []nodeTerm{{}}
	}
	return s.terms
}

// String is equal only for selectors that match the same nodes.
func (s Node) String() string {
	var terms []string
	for _, term := range s.alternatives() {
		terms = append(terms, term.String())
	}
	text := strings.Join(terms, " or ")
	if len(s.common) > 0 {
		text += ", and " + nodeTerm{labels: s.common}.String()
	}
	return text
}

func (t nodeTerm) String() string {
	var parts []string
	for _, requirement := range t.labels {
		parts = append(parts, requirement.String())
	}
	for _, requirement := range t.names {
		operator := "!="
		if requirement.equal {
			operator = "="
		}
		parts = append(parts, fmt.Sprintf("name%s%q", operator, requirement.name))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// Matches tests one node, which need not be in the cluster.
func (s Node) Matches(node *corev1.Node) bool {
	if !s.restricted {
		return true
	}
	matches := func(term nodeTerm) bool { return term.matches(node) }
	return matches(nodeTerm{labels: s.common}) && slices.ContainsFunc(s.terms, matches)
}

func (t nodeTerm) matches(node *corev1.Node) bool {
	for i := range t.labels {
		if !t.labels[i].Matches(labels.Set(node.Labels)) {
			return false
		}
	}
	for _, requirement := range t.names {
		if (requirement.name == node.Name) != requirement.equal {
			return false
		}
	}
	return true
}

// IndexedNodes is what Select reads of a cluster.
type IndexedNodes interface {
	// Nodes is the set of nodes that exist.
	Nodes() nodeset.Set
	NodeLabels() LabelIndex
	NodeID(name string) (nodeset.ID, bool)
}

// Select lends the set of nodes that the selector matches.
func (s Node) Select(scratch *nodeset.Scratch, nodes IndexedNodes) nodeset.Set {
	if !s.restricted {
		return scratch.Copy(nodes.Nodes())
	}
	selected := scratch.Set()
	passing := scratch.Set()
	spare := scratch.Set()
	defer scratch.ReturnSets(2)

	for _, term := range s.terms {
		copy(passing, nodes.Nodes())
		nodes.NodeLabels().Narrow(passing, term.labels, spare)
		for _, requirement := range term.names {
			clear(spare)
			if id, exists := nodes.NodeID(requirement.name); exists {
				spare.Add(id)
			}
			if requirement.equal {
				passing.Intersect(spare)
			} else {
				passing.Subtract(spare)
			}
		}
		selected.Union(passing)
	}
	nodes.NodeLabels().Narrow(selected, s.common, spare)
	return selected
}
