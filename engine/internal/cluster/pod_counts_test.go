package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

const testNodes = 20

func clusterWithNodes() *Cluster {
	c := New()
	for i := range testNodes {
		c.Put(object.NewRecord(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}}))
	}
	return c
}

func runningPod(namespace string, number int, podLabels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("pod-", number), Labels: podLabels},
		Spec:       corev1.PodSpec{NodeName: fmt.Sprint("node-", number%testNodes)},
	}
}

func parseLabels(t *testing.T, text string) labels.Selector {
	t.Helper()
	parsed, err := labels.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// The cluster is large enough for set algebra, which the parity test's seldom are.
func TestPodCountsAgreeWithTestingEveryPod(t *testing.T) {
	c := clusterWithNodes()
	c.Put(object.NewRecord(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "n0", Labels: map[string]string{"a": "0"}}}))
	c.Put(object.NewRecord(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}))

	var selectors []*selector.Pod
	for _, text := range []string{"", "a", "!a", "a=0", "a in (0,1)", "a notin (0,2)", "a notin (1),b", "b=7", "!b,a notin (9)"} {
		from, err := metav1.ParseToLabelSelector(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, term := range []corev1.PodAffinityTerm{
			{LabelSelector: from},
			{LabelSelector: from, Namespaces: []string{"n2", "n1"}},
			{LabelSelector: from, NamespaceSelector: from},
			{LabelSelector: from, NamespaceSelector: from, Namespaces: []string{"n2"}},
		} {
			parsed, err := selector.ParseAffinityTerm("n0", &term)
			if err != nil {
				t.Fatal(err)
			}
			selectors = append(selectors, parsed)
		}
	}

	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // The test must repeat.
	for _, changes := range []int{3000, 10, 200, 2 * maxPodLogChanges, 1} {
		for range changes {
			podLabels := map[string]string{"a": fmt.Sprint(random.IntN(3)), "b": fmt.Sprint(random.IntN(30))}
			delete(podLabels, string("abc"[random.IntN(3)]))
			pod := runningPod(fmt.Sprint("n", random.IntN(3)), random.IntN(600), podLabels)
			switch random.IntN(5) {
			case 0:
				c.Delete(object.NewRecord(pod))
			case 1:
				pod.DeletionTimestamp = new(metav1.Unix(1, 0))
				fallthrough
			default:
				c.Put(object.NewRecord(pod))
			}
		}
		for i, s := range selectors {
			for _, q := range []PodQuery{
				{Selectors: []*selector.Pod{s}},
				{Selectors: []*selector.Pod{s, selectors[i*7%len(selectors)]}, SkipTerminating: true},
			} {
				want := map[nodeset.ID]int32{}
				for record := range c.Records(kinds.Pod) {
					if c.MatchesQuery(q, record.Pod()) {
						want[c.NodeNamed(record.Pod().NodeName).ID]++
					}
				}
				if got := maps.Collect(c.PodCounts(q).All()); !maps.Equal(got, want) {
					t.Fatalf("After %d changes, %q: got %v, want %v", changes, s.Key(), got, want)
				}
			}
		}
	}
}

// countingSelector counts the pods that are tested against it.
type countingSelector struct {
	labels.Selector
	tests *int
}

func (s countingSelector) Matches(set labels.Labels) bool {
	*s.tests++
	return s.Selector.Matches(set)
}

func TestANegativeSelectorDoesNotTestEveryPod(t *testing.T) {
	const pods = 5000
	c := clusterWithNodes()
	for i := range pods {
		c.Put(object.NewRecord(runningPod("team", i, map[string]string{"app": "web"})))
	}
	tests := 0
	notIn := selector.InNamespace("team", countingSelector{parseLabels(t, "app notin (db)"), &tests})
	total := 0
	for _, count := range c.PodCounts(PodQuery{Selectors: []*selector.Pod{notIn}}).All() {
		total += int(count)
	}
	if total != pods || tests > maxTestedPods {
		t.Errorf("Counted %d pods by testing %d, want %d by testing at most %d", total, tests, pods, maxTestedPods)
	}
}

func TestThePodLogIsBoundedInBytes(t *testing.T) {
	c := clusterWithNodes()
	q := PodQuery{Selectors: []*selector.Pod{selector.InNamespace("team", labels.Everything())}}
	c.Put(object.NewRecord(runningPod("team", 0, nil)))
	c.PodCounts(q)

	c.Put(object.NewRecord(runningPod("team", 1, nil)))
	large := object.NewRecord(runningPod("team", 2, map[string]string{"text": strings.Repeat("x", maxPodLogBytes/10)}))
	for range 20 {
		c.Put(large)
		c.Delete(large)
	}
	if kept := c.podLog.now - c.podLog.oldest; kept >= 10 {
		t.Errorf("The log keeps %d changes of a tenth of its size each", kept)
	}
	if got := len(c.PodCounts(q).IDs()); got != 2 {
		t.Errorf("A view that is behind the log finds pods on %d nodes, want 2", got)
	}
}
