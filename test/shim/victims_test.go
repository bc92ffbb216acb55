package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/klog/v2"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/server"
	"github.com/berth-sched/berth/test/testbed"
)

// budget allows no disruption of an app, since no controller writes its status.
func budget(app string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     metav1.SetAsLabelSelector(map[string]string{"app": app}),
		},
	}
}

func spreading(app string) trait {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": app}),
		}}
	}
}

// kube-scheduler tries 100 of these nodes for each pod, and would find all six cheap ones about once in 700 runs.
func TestPreemptionFindsTheCheapestOfAllNodes(t *testing.T) {
	const nodes, every = 300, 50
	given(t)
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		value := int32(50)
		if i%every == 0 {
			value = int32(i / every)
		}
		create(t, node(name), pod(fmt.Sprint("resident-", i), "4", on(name), priority(value), lingering))
	}
	counted := watchMetric(t, "berth_shim_preemptions_total")
	r := start(t, setup{})
	for i := 0; i < nodes; i += every {
		name := fmt.Sprint("vip-", i)
		create(t, pod(name, "4", priority(100)))
		awaitNominated(t, name, fmt.Sprint("node-", i))
		awaitTerminating(t, fmt.Sprint("resident-", i))
	}
	if counted(theService) != nodes/every || counted() != nodes/every {
		t.Errorf("The metric has %d preemptions, %d by the service; want %d", counted(), counted(theService), nodes/every)
	}
	r.wantVictimsChosenBy(theService)
	r.wantDeciders(theService)
}

func TestPreemptionWeighsBudgetsWithinANode(t *testing.T) {
	for name, c := range map[string]struct {
		cpu     string
		evicted []string
	}{
		"the budget holds":     {"2", []string{"plain"}},
		"the budget must give": {"4", []string{"plain", "guarded"}},
	} {
		t.Run(name, func(t *testing.T) {
			withEitherDecider(t, func(t *testing.T, s setup, decider string) {
				given(t, node("a"), budget("guarded"), budget("other"),
					pod("guarded", "2", on("a"), app("guarded")), pod("plain", "2", on("a"), priority(50)))
				r := start(t, s)
				create(t, pod("vip", c.cpu, priority(100)))
				awaitBoundTo(t, "vip", "a")
				wantEvicted(t, []string{"guarded", "plain"}, c.evicted...)
				r.wantVictimsChosenBy(decider)
				r.wantMainDecider(decider)
			})
		})
	}
}

// These pods are equal in priority and start, so kube-scheduler alone would choose by chance.
func TestTiesAmongVictimsDoNotOverruleTheService(t *testing.T) {
	given(t, node("a"), node("b"))
	for i := range 20 {
		create(t, pod(fmt.Sprint("twin-", i*7%20), "400m", on([]string{"a", "b"}[i%2]), lingering))
	}
	r := start(t, setup{})
	create(t, pod("vip", "2", priority(100)))
	awaitRefused(t, "vip", "preempting 5 victims")
	r.wantVictimsChosenBy(theService)
	r.wantDeciders(theService)
}

// Each scene misleads the service about one object. It would then evict "bait".
func TestWrongVictimsAreOverruled(t *testing.T) {
	const zone = corev1.LabelTopologyZone
	hide := func(name string) func(*testing.T, *engine.Engine) {
		return func(t *testing.T, e *engine.Engine) { e.Delete(engine.NewRecord(getPod(t, name))) }
	}
	for name, c := range map[string]struct {
		objects []runtime.Object
		vip     []trait
		mislead func(*testing.T, *engine.Engine)
		node    string
		evicted []string
	}{
		"too few victims": {
			objects: []runtime.Object{pod("bait", "2", on("a")), pod("hidden", "2", on("a"), priority(500))},
			mislead: hide("hidden"), node: "b", evicted: []string{"dear"},
		},
		"no victim is needed": {
			objects: []runtime.Object{pod("bait", "1", on("a"))},
			mislead: func(_ *testing.T, e *engine.Engine) { addPhantom(e, pod("phantom", "1", on("a"), priority(500))) },
			node:    "a",
		},
		"a victim too many": {
			objects: []runtime.Object{pod("bait", "1", on("a"), priority(5)), pod("big", "2", on("a"))},
			mislead: func(_ *testing.T, e *engine.Engine) { addPhantom(e, pod("phantom", "1", on("a"), priority(500))) },
			node:    "a", evicted: []string{"big"},
		},
		"anti-affinity remains": {
			objects: []runtime.Object{pod("bait", "4", on("a")), pod("hidden", "0", on("a"), priority(500), app("rival"))},
			vip:     []trait{avoiding("rival")},
			mislead: hide("hidden"), node: "b", evicted: []string{"dear"},
		},
		"a skew remains": {
			objects: []runtime.Object{
				node("c", zone, "east"), pod("bait", "4", on("a")), pod("hidden", "4", on("c"), priority(500), app("web")),
			},
			vip: []trait{app("web"), spreading("web")},
			mislead: func(t *testing.T, e *engine.Engine) {
				hide("hidden")(t, e)
				addPhantom(e, pod("phantom", "4", on("c"), priority(500)))
			},
			node: "b", evicted: []string{"dear"},
		},
		"a budget is broken": {
			objects: []runtime.Object{pod("bait", "4", on("a"), app("guarded")), budget("guarded")},
			mislead: func(t *testing.T, e *engine.Engine) {
				budgets := cluster.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
				stored, err := budgets.Get(t.Context(), "guarded", metav1.GetOptions{})
				must(t, err)
				e.Delete(engine.NewRecord(stored))
			},
			node: "b", evicted: []string{"dear"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			given(t, node("a", zone, "east"), node("b", zone, "west"), pod("dear", "4", on("b"), priority(50)))
			create(t, c.objects...)
			among := []string{"dear"}
			for _, object := range c.objects {
				if p, ok := object.(*corev1.Pod); ok {
					among = append(among, p.Name)
				}
			}
			service, address := serve(t, server.Config{})
			r := start(t, setup{endpoints: []string{address}})
			overruled := watchMetric(t, "berth_shim_overruled_total")
			c.mislead(t, service.Engine())

			create(t, pod("vip", "3", append(c.vip, priority(100))...))
			awaitBoundTo(t, "vip", c.node)
			wantEvicted(t, among, c.evicted...)
			cycles := r.shim.Cycles()
			if cycles.Preemptions != (clientshim.Preemptions{Standby: int64(len(c.evicted))}) {
				t.Errorf("The preemptions are %+v, want %d of the standby", cycles.Preemptions, len(c.evicted))
			}
			if cycles.Standby["overruled"] == 0 || overruled("DefaultPreemption") == 0 {
				t.Errorf("The counts are %+v, want a cycle in which DefaultPreemption overruled the service", cycles)
			}
		})
	}
}

func TestWrongRefusalToPreemptIsCaught(t *testing.T) {
	given(t, node("a"), pod("low", "4", on("a")))
	service, address := serve(t, server.Config{})
	r := start(t, setup{endpoints: []string{address}})
	addPhantom(service.Engine(), pod("phantom", "4", on("a"), priority(500)))

	create(t, pod("vip", "3", priority(100)))
	awaitBoundTo(t, "vip", "a")
	if cycles := r.shim.Cycles(); cycles.Standby["wrong_refusal"] != 1 || !rebuilt(t, service) {
		t.Errorf("The counts are %+v and rebuilt=%v, want a wrong refusal and a rebuild", cycles, rebuilt(t, service))
	}
	r.wantVictimsChosenBy("wrong_refusal")
}

// sparingExtender serves an extender that only takes part in preemption, and allows none on a node.
func sparingExtender(t *testing.T, spared string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var args extenderv1.ExtenderPreemptionArgs
		if err := json.NewDecoder(req.Body).Decode(&args); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		delete(args.NodeNameToMetaVictims, spared)
		result := extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: args.NodeNameToMetaVictims}
		_ = json.NewEncoder(w).Encode(result) // the scheduler reports a broken answer
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`extenders: [{urlPrefix: %q, preemptVerb: preempt, nodeCacheCapable: true,
  managedResources: [{name: example.com/licence, ignoredByScheduler: true}]}]`, server.URL)
}

func TestExtenderTakesPartInPreemption(t *testing.T) {
	given(t, node("a"), node("b"), pod("cheap", "4", on("a"), lingering), pod("dear", "4", on("b"), priority(50), lingering))
	r := start(t, setup{config: sparingExtender(t, "a")})
	create(t, pod("licensed", "3", priority(100), wanting("example.com/licence", "1")))
	awaitNominated(t, "licensed", "b")
	awaitTerminating(t, "dear")
	wantEvicted(t, []string{"cheap"})
	r.wantVictimsChosenBy("extender")

	create(t, pod("plain", "3", priority(100)))
	awaitNominated(t, "plain", "a")
	if got := r.shim.Cycles().Preemptions; got != (clientshim.Preemptions{Service: 1, Standby: 1}) {
		t.Errorf("The preemptions are %+v, want one of each", got)
	}
	r.wantDeciders("extender", theService)
}

// PostFilter needs every node's status, and leaves the pod to the next plugin.
func (*likesBusy) PostFilter(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if statuses.Get("busy").Plugin() == "" || statuses.Get("other").Plugin() == "" {
		return nil, fwk.AsStatus(errors.New("a node has no status"))
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

func TestThirdPartyPluginsInPreemption(t *testing.T) {
	const filter = "{filter: {enabled: [{name: LikesBusy}]}}"
	const postFilter = "{postFilter: {disabled: [{name: '*'}], enabled: [{name: LikesBusy}, {name: DefaultPreemption}]}}"
	for name, c := range map[string]struct{ plugins, cheapOn, dearOn, victim, decider string }{
		"a filter agrees":    {filter, "busy", "other", "cheap", theService},
		"a filter disagrees": {filter, "other", "busy", "dear", "third_party_plugins"},
		"a PostFilter":       {postFilter, "busy", "other", "cheap", "third_party_plugins"},
	} {
		t.Run(name, func(t *testing.T) {
			given(t, node("busy"), node("other"),
				pod("cheap", "4", on(c.cheapOn), lingering), pod("dear", "4", on(c.dearOn), priority(50), lingering))
			plugin := &likesBusy{}
			r := start(t, setup{
				config: fmt.Sprintf("profiles: [{plugins: %s}]", c.plugins),
				plugins: frameworkruntime.Registry{
					plugin.Name(): func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return plugin, nil },
				},
			})
			create(t, pod("vip", "3", priority(100)))
			awaitNominated(t, "vip", "busy")
			awaitTerminating(t, c.victim)
			wantEvicted(t, []string{"cheap", "dear"}, c.victim)
			r.wantVictimsChosenBy(c.decider)
			r.wantDeciders(c.decider)
		})
	}
}

func withDisk(name string) trait {
	return func(p *corev1.Pod) {
		testbed.Mount(p, name, corev1.VolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: name}})
	}
}

// kube-scheduler's own rules see no limit here, and would place the pod or evict the cheapest.
func TestPreemptionAndInTreeLimits(t *testing.T) {
	const config = "profiles: [{plugins: {multiPoint: {enabled: [{name: GCEPDLimits}]}}}]\n"
	scene := func(t *testing.T, config, cpu string, holder int32) *rig {
		given(t, offering(node("a"), "attachable-volumes-gce-pd", "1"),
			pod("holder", "1", on("a"), priority(holder), withDisk("old")), pod("cheap", "2", on("a")),
			pod("vip", cpu, priority(100), withDisk("new")))
		return start(t, setup{config: config})
	}
	residents := []string{"holder", "cheap"}
	for cpu, evicted := range map[string][]string{"1": {"holder"}, "3": {"holder", "cheap"}} {
		t.Run("an eviction frees a disk, for "+cpu+" CPUs", func(t *testing.T) {
			r := scene(t, config, cpu, 50)
			awaitBoundTo(t, "vip", "a")
			wantEvicted(t, residents, evicted...)
			r.wantVictimsChosenBy(theService)
			r.wantMainDecider(theService)
		})
	}
	for decider, config := range map[string]string{theService: config, "extender": config + extenderConfig(t, nil, "")} {
		t.Run("the limit would remain/"+decider, func(t *testing.T) {
			r := scene(t, config, "3", 500)
			awaitRefused(t, "vip", "preemption: 0/1 nodes", "exceed max volume count")
			wantEvicted(t, residents)
			r.wantDeciders(decider)
		})
	}
}

// preemptionReport is all that shows of one preemption.
type preemptionReport struct {
	Preemptor         report
	RetryMessage      string
	Nomination        string
	VictimCondition   corev1.PodCondition
	VictimEvent       string
	Attempts, Victims int
}

func TestPreemptionReadsAsStocks(t *testing.T) {
	run := func(t *testing.T, s setup) (r *rig, got preemptionReport) {
		given(t, node("a"), node("b"), node("c"), pod("high", "4", on("a"), priority(500)), pod("middle", "4", on("b"), priority(50)),
			pod("low", "2", on("c"), lingering), pod("lower", "2", on("c"), priority(-1), lingering), pod("vip", "3", priority(100)))
		attempts := watchMetric(t, "scheduler_preemption_attempts_total")
		victims := watchMetric(t, "scheduler_preemption_victims")
		r = prepare(t, s)
		r.SchedulingQueue.Run(klog.FromContext(r.ctx))
		t.Cleanup(r.SchedulingQueue.Close)
		r.ScheduleOne(r.ctx)
		got.Preemptor = reportOn(t, "vip")
		got.Attempts = attempts()
		got.Victims = victims()
		awaitTerminating(t, "low")
		awaitTerminating(t, "lower")
		got.VictimCondition, got.VictimEvent = reportOnVictim(t, "low")

		// With one victim gone and one still terminating, the pod must wait.
		deletePod(t, "lower")
		r.ScheduleOne(r.ctx)
		vip := awaitRefused(t, "vip", "not eligible")
		got.RetryMessage = testbed.Scheduled(vip).Message
		got.Nomination = vip.Status.NominatedNodeName
		wantEvicted(t, []string{"high", "middle"})
		return r, got
	}
	var want preemptionReport
	t.Run("stock", func(t *testing.T) { _, want = run(t, setup{stock: true}) })
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		r, got := run(t, s)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("The preemption reads differently (-stock +shim):\n%s", diff)
		}
		r.wantVictimsChosenBy(decider)
		r.wantDeciders(decider)
	})
}

func reportOnVictim(t *testing.T, name string) (condition corev1.PodCondition, event string) {
	t.Helper()
	victim := getPod(t, name)
	for _, c := range victim.Status.Conditions {
		if c.Type == corev1.DisruptionTarget {
			condition = corev1.PodCondition{Status: c.Status, Reason: c.Reason, Message: c.Message}
		}
	}
	eventually(t, func() error {
		options := metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(victim.UID)}
		events, err := cluster.Client.CoreV1().Events(victim.Namespace).List(t.Context(), options)
		if err != nil || len(events.Items) == 0 {
			return errors.Join(err, errors.New("there is no event about "+name))
		}
		event = events.Items[0].Reason + ": " + events.Items[0].Message
		return nil
	})
	return condition, strings.ReplaceAll(event, string(getPod(t, "vip").UID), "vip")
}
