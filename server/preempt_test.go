package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/files"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// fullNodes serves examples/preemption.yaml, with more objects that may replace its own.
func fullNodes(t *testing.T, more ...string) running {
	t.Helper()
	contents, err := files.Load("../examples/preemption.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range more {
		added, err := files.Load(files.Stdin, strings.NewReader("---\n"+object))
		if err != nil {
			t.Fatal(err)
		}
		contents.Objects = append(contents.Objects, added.Objects...)
	}
	return runService(t, Source{Objects: contents.Objects}, Config{})
}

// needing is a pod that requests CPUs, with more fields for its spec.
func needing(cpu int, spec string) string {
	return fmt.Sprintf(`{"manifest": {"spec": {%s "containers": [{"name": "c", "resources": {"requests": {"cpu": %d}}}]}}}`,
		spec, cpu)
}

const serving = `"priorityClassName": "serving",`

func TestPreempt(t *testing.T) {
	service := fullNodes(t)
	client := service.client(t)
	const reports = `"victims": [{"namespace": "default", "name": "report-1"}, {"namespace": "default", "name": "report-2"}]`
	const queue = `"victims": [{"namespace": "default", "name": "queue-0"}], "budgetViolations": 1`
	const found = `"summary": "preemption: found a potential placement for pod on node `
	before := service.Engine().Store().Stats()
	for name, c := range map[string]struct{ request, want string }{
		"a budget outweighs the number of victims": {
			`"pod": {"ref": {"name": "checkout"}}`,
			`"node": "n1", ` + reports + `, ` + found + `n1, preempting 2 victims"`,
		},
		"a budget forbids nothing": {
			`"pod": ` + needing(3, serving),
			`"node": "n2", ` + queue + `, ` + found + `n2, preempting 1 victims"`,
		},
		"only the named nodes count": {
			`"pod": {"ref": {"name": "checkout"}}, "nodes": ["n2"]`,
			`"node": "n2", ` + queue + `, ` + found + `n2, preempting 1 victims"`,
		},
		"no pod is of lower priority": {
			`"pod": ` + needing(1, `"priorityClassName": "batch",`),
			`"summary": "preemption: 0/2 nodes are available: 2 No preemption victims found for incoming pod."`,
		},
		"no node is large enough": {
			`"pod": ` + needing(5, serving),
			`"summary": "preemption: 0/2 nodes are available: 2 Preemption is not helpful for scheduling."`,
		},
		"the pod may not preempt": {
			`"pod": ` + needing(1, `"priority": 5, "preemptionPolicy": "Never",`),
			`"summary": "preemption: not eligible due to preemptionPolicy=Never."`,
		},
		"the pod fits": {
			`"pod": ` + needing(0, "") + `, "nodes": ["n2"]`,
			`"node": "n2", "summary": "preemption: not needed, since the pod fits on node n2"`,
		},
	} {
		got, err := client.Preempt(t.Context(), typed(t, &berthv1.PreemptRequest{}, "{"+c.request+"}"))
		diff := cmp.Diff(typed(t, &berthv1.PreemptResponse{}, `{"kubernetesVersion": "1.37", `+c.want+"}"), got, protocmp.Transform())
		if err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	if diff := cmp.Diff(before, service.Engine().Store().Stats()); diff != "" {
		t.Errorf("the calls changed the state:\n%s", diff)
	}
}

func TestPreemptNamesWhatIsWrongWithARequest(t *testing.T) {
	client := fullNodes(t).client(t)
	ask := func(request string) error {
		_, err := client.Preempt(t.Context(), typed(t, &berthv1.PreemptRequest{}, request))
		return err
	}
	wantInvalid(t, ask(`{}`), "pod")
	wantInvalid(t, ask(`{"pod": `+needing(1, `"priorityClassName": "gold",`)+`}`), "pod.manifest.spec.priorityClassName")
	wantReason(t, ask(`{"pod": {"ref": {"name": "checkout"}}, "nodes": ["n3"]}`), rpc.ObjectNotFound)
	wantReason(t, ask(`{"pod": {"ref": {"name": "checkout"}}, "profile": "other"}`), rpc.ProfileNotFound)
}

func TestExplainLeadsWithPreemption(t *testing.T) {
	const (
		checkout = `"pod": {"ref": {"name": "checkout"}}`
		reports  = "make room on n1 by preempting pods report-1 and report-2"
		evicted  = `{apiVersion: v1, kind: Pod, metadata: {name: report-1, deletionTimestamp: "2020-01-01T00:00:00Z"},
  spec: {nodeName: n1, priority: -10, containers: [{name: c, resources: {requests: {cpu: 1}}}]},
  status: {conditions: [{type: DisruptionTarget, status: "True", reason: PreemptionByScheduler}]}}`
		nominated = `{apiVersion: v1, kind: Pod, metadata: {name: checkout}, status: {nominatedNodeName: n1},
  spec: {priority: 1000, containers: [{name: c, resources: {requests: {cpu: 1}}}]}}`
		small = `{apiVersion: v1, kind: Node, metadata: {name: n3}, status: {allocatable: {cpu: 1, pods: 9}}}`
		spare = `{apiVersion: v1, kind: Node, metadata: {name: n3}, status: {allocatable: {cpu: 4, pods: 9}}}`
	)
	for name, c := range map[string]struct {
		objects           []string
		unlisted          []kinds.Kind
		request, headline string
		victims, budgets  int
		advisesMove       bool
	}{
		"a pod of the cluster": {request: checkout, headline: "the scheduler will " + reports, victims: 2},
		"another node is asked about": {
			request: checkout + `, "nodes": ["n2"]`, headline: "the scheduler will " + reports, victims: 2,
		},
		"a workload that names its class": {
			request: `"manifests": {"objects": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "new"}, "spec": {` +
				serving + `"containers": [{"name": "c", "image": "c", "resources": {"requests": {"cpu": 2}}}]}}]}`,
			headline: "the scheduler will " + reports, victims: 2,
		},
		"a budget is broken": {
			request:  `"pod": ` + needing(3, serving),
			headline: "the scheduler will make room on n2 by preempting pod queue-0, which breaks PodDisruptionBudget queue",
			victims:  1, budgets: 1,
		},
		"budgets are unknown": {
			request: checkout, unlisted: []kinds.Kind{kinds.PodDisruptionBudget}, victims: 2,
			headline: "the scheduler will " + reports +
				"; PodDisruptionBudgets could not be listed, and may call for other victims",
		},
		"the pod is gated": {
			request:  `"pod": ` + needing(2, serving+`"schedulingGates": [{"name": "quota"}],`),
			headline: "the scheduler would " + reports, victims: 2,
		},
		"a victim is terminating": {
			objects: []string{evicted, nominated}, request: checkout,
			headline: "the pod is nominated to n1, and waits for pod report-1 to terminate",
		},
		"the pod may not preempt": {
			objects:  []string{small, strings.Replace(small, "n3", "n4", 1)},
			request:  `"pod": ` + needing(2, `"priority": 5, "preemptionPolicy": "Never",`),
			headline: "the nearest miss, n1, lacks 2 CPU", advisesMove: true,
		},
		"the pod fits a node that is not asked about": {
			objects: []string{spare}, request: checkout + `, "nodes": ["n1"]`, headline: "n1 lacks 2 CPU", advisesMove: true,
		},
	} {
		service := fullNodes(t, c.objects...)
		service.Engine().Store().SetUnlisted(c.unlisted...)
		resp, err := service.client(t).Explain(t.Context(), typed(t, &berthv1.ExplainRequest{}, "{"+c.request+"}"))
		x := resp.GetExplanation()
		if err != nil || x.GetHeadline() != c.headline {
			t.Errorf("%s: got %q and %v, want %q", name, x.GetHeadline(), err, c.headline)
		}
		p := x.GetPreemption()
		if len(p.GetVictims()) != c.victims || len(p.GetBudgets()) != c.budgets || (p == nil) != c.advisesMove {
			t.Errorf("%s: got the preemption %v", name, p)
		}
		if got := advisesMove(x); got != c.advisesMove {
			t.Errorf("%s: advises moving a pod: %v", name, got)
		}
	}
}

func advisesMove(x *berthv1.Explanation) bool {
	misses := slices.Clone(x.GetMisses())
	for _, obstacle := range x.GetObstacles() {
		misses = append(misses, obstacle.GetExample())
	}
	isMove := func(change *berthv1.Suggestion) bool { return strings.HasPrefix(change.GetText(), "move pod") }
	for _, miss := range misses {
		for _, finding := range miss.GetFindings() {
			if slices.ContainsFunc(finding.GetChanges(), isMove) {
				return true
			}
		}
	}
	return false
}
