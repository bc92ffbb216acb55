package clientshim

import (
	"hash/maphash"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// podLabelIndex saves the PreFilters of spreading and pod affinity from matching
// every pod in the cluster. It follows the snapshot by the nodes' generations.
type podLabelIndex struct {
	// entries are in the order of the snapshot's list.
	entries []podLabelEntry
	result  []fwk.NodeInfo
}

type podLabelEntry struct {
	generation int64
	empty      withoutPods
	bloom      labelBloom
}

// withoutPods shows a node as if it held no pod.
type withoutPods struct{ fwk.NodeInfo }

// GetPods implements fwk.NodeInfo.
func (*withoutPods) GetPods() []fwk.PodInfo { return nil }

// hideUnselected returns all of nodes, and shows as empty some of those on which no pod
// matches any of selectors. The result is valid until the next call.
func (x *podLabelIndex) hideUnselected(nodes []fwk.NodeInfo, selectors []*metav1.LabelSelector) []fwk.NodeInfo {
	var required []requiredLabels
	for _, selector := range selectors {
		required = append(required, requiredLabelsOf(selector))
	}
	if len(x.entries) != len(nodes) {
		x.entries = make([]podLabelEntry, len(nodes))
	}
	x.result = append(x.result[:0], nodes...)
	for i, node := range nodes {
		entry := &x.entries[i]
		if entry.empty.NodeInfo != node || entry.generation != node.GetGeneration() {
			*entry = podLabelEntry{node.GetGeneration(), withoutPods{node}, labelBloomOf(node)}
		}
		if !slices.ContainsFunc(required, entry.bloom.mayMatch) {
			x.result[i] = &entry.empty
		}
	}
	return x.result
}

const bloomBits = 2048

// labelBloom has a bit set for each label of each pod on a node. Labels may share a bit.
type labelBloom [bloomBits / 64]uint64

var bloomSeed = maphash.MakeSeed()

func bitOf(key, value string) uint64 {
	return maphash.Comparable(bloomSeed, [2]string{key, value}) % bloomBits
}

func labelBloomOf(node fwk.NodeInfo) (bloom labelBloom) {
	for _, info := range node.GetPods() {
		for key, value := range info.GetPod().Labels {
			bit := bitOf(key, value)
			bloom[bit/64] |= 1 << (bit % 64)
		}
	}
	return bloom
}

func (b *labelBloom) has(bit uint64) bool { return b[bit/64]&(1<<(bit%64)) != 0 }

// mayMatch is false only if no pod on the node matches.
func (b *labelBloom) mayMatch(required requiredLabels) bool {
	for _, anyOf := range required {
		if !slices.ContainsFunc(anyOf, b.has) {
			return false
		}
	}
	return true
}

// requiredLabels holds the bits of labels. A pod that matches the selector has one from each list.
type requiredLabels [][]uint64

func requiredLabelsOf(selector *metav1.LabelSelector) (required requiredLabels) {
	if selector == nil {
		return nil
	}
	for key, value := range selector.MatchLabels {
		required = append(required, []uint64{bitOf(key, value)})
	}
	for _, expression := range selector.MatchExpressions {
		if expression.Operator != metav1.LabelSelectorOpIn {
			continue
		}
		var anyOf []uint64
		for _, value := range expression.Values {
			anyOf = append(anyOf, bitOf(expression.Key, value))
		}
		required = append(required, anyOf)
	}
	return required
}
