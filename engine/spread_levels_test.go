package engine

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// Peers are counted by level once enough of the node ids have some. So an engine with many free ids
// gives the scores of the other method.
func TestSpreadingScoresTheSameByLevel(t *testing.T) {
	const nodes = 100
	random := rand.New(rand.NewPCG(1, 2))
	dense, sparse := New(), New()
	for _, change := range []func(Record){sparse.Put, sparse.Delete} {
		for i := range 10 * nodes {
			change(NewRecord(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("gone", i)}}))
		}
	}
	put := func(record Record) {
		dense.Put(record)
		sparse.Put(record)
	}
	app := map[string]string{"app": "web"}
	put(NewRecord(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Selector: app}}))
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{}}}
		node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(2+i), resource.DecimalSI)}
		for key, value := range map[string]string{
			corev1.LabelHostname: node.Name, corev1.LabelTopologyZone: []string{"", "a", "b"}[i%3], "pool": "p",
		} {
			if (i+len(key))%7 > 0 {
				node.Labels[key] = value
			}
		}
		put(NewRecord(node))
	}

	soft := func(key string) corev1.TopologySpreadConstraint {
		return corev1.TopologySpreadConstraint{
			MaxSkew: 2, TopologyKey: key, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: app},
		}
	}
	host, zone := soft(corev1.LabelHostname), soft(corev1.LabelTopologyZone)
	specs := []corev1.PodSpec{
		{},
		{NodeSelector: map[string]string{"pool": "p"}},
		{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{host}},
		{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{zone}},
		{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{zone, host, soft("pool")}},
	}
	peers := cluster.PodQuery{Selectors: []*selector.Pod{selector.InNamespace("", labels.SelectorFromSet(app))}, SkipTerminating: true}
	withLevels := 0
	const steps = 1000
	for step := range steps {
		// Pods come and move, and in the end crowd one node beyond the highest level.
		node := random.IntN(nodes)
		if step > steps-50 {
			node = nodes - 1
		}
		meta := metav1.ObjectMeta{Name: fmt.Sprint("p", random.IntN(400)), Labels: app}
		put(NewRecord(&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: fmt.Sprint("n", node)}}))

		query := Query{Pod: NewPendingPod(&corev1.Pod{ObjectMeta: meta, Spec: specs[step%len(specs)]})}
		got, gotErr := dense.Score(t.Context(), query, 0, false)
		want, wantErr := sparse.Score(t.Context(), query, 0, false)
		if gotErr != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("step %d: %v, %v:\n%s", step, gotErr, wantErr, cmp.Diff(want, got))
		}
		if _, levels := dense.cluster.PodLevels(peers); levels != nil {
			withLevels++
		}
		if _, levels := sparse.cluster.PodLevels(peers); levels != nil {
			t.Fatal("both engines count by level")
		}
	}
	if withLevels < steps/2 {
		t.Errorf("only %d steps counted by level", withLevels)
	}
}
