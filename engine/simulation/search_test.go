package simulation

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

var searchCases = flag.Int("search-cases", 6, "random clusters for each test of a search")

func like(node string, count int) []Copies { return []Copies{{Like: node, Count: count}} }

func autoLike(nodes ...string) (all []Copies) {
	for _, node := range nodes {
		all = append(all, Copies{Like: node, Auto: true})
	}
	return all
}

func simulate(t *testing.T, state, manifests list, req Request) *Result {
	t.Helper()
	live, req := prepare(t, state, manifests, req)
	return must(Run(t.Context(), live, req))
}

func spreadBy(name string) string {
	return `topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone,
		whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: ` + name + `}}}]`
}

// randomCluster has up to six nodes in three zones, with workloads that the scheduler might have placed.
// It also returns more workloads to apply.
func randomCluster(seed int) (state, manifests list, nodes []string) {
	random := rand.New(rand.NewPCG(uint64(seed), 19))
	free := map[string]int{}
	for i := range 3 + random.IntN(4) {
		name := fmt.Sprint("n", i+1)
		nodes = append(nodes, name)
		free[name] = 2 << random.IntN(3)
		state = append(state, node(name, fmt.Sprint("z", i%3), free[name]))
	}
	if random.IntN(2) == 0 {
		state = append(state, app{kind: kindDaemonSet, name: "agent"}.on(nodes...))
	}
	shape := func(name string) (app, int) {
		cpu := 1 + random.IntN(3)
		constraints := []string{
			"", "", spreadBy(name), strings.ReplaceAll(apart(""), "web", name),
			fmt.Sprintf("nodeSelector: {topology.kubernetes.io/zone: z%d}", random.IntN(3)),
		}
		kind := []string{kindDeployment, kindDeployment, kindStatefulSet}[random.IntN(3)]
		return app{kind: kind, name: name, cpu: fmt.Sprint(cpu), podSpec: constraints[random.IntN(len(constraints))]}, cpu
	}
	for _, name := range []string{"web", "api", "cache"} {
		running, cpu := shape(name)
		var hosts []string
		for _, i := range random.Perm(len(nodes))[:1+random.IntN(3)] {
			if free[nodes[i]] >= cpu {
				free[nodes[i]] -= cpu
				hosts = append(hosts, nodes[i])
			}
		}
		if len(hosts) > 0 {
			state = append(state, running.on(hosts...))
		}
	}
	if random.IntN(2) == 0 {
		state = append(state, budgetOf("web", fmt.Sprint("minAvailable: ", 1+random.IntN(2)), ""))
	}
	for i := range 1 + random.IntN(2) {
		applied, _ := shape(fmt.Sprint("new", i))
		manifests = append(manifests, applied.scaled(2+random.IntN(6)).yaml())
	}
	return state, manifests, nodes
}

// ordinary asks questions of one cluster, each on a fork of its own.
type ordinary struct {
	t    *testing.T
	live *engine.Engine
	req  Request
}

func newOrdinary(t *testing.T, state, manifests list) ordinary {
	live, req := prepare(t, state, manifests, Request{})
	return ordinary{t, live, req}
}

func (o ordinary) run(change func(*Request)) *Result {
	req := o.req
	change(&req)
	return must(Run(o.t.Context(), o.live, req))
}

// fits spares itself the other orders if the usual one fails.
func (o ordinary) fits(change func(*Request)) bool {
	req := o.req
	change(&req)
	base := must(newBase(o.t.Context(), o.live.Fork(), &req))
	return must(base.playUsual(o.t.Context(), &req)).failure() == nil && o.run(change).Verdict == Fits
}

// confirms fails unless a search reports what an ordinary simulation does.
func (o ordinary) confirms(found, want *Result) {
	o.t.Helper()
	answers := cmpopts.IgnoreFields(Result{}, "FewestNodes", "Shrink", "MaxReplicas")
	if diff := cmp.Diff(want, found, answers, cmpopts.IgnoreFields(Refusal{}, "Explained")); diff != "" {
		o.t.Errorf("the search differs from an ordinary simulation:\n%s", diff)
	}
}

func forEachCluster(t *testing.T, test func(t *testing.T, state, manifests list, nodes []string)) {
	for seed := range *searchCases {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			state, manifests, nodes := randomCluster(seed)
			test(t, state, manifests, nodes)
		})
	}
}

func TestFewestNodesAgainstExhaustiveSearch(t *testing.T) {
	const most = 9
	// The search may itself try every smaller mix. A large one cannot, so that is compared too.
	var found, impossible, gaps int
	forEachCluster(t, func(t *testing.T, state, manifests list, nodes []string) {
		o := newOrdinary(t, state, manifests)
		models := nodes[:3]
		adding := func(counts mix) func(*Request) {
			return func(req *Request) {
				for i, count := range counts {
					req.AddNodes = append(req.AddNodes, Copies{Like: models[i], Count: count})
				}
			}
		}
		fewest := -1
		for total := 0; total <= most && fewest < 0; total++ {
			for counts := range mixesOf(total, len(models)) {
				if o.fits(adding(counts)) {
					fewest = total
					break
				}
			}
		}

		result := o.run(func(req *Request) { req.AddNodes = autoLike(models...) })
		var counts mix
		for _, m := range result.FewestNodes.Models {
			counts = append(counts, m.Count)
		}
		o.confirms(result, o.run(adding(counts)))
		switch fits := result.Verdict == Fits; {
		case !fits && fewest < 0:
			impossible++
			return
		case !fits || counts.total() != fewest && (fewest >= 0 || counts.total() <= most):
			t.Fatalf("got %v and %+v, but %d nodes fit", result.Verdict, result.FewestNodes, fewest)
		}
		found++

		quick := withoutExhaustiveSearch(t, o, models)
		for i, count := range quick {
			if count > 0 && o.fits(adding(quick.with(i, count-1))) {
				t.Errorf("a copy of %s can be left out of %v", models[i], quick)
			}
		}
		if quick.total() > counts.total() {
			gaps++
			t.Logf("without trying every mix: %v, and not %v", quick, counts)
		}
	})
	t.Logf("%d answers, all the fewest; %d more impossible; %d larger without trying every mix", found, impossible, gaps)
	if found == 0 {
		t.Error("no cluster had an answer")
	}
}

func withoutExhaustiveSearch(t *testing.T, o ordinary, models []string) mix {
	req := o.req
	req.AddNodes = autoLike(models...)
	s := must(newNodeSearch(&search{base: must(newBase(t.Context(), o.live.Fork(), &req)), request: req}))
	enough, _, err := s.findEnough(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return must(s.improve(t.Context(), enough))
}

func TestFewestNodes(t *testing.T) {
	agent := app{kind: kindDaemonSet, name: "agent", cpu: "3"}
	gpu := strings.Replace(node("gpu", "z1", 1), "pods: 110", "pods: 110, example.com/gpu: 1", 1)
	trainer := strings.Replace(web.named("train").scaled(3).yaml(), "requests: {cpu: 1}", "limits: {example.com/gpu: 1}", 1)
	for name, c := range map[string]struct {
		state, manifests list
		req              Request
		// want is part of the reasons, followed by the counts.
		want    string
		verdict Verdict
	}{
		"none is needed": {list{nodes(4)}, list{web.scaled(4).yaml()}, Request{AddNodes: autoLike("n1")}, "[0]", Fits},
		"the larger model": {
			list{nodes(1, 8)}, list{web.scaled(169).yaml()}, Request{AddNodes: autoLike("n1", "n2")}, "[0 20]", Fits,
		},
		"each zone, for spreading": {
			list{nodes(2, 2, 2)}, list{web.whose(spreadBy("web")).scaled(60).yaml()},
			Request{AddNodes: autoLike("n1", "n2", "n3")}, "[9 9 9]", Fits,
		},
		"each model for its own pods": {
			list{nodes(8), gpu}, list{trainer, web.scaled(19).yaml()}, Request{AddNodes: autoLike("n1", "gpu")}, "[1 2]", Fits,
		},
		"beside a fixed number": {
			list{nodes(1, 8)}, list{web.scaled(28).yaml()},
			Request{AddNodes: append(like("n2", 2), autoLike("n1")...)}, "[3]", Fits,
		},
		"to replace a drained node": {
			list{nodes(4, 1), web.on("n1", "n1", "n1")}, nil,
			Request{AddNodes: autoLike("n2"), DrainNodes: list{"n1"}}, "[2]", Fits,
		},
		"not a model that its daemons outgrow": {
			list{nodes(2, 4), agent.on("n2")}, list{web.scaled(6).yaml()}, Request{AddNodes: autoLike("n1", "n2")}, "[0 3]", Fits,
		},
		"a pod that no model holds": {
			list{nodes(2, 4)}, list{web.needing("5").scaled(3).yaml()}, Request{AddNodes: autoLike("n1")},
			"n1-copy-1 lacks 3 CPU", DoesNotFit,
		},
		"as few as place the rest": {
			list{nodes(3)}, list{web.named("huge").needing("5").yaml(), web.scaled(16).yaml(), db.needing("3").yaml()},
			Request{AddNodes: autoLike("n1")}, "lacks 2 CPU [6]", DoesNotFit,
		},
		"a budget that allows nothing": {
			list{nodes(4), web.on("n1"), budgetOf("web", "minAvailable: 1", "")}, nil,
			Request{AddNodes: autoLike("n1"), DrainNodes: list{"n1"}}, "default/web allows no disruption", DoesNotFit,
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := simulate(t, c.state, c.manifests, c.req)
			var counts []int
			said := result.FewestNodes.Reason
			for _, m := range result.FewestNodes.Models {
				counts = append(counts, m.Count)
				said += m.Reason
			}
			said += fmt.Sprint(" ", counts)
			if result.Verdict != c.verdict || result.FewestNodes.Found != (c.verdict == Fits) || !strings.Contains(said, c.want) {
				t.Errorf("got %v and %+v, want %v and %q", result.Verdict, result.FewestNodes, c.verdict, c.want)
			}
		})
	}
}

func TestAlikePodsTakeFewTrials(t *testing.T) {
	for _, c := range []struct {
		models        list
		added, trials int
	}{{list{"n1"}, 283, 4}, {list{"n1", "n2"}, 99, 12}} {
		trials := 0
		req := Request{AddNodes: autoLike(c.models...), SearchProgress: func(ended, _ int) { trials = ended }}
		result := simulate(t, list{nodes(7, 20)}, list{web.scaled(2003).yaml()}, req)
		if len(result.AddedNodes) != c.added || trials > c.trials {
			t.Errorf("got %d nodes in %d trials, want %+v", len(result.AddedNodes), trials, c)
		}
	}
}

func TestEachValueAgreesWithOrdinarySimulations(t *testing.T) {
	verdicts := map[Verdict]int{}
	forEachCluster(t, func(t *testing.T, state, _ list, nodes []string) {
		o := newOrdinary(t, state, nil)
		for _, asked := range []Request{{DrainEach: "node"}, {RemoveEach: "zone"}} {
			result := o.run(func(req *Request) { req.DrainEach, req.RemoveEach = asked.DrainEach, asked.RemoveEach })
			var tried []string
			allFit := true
			for _, got := range result.EachValue.Values {
				want := o.run(func(req *Request) { *req = *req.taking(got.Nodes, asked.RemoveEach != "") })
				if got.Verdict != want.Verdict || got.Placed != want.Placed || got.Unplaced != want.Unplaced ||
					got.BlockedEvictions != len(want.BlockedEvictions) || (got.Reason == "") != (want.Verdict == Fits) {
					t.Errorf("got %+v, but an ordinary simulation says %v:\n%s", got, want.Verdict, digest(want))
				}
				tried = append(tried, got.Nodes...)
				allFit = allFit && got.Verdict == Fits
				verdicts[got.Verdict]++
			}
			slices.Sort(tried)
			if !slices.Equal(tried, nodes) || allFit != (result.Verdict == Fits) {
				t.Errorf("got %v for %+v", result.Verdict, result.EachValue)
			}
		}
	})
	if verdicts[Fits] == 0 || verdicts[DoesNotFit] == 0 {
		t.Errorf("the clusters are too alike: %v", verdicts)
	}
}

func TestEachOfManyNodes(t *testing.T) {
	var state, hosts list
	for i := range 2 * maxFullTrials {
		hosts = append(hosts, fmt.Sprint("n", i))
		state = append(state, node(hosts[i], "z", 4))
	}
	pinned := web.named("pinned").whose("nodeSelector: {kubernetes.io/hostname: n7}")
	state = append(state, web.on(hosts...), pinned.on("n7"), budgetOf("web", "maxUnavailable: 1", ""))
	for _, got := range simulate(t, state, nil, Request{DrainEach: "node"}).EachValue.Values {
		if blocked := got.Value == "n7"; got.Placed != 1 || blocked != (got.Verdict == DoesNotFit) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestShrinkAgreesWithOrdinarySimulations(t *testing.T) {
	gone := 0
	forEachCluster(t, func(t *testing.T, state, _ list, nodes []string) {
		o := newOrdinary(t, state, nil)
		draining := func(nodes ...string) *Result { return o.run(func(req *Request) { req.DrainNodes = nodes }) }
		result := o.run(func(req *Request) { req.Shrink = true })
		answer := result.Shrink
		gone += len(answer.Nodes)
		if len(answer.Nodes)+len(answer.Kept) != len(nodes) || (result.Verdict == Fits) != (len(answer.Nodes) > 0) {
			t.Fatalf("got %v and %+v for %v", result.Verdict, answer, nodes)
		}
		if len(answer.Nodes) > 0 {
			o.confirms(result, draining(answer.Nodes...))
		}
		for _, kept := range answer.Kept {
			if kept.Reason == "" || draining(append(list{kept.Node}, answer.Nodes...)...).Verdict == Fits {
				t.Errorf("%+v could go with %v", kept, answer.Nodes)
			}
		}
	})
	if gone == 0 {
		t.Error("no cluster could shrink")
	}
}

func TestShrinkKeepsTheControlPlane(t *testing.T) {
	master := strings.Replace(node("cp", "z1", 1), "labels: {", "labels: {"+controlPlaneLabel+": '', ", 1)
	got := simulate(t, list{master, nodes(4, 4), web.needing("2").on("n1", "n2")}, nil, Request{Shrink: true}).Shrink
	if !slices.Equal(got.Nodes, list{"n1"}) || got.Kept[0] != (KeptNode{"cp", reasonControlPlane}) {
		t.Errorf("got %+v", got)
	}
}

func TestMaxReplicasAgreesWithOrdinarySimulations(t *testing.T) {
	forEachCluster(t, func(t *testing.T, state, manifests list, _ []string) {
		o := newOrdinary(t, state, manifests)
		scaledTo := func(replicas int) *Result { return o.run(func(req *Request) { req.Replicas = new(int32(replicas)) }) }
		result := o.run(func(req *Request) { req.MaxReplicas = true })
		most := result.MaxReplicas
		o.confirms(result, scaledTo(max(most.Replicas, 1)))
		if (result.Verdict == Fits) != (most.Replicas > 0) || most.Reason == "" || scaledTo(most.Replicas+1).Verdict == Fits {
			t.Errorf("got %v and %+v", result.Verdict, most)
		}
	})
}

func TestInspectSeesTheAnswer(t *testing.T) {
	var seen []int
	req := Request{AddNodes: autoLike("n1"), Inspect: func(_ context.Context, fork *engine.Engine) error {
		seen = append(seen, fork.Store().Stats().Objects[kinds.Node], fork.Store().Stats().Assumptions)
		return nil
	}}
	simulate(t, list{nodes(2)}, list{web.scaled(5).yaml()}, req)
	if !slices.Equal(seen, []int{3, 5}) {
		t.Errorf("saw %v nodes and pods, want 3 and 5, once", seen)
	}
}

func TestACopyIsEmpty(t *testing.T) {
	usedPool := strings.Replace(poolOnN1, "25Gi", "5Gi", 1)
	provisioned := func(name string) string {
		return strings.Replace(localVolume(name, "n1", "claimRef: {namespace: default, name: old}"), "local", "lvm", 1)
	}
	const fromFile = "{apiVersion: v1, kind: Node, metadata: {name: big}, status: {allocatable: {cpu: 9, pods: 110}}}"
	for name, c := range map[string]struct {
		state, file list
		applied     app
		want        int
	}{
		"its pool has what the model's volumes took": {
			state:   list{class("lvm", "lvm", waits), meteredDriver, usedPool, provisioned("a"), provisioned("b")},
			applied: db.having(claimTemplates), want: 4,
		},
		"its disks are free": {
			state:   list{localClass, localVolume("a", "n1", "claimRef: {namespace: default, name: old}")},
			applied: db.having(claimTemplates), want: 2,
		},
		"a disk that two nodes share is not copied": {
			state:   list{node("n2", "a", 9), localClass, localVolume("a", "n1, n2", "")},
			applied: db.having(claimTemplates), want: 1,
		},
		"a model from a file brings its own disks": {
			state: list{localClass}, file: list{node("n1", "a", 9), localVolume("a", "n1", "")},
			applied: db.having(claimTemplates), want: 2,
		},
		"a model from a file gets a hostname": {file: list{fromFile}, applied: web.whose(apart("")), want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			copies := Copies{Like: "n1", Count: 2}
			if c.file != nil {
				_, read := prepare(t, c.file, c.file, Request{})
				copies = Copies{From: &read.Manifests, Count: 2}
			}
			req := Request{AddNodes: []Copies{copies}, MaxReplicas: true}
			got := simulate(t, append(c.state, node("n1", "a", 9)), list{c.applied.yaml()}, req).MaxReplicas
			if got.Replicas != c.want {
				t.Errorf("got %+v, want %d replicas", got, c.want)
			}
		})
	}
}
