package cluster

import "github.com/berth-sched/berth/engine/internal/selector"

// The selectors, under the names that rules know them by.
type (
	NodeSelector     = selector.Node
	PodSelector      = selector.Pod
	WeightedSelector = selector.Preference
)

// Their constructors.
var (
	ParseNodeSelector = selector.ParseNode
	ParsePreferences  = selector.ParsePreferences
	TopologySelector  = selector.ParseTopologies
	NodeSelectorOf    = selector.ConvertTopologies
	InNamespace       = selector.InNamespace
	SelectorKey       = selector.Key
)
