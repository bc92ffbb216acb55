// Package yamltext makes up for two faults of sigs.k8s.io/yaml: it expands
// aliases without a limit on their size, and cannot write every string.
package yamltext

import (
	"bytes"
	"fmt"
	"regexp"
	"sync/atomic"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	maxAliasBytes = 16 << 20
	// nodeBytes is what a value counts for beside its text.
	nodeBytes = 16
)

// ErrExcessiveAliasing says that an AliasBudget is spent.
var ErrExcessiveAliasing = fmt.Errorf("excessive aliasing: aliases may expand to at most %d MiB", maxAliasBytes>>20)

// AliasBudget limits what the aliases of some documents expand to together. The
// zero value is ready to use, by several goroutines at once.
type AliasBudget struct {
	spent atomic.Int64
}

// Spend charges for the aliases in a document, without expanding them. It may
// also return an error of syntax.
func (b *AliasBudget) Spend(document []byte) error {
	if !mayHaveAliases(document) {
		return nil
	}
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(document, &root); err != nil {
		return err
	}
	sizes := expansion{anchors: map[*yamlv3.Node]int64{}}
	sizes.measure(&root)
	if b.spent.Add(sizes.aliased) > maxAliasBytes {
		return ErrExcessiveAliasing
	}
	return nil
}

var anchorOrAlias = regexp.MustCompile(`[&*][\w-]+`)

// mayHaveAliases spares nearly every document a second parse.
func mayHaveAliases(document []byte) bool {
	if bytes.IndexByte(document, '&') < 0 || bytes.IndexByte(document, '*') < 0 {
		return false
	}
	if bytes.IndexByte(document, 0) >= 0 {
		return true // UTF-16, which the parser reads and the pattern does not
	}
	anchors := sets.New[string]()
	for _, word := range anchorOrAlias.FindAll(document, -1) {
		name := string(word[1:])
		if word[0] == '&' {
			anchors.Insert(name)
		} else if anchors.Has(name) {
			return true
		}
	}
	return false
}

// expansion measures a document as it would be with its aliases expanded.
type expansion struct {
	anchors map[*yamlv3.Node]int64
	// aliased is the sum over all aliases.
	aliased int64
}

// measure returns the expanded size of node, up to just past the limit.
func (e *expansion) measure(node *yamlv3.Node) int64 {
	if node.Kind == yamlv3.AliasNode {
		// An anchor has no size yet if it contains its own alias, which the parser refuses.
		size := e.anchors[node.Alias]
		e.aliased += size
		return size
	}
	size := int64(nodeBytes + len(node.Value))
	for _, child := range node.Content {
		size = min(size+e.measure(child), maxAliasBytes+1)
	}
	if node.Anchor != "" {
		e.anchors[node] = size
	}
	return size
}
