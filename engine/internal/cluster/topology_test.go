package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
)

func TestDomainsAndNamesFollowNodesThatComeGoAndAreRelabelled(t *testing.T) {
	const key = "rack"
	c := New()
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // The test must repeat.
	values := []string{"", "a", "b", "c", "d", "e", "f", "g"}
	for round := range 2000 {
		for range 1 + random.IntN(6) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", random.IntN(12))}}
			if random.IntN(5) > 0 {
				node.Labels = map[string]string{key: values[random.IntN(len(values))]}
			}
			if random.IntN(4) > 0 {
				c.Put(object.NewRecord(node))
			} else {
				c.Delete(object.NewRecord(node))
			}
		}
		if got, want := c.Names(c.Nodes()), slices.Sorted(maps.Keys(c.nodesByName)); !slices.Equal(got, want) {
			t.Fatalf("round %d: the names are %v, want %v", round, got, want)
		}
		if err := checkTopology(c, key); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
	}
}

func checkTopology(c *Cluster, key string) error {
	topology := c.Topology(key)
	byValue := c.nodeLabels.ByValue(key)
	if len(topology.Members) != len(byValue) || topology.OneNodePerDomain != (len(byValue) == c.WithLabelKey(key).Len()) {
		return fmt.Errorf("%d domains for %d values, one node each: %t", len(topology.Members), len(byValue), topology.OneNodePerDomain)
	}
	domains := slices.Repeat([]int32{NoDomain}, c.Capacity())
	for value, members := range byValue {
		for id := range members.All() {
			domains[id] = int32(slices.Index(topology.Members, members))
			if domains[id] == NoDomain {
				return fmt.Errorf("the value %q has no domain", value)
			}
		}
	}
	switch {
	case !slices.Equal(topology.Domain, domains):
		return fmt.Errorf("the domains are %v, want %v", topology.Domain, domains)
	case !slices.Equal(topology.Nodes, nodeset.New(c.Capacity()).Include(c.WithLabelKey(key))):
		return fmt.Errorf("the labelled nodes are %b", topology.Nodes)
	case int(topology.EmptyValue) != slices.Index(topology.Members, byValue[""]):
		return fmt.Errorf("the empty value has domain %d", topology.EmptyValue)
	}
	return nil
}
