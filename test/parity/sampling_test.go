package parity

import (
	"flag"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

var samplingFlag = flag.Int("parity.sampling", 0, "how many preemptors to measure stock's sampling of nodes with")

// sampledCluster has 5,000 nodes. Ten pods of 1 to 5.5 CPUs fill each, and belong to 500 apps,
// which each have a namespace.
type sampledCluster struct {
	name string
	// lowShare of the apps have priority 0. The others have 100 or 200.
	lowShare float64
	// budgets is how many apps have one. It allows 0, 1 or 2 disruptions.
	budgets int
}

const (
	sampledNodes = 5000
	sampledApps  = 500
)

// TestSamplingCost measures what stock loses by trying a tenth of the nodes, as it does by default. Both choose
// victims for each preemptor on the same cluster. Berth's choice is then carried out, so cheap victims run out.
func TestSamplingCost(t *testing.T) {
	if *samplingFlag == 0 {
		t.Skip("run with -v -parity.sampling=300 to measure")
	}
	for _, cluster := range []sampledCluster{
		{name: "a third of the apps at low priority, a fifth with budgets", lowShare: 1.0 / 3, budgets: 100},
		{name: "a twentieth of the apps at low priority, all with budgets", lowShare: 0.05, budgets: sampledApps},
	} {
		t.Logf("%s; of %d preemptors:%v", cluster.name, *samplingFlag, cluster.measure(t))
	}
}

func (c sampledCluster) measure(t *testing.T) tally {
	d := newDice(1)
	w := c.build(d)
	e := engine.New()
	pods := map[types.UID]*corev1.Pod{}
	for _, object := range w.objects {
		e.Put(engine.NewRecord(object))
		if pod, ok := object.(*corev1.Pod); ok {
			pods[pod.UID] = pod
		}
	}
	stock := must(newOracle(t.Context(), configuration()))
	stock.load(w)

	outcomes := tally{}
	for i := range *samplingFlag {
		pod := sampledPod(fmt.Sprint("preemptor-", i), "preemptor", 1000, 1000*d.between(6, 16))
		ours := must(e.Preempt(t.Context(), engine.Query{Pod: engine.NewPendingPod(pod)}))
		if ours.Outcome != engine.PreemptionFound {
			t.Fatalf("%s: %s", pod.Name, ours.Summary)
		}
		search := stock.filter(corev1.DefaultSchedulerName, pod).search(10)
		theirs := candidateKeys(search.plugin.Evaluator.SelectCandidate(t.Context(), must(search.candidates())))

		node := must(stock.snapshot.Get(ours.Node))
		var victims []*corev1.Pod
		for _, victim := range ours.Victims {
			victims = append(victims, pods[victim.UID])
			e.Delete(engine.NewRecord(pods[victim.UID]))
			if err := node.RemovePod(klog.Background(), pods[victim.UID]); err != nil {
				t.Fatal(err)
			}
		}
		pod.Spec.NodeName = ours.Node
		e.Put(engine.NewRecord(pod))
		node.AddPodInfo(must(framework.NewPodInfo(pod)))

		switch best := keysOf(victims, int64(ours.BudgetViolations)); theirs.compare(best) {
		case -1:
			t.Errorf("%s: stock found the keys %v, and Berth only %v", pod.Name, theirs, best)
		case 0:
			outcomes.add("stock is as good")
		default:
			outcomes.add("stock is worse by " + theirs.firstDifference(best))
		}
	}
	return outcomes
}

func (c sampledCluster) build(d dice) *world {
	var objects []kinds.Object
	priorities := make([]int32, sampledApps)
	for app := range priorities {
		if !d.chance(c.lowShare) {
			priorities[app] = pick[int32](d, 100, 200)
		}
	}
	for app := range c.budgets {
		name := fmt.Sprint("app-", app)
		objects = append(objects, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
			},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: d.Int32N(3)},
		})
	}
	for n := range sampledNodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", n)}}
		node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("32500m"), "pods": resource.MustParse("110")}
		objects = append(objects, node)
		for i := range 10 {
			app := d.IntN(sampledApps)
			pod := sampledPod(fmt.Sprintf("running-%d-%d", n, i), fmt.Sprint("app-", app), priorities[app], 1000+500*i)
			pod.Spec.NodeName = node.Name
			pod.Status.StartTime = new(metav1.Unix(epoch.Unix()-d.Int64N(1e6), 0))
			objects = append(objects, pod)
		}
	}
	return &world{objects: objects}
}

func sampledPod(name, app string, priority int32, milliCPU int) *corev1.Pod {
	requests := corev1.ResourceList{"cpu": *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: app, Name: name, UID: types.UID(name), Labels: map[string]string{"app": app},
		},
		Spec: corev1.PodSpec{
			Priority:   &priority,
			Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
}
