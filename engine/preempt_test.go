package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// The search skips most nodes of a large cluster. Asked about one node at a time, it can skip none.
func TestNoSkippedNodeIsCheaper(t *testing.T) {
	for seed, shape := range []crowdedCluster{
		{milliCPU: 2400, budgets: 100},
		{milliCPU: 8400, budgets: 500, unequal: true},
		{milliCPU: 20000, budgets: 500, unequal: true, spread: true},
		{milliCPU: 8400, budgets: 100, unequal: true, spread: true},
	} {
		shape.nodes = 300
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		e := engineWith(shape.objects())
		for i := range 16 {
			q := Query{Pod: NewPendingPod(shape.preemptor(i%3 + preemptorSorts*i))}
			got := must(e.Preempt(t.Context(), q))
			if got.Outcome == PreemptionNotNeeded {
				e.Simulator().Assume(q.Pod, got.Node, nil)
				continue
			}
			if want := cheapestByEachNode(t, e.Fork(), q); !reflect.DeepEqual(got, want) {
				t.Fatalf("%+v, pod %d: got %+v, want %+v", shape, i, got, want)
			}
			NewScheduler(e).Nominate(q.Pod, got.Node)
			for _, victim := range got.Victims[:random.IntN(len(got.Victims)+1)] {
				e.Delete(e.Store().Lookup(kinds.Pod, victim.Key))
			}
			for range 20 {
				key := kinds.Key{Namespace: "default", Name: fmt.Sprint("app-", random.IntN(shape.budgets))}
				budget := e.Store().Lookup(kinds.PodDisruptionBudget, key).Object().DeepCopyObject().(*policyv1.PodDisruptionBudget)
				budget.Status.DisruptionsAllowed = random.Int32N(2)
				e.Put(NewRecord(budget))
			}
		}
	}
}

func TestAFurtherDemandCanMakeANodeCheaper(t *testing.T) {
	var objects []Object
	run := func(node string, milliCPU int, started int64) *corev1.Pod {
		pod := appPod(fmt.Sprint(node, "-", started), 0, milliCPU, 0)
		pod.Spec.NodeName = node
		pod.Status.StartTime = new(metav1.Unix(started, 0))
		objects = append(objects, pod)
		return pod
	}
	for n := range 100 {
		node := fmt.Sprint("two-victims-", n)
		objects = append(objects, nodeOfFourCPUs(node))
		for started := range int64(4) {
			run(node, 1000, 100+started)
		}
	}
	// For CPU alone, the two small pods would go here too. The port calls for the large one, which is enough.
	port := []corev1.ContainerPort{{HostPort: 80, Protocol: corev1.ProtocolTCP}}
	objects = append(objects, nodeOfFourCPUs("with-port"))
	run("with-port", 2000, 1).Spec.Containers[0].Ports = port
	run("with-port", 1000, 2)
	run("with-port", 1000, 3)

	pod := appPod("new", 0, 2000, 10)
	pod.Spec.Containers[0].Ports = port
	got := must(engineWith(objects).Preempt(t.Context(), Query{Pod: NewPendingPod(pod)}))
	if got.Node != "with-port" || len(got.Victims) != 1 {
		t.Errorf("got %+v, want one victim on the node with-port", got)
	}
}

func TestSearchesShareTheirViews(t *testing.T) {
	shape := crowdedCluster{nodes: 100, milliCPU: 8400, budgets: 100, unequal: true}
	e := engineWith(shape.objects())
	q := Query{Pod: NewPendingPod(shape.preemptor(0))}
	for range 10 {
		want := must(e.Fork().Preempt(t.Context(), q))
		var readers sync.WaitGroup
		for _, checks := range []int{20, 150, math.MaxInt, math.MaxInt} {
			readers.Go(func() {
				got, err := e.Preempt(&countdown{t.Context(), checks}, q)
				if !errors.Is(err, context.DeadlineExceeded) && !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v and %v, want %+v", got, err, want)
				}
			})
		}
		readers.Wait()
		for _, victim := range want.Victims {
			e.Delete(e.Store().Lookup(kinds.Pod, victim.Key))
		}
		e.Simulator().Assume(NewPendingPod(appPod("on-"+want.Node, 0, shape.milliCPU, 1000)), want.Node, nil)
	}
}

func TestEveryNodeOfALargeClusterHasItsReason(t *testing.T) {
	shape := crowdedCluster{nodes: 300, milliCPU: 30_000}
	e := engineWith(shape.objects())
	for n, node := range e.cluster.Names(e.cluster.Nodes()) {
		pod := appPod("daemon-"+node, 0, 1, 1000)
		if n%3 == 0 {
			NewScheduler(e).Nominate(NewPendingPod(pod), node)
		} else {
			e.Simulator().Assume(NewPendingPod(pod), node, nil)
		}
	}
	e.Put(NewRecord(nodeOfFourCPUs("small")))
	const want = "preemption: 0/301 nodes are available: 1 Preemption is not helpful for scheduling, 300 Insufficient cpu."
	if got := must(e.Preempt(t.Context(), Query{Pod: NewPendingPod(shape.preemptor(0))})); got.Summary != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func cheapestByEachNode(t *testing.T, e *Engine, q Query) (cheapest Preemption) {
	lowest := []int64{math.MaxInt64}
	for _, node := range e.cluster.Names(e.cluster.Nodes()) {
		q.Nodes = []string{node}
		p := must(e.Preempt(t.Context(), q))
		if p.Outcome != PreemptionFound {
			continue
		}
		sum := int64(0)
		for _, victim := range p.Victims {
			sum += int64(victim.Priority) - math.MinInt32
		}
		first := p.Victims[0]
		started := e.Store().Lookup(kinds.Pod, first.Key).StartTime()
		keys := []int64{int64(p.BudgetViolations), int64(first.Priority), sum, int64(len(p.Victims)), -started}
		if slices.Compare(keys, lowest) < 0 {
			cheapest = p
			lowest = keys
		}
	}
	return cheapest
}

func TestASearchMayEndAtAnyCheck(t *testing.T) {
	shape := crowdedCluster{nodes: 40, milliCPU: 8400, budgets: 500, unequal: true}
	q := Query{Pod: NewPendingPod(shape.preemptor(0))}
	want := must(engineWith(shape.objects()).Preempt(t.Context(), q))
	// Each call goes on from where the one before left the views.
	for _, step := range []int{1, 7} {
		e := engineWith(shape.objects())
		for checks := 0; ; checks += step {
			got, err := e.Preempt(&countdown{t.Context(), checks}, q)
			if errors.Is(err, context.DeadlineExceeded) {
				continue
			}
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("after %d checks: got %+v and %v, want %+v", checks, got, err, want)
			}
			break
		}
	}
	_, err := engineWith(shape.objects()).Preempt(&countdown{t.Context(), shape.nodes}, q)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want a check of the deadline for each node", err)
	}
}

func TestStartsAndBudgetsChangeOnlyTheChoiceOfVictims(t *testing.T) {
	onNode := func(node string, app int, started int64) *corev1.Pod {
		pod := appPod("on-"+node, app, 4000, 0)
		pod.Spec.NodeName = node
		if started != 0 {
			pod.Status.StartTime = new(metav1.Unix(started, 0))
		}
		return pod
	}
	e := engineWith([]Object{nodeOfFourCPUs("a"), nodeOfFourCPUs("b"), onNode("a", 1, 0), onNode("b", 2, 200)})
	e.cluster.Observer = func(change cluster.Change) { t.Errorf("hints would hear of %v", change.New.Key()) }
	load := e.cluster.LoadChanges.Now()
	expect := func(want string) {
		t.Helper()
		got := must(e.Preempt(t.Context(), Query{Pod: NewPendingPod(appPod("new", 0, 4000, 10))}))
		if got.Node != want || e.cluster.LoadChanges.Now() != load {
			t.Errorf("got %+v, want the node %s and no change of load", got, want)
		}
	}
	expect("a")
	e.Put(NewRecord(onNode("a", 1, 100)))
	expect("b")
	e.Put(NewRecord(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "two"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels(2)}},
	}))
	expect("a")
}

func nodeOfFourCPUs(name string) *corev1.Node {
	room := corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("9")}
	room["attachable-volumes-gce-pd"] = resource.MustParse("1")
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: room}}
}

func profileOf(plugins configv1.Plugins, extenders ...configv1.Extender) *Profile {
	config := &configv1.KubeSchedulerConfiguration{
		Profiles:  []configv1.KubeSchedulerProfile{{Plugins: &plugins}},
		Extenders: extenders,
	}
	return must(NewProfiles(config, ProfileOptions{}))[corev1.DefaultSchedulerName]
}

func TestOwnRulesTakePartInPreemption(t *testing.T) {
	withDisk := func(pod *corev1.Pod, node string) *corev1.Pod {
		disk := &corev1.GCEPersistentDiskVolumeSource{PDName: pod.Name}
		pod.Spec.Volumes = []corev1.Volume{{Name: "disk", VolumeSource: corev1.VolumeSource{GCEPersistentDisk: disk}}}
		pod.Spec.NodeName = node
		return pod
	}
	filler := appPod("filler", 0, 4000, 0)
	filler.Spec.NodeName = "a"
	// Evicting the filler is cheapest, but leaves the one slot of its node taken.
	e := engineWith([]Object{
		nodeOfFourCPUs("a"), filler, withDisk(appPod("important", 0, 0, 100), "a"),
		nodeOfFourCPUs("b"), withDisk(appPod("small", 0, 0, 5), "b"),
	})
	q := Query{Pod: NewPendingPod(withDisk(appPod("new", 0, 1000, 10), "")), Nodes: []string{"a"}}
	if got := must(e.Preempt(t.Context(), q)); got.Node != "a" {
		t.Errorf("without the limit: got %+v, want the node a", got)
	}
	limits := configv1.PluginSet{Enabled: []configv1.Plugin{{Name: "GCEPDLimits"}}}
	q.Profile = profileOf(configv1.Plugins{MultiPoint: limits})
	q.Nodes = nil
	if got := must(e.Preempt(t.Context(), q)); got.Node != "b" || len(got.Victims) != 1 {
		t.Errorf("with the limit: got %+v, want a victim on the node b", got)
	}
}

func TestWhenPreemptionIsLeftToTheScheduler(t *testing.T) {
	shape := crowdedCluster{nodes: 2, milliCPU: 2400}
	e := engineWith(shape.objects())
	pod := NewPendingPod(shape.preemptor(0))
	named := []configv1.Plugin{{Name: "DefaultPreemption"}}
	all := configv1.PluginSet{Disabled: []configv1.Plugin{{Name: "*"}}}
	gpus := []configv1.ExtenderManagedResource{{Name: "example.com/gpu"}}
	for name, c := range map[string]struct {
		profile *Profile
		want    PreemptionOutcome
		err     error
	}{
		"disabled":               {profile: profileOf(configv1.Plugins{MultiPoint: configv1.PluginSet{Disabled: named}})},
		"disabled at postFilter": {profile: profileOf(configv1.Plugins{PostFilter: all})},
		"enabled again": {
			profile: profileOf(configv1.Plugins{PostFilter: configv1.PluginSet{Disabled: all.Disabled, Enabled: named}}),
			want:    PreemptionFound,
		},
		"an extender": {profile: profileOf(configv1.Plugins{}, configv1.Extender{PreemptVerb: "p"}), err: ErrNotModelled},
		"an extender for other pods": {
			profile: profileOf(configv1.Plugins{}, configv1.Extender{PreemptVerb: "p", ManagedResources: gpus}),
			want:    PreemptionFound,
		},
	} {
		q := Query{Pod: pod, Profile: c.profile}
		_, err := e.Preempt(t.Context(), q)
		if got := must(e.Place(t.Context(), q)).Preemption; got.Outcome != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: Place gives %+v, and Preempt the error %v", name, got, err)
		}
	}

	e.Store().SetUnlisted(kinds.PodDisruptionBudget)
	_, err := NewScheduler(e).PlaceBatch(t.Context(), false, slices.Values([]Query{{Pod: pod}}))
	if !errors.Is(err, ErrNotModelled) {
		t.Errorf("without budgets, a scheduler gets the error %v", err)
	}
}
