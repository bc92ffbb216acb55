package shim

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/test/testbed"
)

func onlyOn(nodes ...string) trait {
	return func(p *corev1.Pod) {
		required := nodeNamed(nodes[0])
		for _, name := range nodes[1:] { // and on each of these
			required.NodeSelectorTerms[0].MatchFields = append(required.NodeSelectorTerms[0].MatchFields, nodeNamed(name).NodeSelectorTerms[0].MatchFields...)
		}
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
}

func TestConditionsAndEventsReadAsStocks(t *testing.T) {
	const config = `
profiles:
- schedulerName: default-scheduler
- {schedulerName: gentle, plugins: {postFilter: {disabled: [{name: '*'}]}}}
- {schedulerName: no-devices, plugins: {multiPoint: {disabled: [{name: DynamicResources}]}}}
`
	workload := []*corev1.Pod{
		pod("fits", "0", selecting(corev1.LabelHostname, "full")),
		pod("no-victims", "3"),
		pod("not-helpful", "1", selecting("disk", "ssd")),
		pod("larger-than-any-node", "64", priority(100)),
		pod("victims-too-small", "3500m", priority(100)),
		pod("never", "3", priority(100), neverPreempts),
		pod("narrowed", "3", onlyOn("full")),
		pod("narrowed-with-victims", "3500m", priority(100), onlyOn("shared")),
		pod("narrowed-to-a-missing-node", "1", onlyOn("gone")),
		pod("narrowed-to-nothing", "1", onlyOn("full", "shared")),
		pod("missing-claim", "0", mounting("missing")),
		pod("missing-claim-never", "0", mounting("missing"), neverPreempts),
		pod("missing-claim-no-devices", "0", mounting("missing"), profiled("no-devices")),
		pod("immediate-claim", "0", mounting("immediate")),
		pod("without-preemption", "3", priority(100), profiled("gentle")),
	}
	reports := func(t *testing.T, s setup) (*rig, map[string]report) {
		tainted := node("tainted")
		tainted.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		given(t, node("full"), node("shared"), tainted, testbed.Claim("immediate", ""),
			pod("dear", "4", on("full"), priority(1000)), pod("anchor", "1", on("shared"), priority(1000)), pod("cheap", "2", on("shared")))
		for _, p := range workload {
			create(t, p)
		}
		s.config = config
		r, all := start(t, s), map[string]report{}
		for _, p := range workload {
			all[p.Name] = reportOn(t, p.Name)
		}
		return r, all
	}

	var want map[string]report
	t.Run("stock", func(t *testing.T) { _, want = reports(t, setup{stock: true}) })
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		r, got := reports(t, s)
		for name, stock := range want {
			// When a PreFilter refuses the whole pod, stock's DynamicResources fails to
			// find its own state, and the error takes the place of preemption's verdict.
			if verdict, garbled := strings.CutSuffix(stock.Message, ". not found"); garbled && decider == theService {
				_, rest, found := strings.Cut(got[name].Message, verdict+". preemption: ")
				if !found {
					t.Errorf("%s reads %q, want %q and preemption's verdict", name, got[name].Message, verdict)
				}
				stock.Message = verdict + ". preemption: " + rest
				stock.EventNote = stock.Message
			}
			if diff := cmp.Diff(stock, got[name]); diff != "" {
				t.Errorf("%s reads differently (-stock +shim):\n%s", name, diff)
			}
		}
		r.wantDeciders(decider)
	})
}

// report is what people and autoscalers read about a pod.
type report struct{ Status, Reason, Message, EventType, EventReason, EventNote string }

func reportOn(t *testing.T, name string) (r report) {
	t.Helper()
	p := getPod(t, name)
	eventually(t, func() error {
		events, err := cluster.Client.CoreV1().Events(p.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(p.UID)})
		if must(t, err); len(events.Items) == 0 {
			return errors.New("there is no event about " + name)
		}
		r.EventType, r.EventReason, r.EventNote = events.Items[0].Type, events.Items[0].Reason, events.Items[0].Message
		return nil
	})
	awaitPod(t, name, func(p *corev1.Pod) error {
		c := testbed.Scheduled(p)
		if r.Status, r.Reason, r.Message = string(c.Status), c.Reason, c.Message; r.Status == "" {
			return errors.New("it has no condition")
		}
		return nil
	})
	return r
}
