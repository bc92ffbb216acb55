package cluster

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

// NodeSelector matches the nodes that satisfy any of its terms. The zero value
// has no restriction and matches every node.
type NodeSelector struct {
	restricted bool
	terms      []nodeTerm
}

type nodeTerm struct {
	labels labels.Requirements
	names  []nameRequirement
}

type nameRequirement struct {
	name  string
	equal bool
}

// WeightedSelector is one term of a preferred node affinity.
type WeightedSelector struct {
	NodeSelector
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

// ParseNodeSelector parses selector; nil has no restriction. The result holds
// even with an error: it lacks the broken terms, which match nothing.
func ParseNodeSelector(selector *corev1.NodeSelector) (NodeSelector, error) {
	if selector == nil {
		return NodeSelector{}, nil
	}
	parsed := NodeSelector{restricted: true}
	var errs []error
	for _, term := range selector.NodeSelectorTerms {
		if t, err := parseNodeTerm(term); err != nil {
			errs = append(errs, err)
		} else if len(t.labels)+len(t.names) > 0 {
			parsed.terms = append(parsed.terms, t)
		}
	}
	return parsed, errors.Join(errs...)
}

func parseNodeTerm(term corev1.NodeSelectorTerm) (nodeTerm, error) {
	var parsed nodeTerm
	for _, e := range term.MatchExpressions {
		operator, known := labelOperators[e.Operator]
		if !known {
			return parsed, fmt.Errorf("matchExpressions: unknown operator %q", e.Operator)
		}
		requirement, err := labels.NewRequirement(e.Key, operator, e.Values)
		if err != nil {
			return parsed, fmt.Errorf("matchExpressions: %w", err)
		}
		parsed.labels = append(parsed.labels, *requirement)
	}
	for _, f := range term.MatchFields {
		in := f.Operator == corev1.NodeSelectorOpIn
		if f.Key != metav1.ObjectNameField || len(f.Values) != 1 || !in && f.Operator != corev1.NodeSelectorOpNotIn {
			return parsed, errors.New("matchFields: want metadata.name In or NotIn exactly one value")
		}
		parsed.names = append(parsed.names, nameRequirement{f.Values[0], in})
	}
	return parsed, nil
}

// ParsePreferences parses preferred terms. An error starts with the term's index.
func ParsePreferences(terms []corev1.PreferredSchedulingTerm) ([]WeightedSelector, error) {
	var parsed []WeightedSelector
	for i, term := range terms {
		selector, err := ParseNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term.Preference}})
		if err != nil {
			return nil, fmt.Errorf("[%d].preference.%w", i, err)
		}
		parsed = append(parsed, WeightedSelector{selector, term.Weight})
	}
	return parsed, nil
}

// TopologySelector converts a StorageClass's allowed topologies.
func TopologySelector(terms []corev1.TopologySelectorTerm) NodeSelector {
	selector, _ := ParseNodeSelector(NodeSelectorOf(terms))
	return selector
}

// NodeSelectorOf writes allowed topologies as a node selector, which is nil if all are allowed.
func NodeSelectorOf(terms []corev1.TopologySelectorTerm) *corev1.NodeSelector {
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

// labelSelector converts a label selector. Nil and broken ones match nothing.
func labelSelector(from *metav1.LabelSelector) NodeSelector {
	selector := NodeSelector{restricted: true}
	if parsed, err := metav1.LabelSelectorAsSelector(from); err == nil {
		if requirements, selectable := parsed.Requirements(); selectable {
			selector.terms = []nodeTerm{{labels: requirements}}
		}
	}
	return selector
}

// Restricted reports whether the selector was made from anything at all.
func (s NodeSelector) Restricted() bool { return s.restricted }

// withLabels narrows the selector to nodes that have all of set.
func (s NodeSelector) withLabels(set labels.Set) NodeSelector {
	if len(set) == 0 {
		return s
	}
	requirements, _ := labels.SelectorFromValidatedSet(set).Requirements()
	narrowed := NodeSelector{restricted: true}
	for _, term := range s.alternatives() {
		narrowed.terms = append(narrowed.terms, nodeTerm{slices.Concat(term.labels, requirements), term.names})
	}
	return narrowed
}

// withoutNames drops the requirements on node names, and says if there were any.
func (s NodeSelector) withoutNames() (NodeSelector, bool) {
	if !slices.ContainsFunc(s.terms, func(t nodeTerm) bool { return len(t.names) > 0 }) {
		return s, false
	}
	widened := NodeSelector{restricted: true}
	for _, term := range s.terms {
		widened.terms = append(widened.terms, nodeTerm{labels: term.labels})
	}
	return widened, true
}

func (s NodeSelector) alternatives() []nodeTerm {
	if !s.restricted {
		return []nodeTerm{{}}
	}
	return s.terms
}

// String is equal only for selectors that match the same nodes.
func (s NodeSelector) String() string {
	var terms []string
	for _, term := range s.alternatives() {
		var parts []string
		for _, requirement := range term.labels {
			parts = append(parts, requirement.String())
		}
		for _, n := range term.names {
			operator := "!="
			if n.equal {
				operator = "="
			}
			parts = append(parts, fmt.Sprintf("name%s%q", operator, n.name))
		}
		terms = append(terms, "{"+strings.Join(parts, ", ")+"}")
	}
	return strings.Join(terms, " or ")
}

// Matches tests one node, which need not be in the cluster.
func (s NodeSelector) Matches(node *corev1.Node) bool {
	return !s.restricted || slices.ContainsFunc(s.terms, func(t nodeTerm) bool {
		for i := range t.labels {
			if !t.labels[i].Matches(labels.Set(node.Labels)) {
				return false
			}
		}
		return !slices.ContainsFunc(t.names, func(n nameRequirement) bool { return (n.name == node.Name) != n.equal })
	})
}

// Select returns the nodes that selector matches.
func (c *Cluster) Select(scratch *nodeset.Scratch, selector NodeSelector) nodeset.Set {
	if !selector.restricted {
		return scratch.Copy(c.present)
	}
	selected, passing, named := scratch.Set(), scratch.Set(), scratch.Set()
	restrict := func(wanted bool) {
		if wanted {
			passing.Intersect(named)
		} else {
			passing.Subtract(named)
		}
		clear(named)
	}
	for _, term := range selector.terms {
		copy(passing, c.present)
		for i := range term.labels {
			restrict(c.mentionedBy(&term.labels[i], named))
		}
		for _, n := range term.names {
			if node := c.nodesByName[n.name]; node != nil {
				named.Add(node.ID)
			}
			restrict(n.equal)
		}
		selected.Union(passing)
	}
	return selected
}

// mentionedBy adds the nodes that a requirement singles out to into, and says
// whether it wants those or all the others.
func (c *Cluster) mentionedBy(r *labels.Requirement, into nodeset.Set) (wanted bool) {
	operator := r.Operator()
	switch operator {
	case selection.Exists, selection.DoesNotExist:
		into.Include(c.labelKeys[r.Key()])
		return operator == selection.Exists
	case selection.GreaterThan, selection.LessThan:
		probe := labels.Set{}
		for value, nodes := range c.labelValues[r.Key()] {
			if probe[r.Key()] = value; r.Matches(probe) {
				into.Include(nodes)
			}
		}
		return true
	default:
		for _, value := range r.ValuesUnsorted() {
			into.Include(c.Labelled(r.Key(), value))
		}
		return namesValues(r)
	}
}

// namesValues reports whether r holds only for a listed value of its key.
func namesValues(r *labels.Requirement) bool {
	operator := r.Operator()
	return operator == selection.In || operator == selection.Equals || operator == selection.DoubleEquals
}
