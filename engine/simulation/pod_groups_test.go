package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/cluster"
)

const inTrain = "schedulingGroup: {podGroupName: train}, "

func gang(minCount int, more string) string {
	return fmt.Sprintf(`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: train},
		spec: {schedulingPolicy: {gang: {minCount: %d}}, %s}}`, minCount, more)
}

func gangJob(pods int, scheduling string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: j},
		spec: {parallelism: %d, scheduling: {%s}, template: {spec: %s}}}`, pods, scheduling, spec(""))
}

func workers(replicas int, more string) string {
	return workloadYAML("Deployment", "worker", replicas, inTrain+more, "")
}

const (
	inOneZone = "schedulingConstraints: {topology: [{key: topology.kubernetes.io/zone}]}"
	urgent    = "priorityClassName: system-cluster-critical"
)

func TestGangsAreAllOrNothing(t *testing.T) {
	three := []string{node("n1", "a", 2), node("n2", "b", 1)}
	running := func(name, node string) string { return ownedPod(name, "ReplicaSet", inTrain+"nodeName: "+node) }
	for name, c := range map[string]struct {
		state, manifests []string
		req              Request
		verdict          Verdict
		placed           int
		// reason is part of a refusal's, or of what was not judged.
		reason string
	}{
		"a gang that fits": {state: three, manifests: []string{gang(3, ""), workers(3, "")}, verdict: Fits, placed: 3},
		"one that lacks room takes none": {
			state: three, manifests: []string{gang(4, ""), workers(4, "")}, verdict: DoesNotFit,
			reason: "3 of 4 pending members of PodGroup train fit, and the gang needs 4, so none is placed; " +
				"for the next, worker-4, the nearest miss, n1, lacks 1 CPU",
		},
		"and leaves it to others": {
			state: three, manifests: []string{gang(4, ""), workers(4, ""), workloadYAML("Deployment", "web", 3, "", "")},
			verdict: DoesNotFit, placed: 3,
		},
		"members beyond minCount may wait": {
			state: three, manifests: []string{gang(2, ""), workers(5, "")}, verdict: DoesNotFit, placed: 3,
			reason: "lacks 1 CPU",
		},
		"two workloads make one gang": {
			state: three, manifests: []string{gang(3, ""), workers(2, ""), workloadYAML("Deployment", "chief", 1, inTrain, "")},
			verdict: Fits, placed: 3,
		},
		"the cluster's pending member joins": {
			state:     append(three, gang(3, ""), ownedPod("chief", "ReplicaSet", inTrain)),
			manifests: []string{workers(2, "")}, verdict: Fits, placed: 2,
		},
		"an ordered StatefulSet never has enough pods": {
			state: three, manifests: []string{gang(2, ""), workloadYAML("StatefulSet", "db", 2, inTrain, "")},
			verdict: DoesNotFit, reason: "gang train has only 1 of the 2 pods that it needs",
		},
		"one zone must hold all": {
			state: three, manifests: []string{gang(3, inOneZone), workers(3, "")}, verdict: DoesNotFit,
			reason: "2 of 3 pending members of PodGroup train fit in topology.kubernetes.io/zone=a, the most in any",
		},
		"and one does": {state: three, manifests: []string{gang(2, inOneZone), workers(2, "")}, verdict: Fits, placed: 2},
		"a drained member counts on those that run": {
			state: append(three, gang(2, ""), running("x", "n1"), running("z", "n2")),
			req:   Request{DrainNodes: []string{"n2"}}, verdict: Fits, placed: 1,
		},
		"and stays in their zone": {
			state: []string{
				node("n1", "a", 1), node("n2", "a", 1), node("n3", "b", 9), gang(2, inOneZone), running("x", "n1"), running("z", "n2"),
			},
			req: Request{DrainNodes: []string{"n2"}}, verdict: DoesNotFit, reason: "the gang needs 1 more",
		},
		"members take different volumes": {
			state:     append(three, localClass, localVolume("v1", "n1", ""), localVolume("v2", "n2", "")),
			manifests: []string{gang(3, ""), workers(3, scratchVolume)}, verdict: DoesNotFit, reason: "2 of 3 pending members",
		},
		"a Job's own gang": {
			state: three, manifests: []string{gangJob(4, "schedulingPolicy: {gang: {}}")}, verdict: DoesNotFit,
			reason: "the gang needs 4",
		},
		"with a lower minCount": {
			state: three, manifests: []string{gangJob(4, "schedulingPolicy: {gang: {minCount: 3}}")}, verdict: DoesNotFit, placed: 3,
		},
		"another priority than the group's": {
			state: three, manifests: []string{gang(2, ""), workers(2, urgent)}, verdict: DoesNotFit,
			reason: "the scheduler refuses PodGroup train, whose priority is 0",
		},
		"a group that was not read": {
			state: three, manifests: []string{workers(2, "")}, verdict: NotJudged, reason: `names the PodGroup "train"`,
		},
		"a gang that would preempt": {
			state:     append(three, ownedPod("low", "ReplicaSet", "nodeName: n2")),
			manifests: []string{gang(3, urgent), workers(3, urgent)}, verdict: NotJudged, reason: "fits only by preempting",
		},
		"and one that it would not help": {
			state:     append(three, ownedPod("low", "ReplicaSet", "nodeName: n2")),
			manifests: []string{gang(4, urgent), workers(4, urgent)}, verdict: DoesNotFit, reason: "2 of 4 pending members",
		},
		"a pod that would preempt members": {
			state:     []string{node("n1", "a", 1), gang(1, ""), running("x", "n1")},
			manifests: []string{workloadYAML("Deployment", "web", 1, urgent, "")}, verdict: NotJudged, reason: "may preempt members",
		},
	} {
		t.Run(name, func(t *testing.T) {
			live, req := prepare(t, c.state, c.manifests, c.req)
			result := must(Run(t.Context(), live, req))
			var reasons []string
			for _, outcome := range result.Workloads {
				for _, refusal := range outcome.Refusals {
					reasons = append(reasons, refusal.Reason)
				}
			}
			for _, gap := range result.Unjudged {
				reasons = append(reasons, gap.Reason)
			}
			all := strings.Join(reasons, "\n")
			if result.Verdict != c.verdict || result.Placed != c.placed || !strings.Contains(all, c.reason) {
				t.Errorf("Got %q with %d placed and the reasons\n%s\nwant %q with %d and %q",
					result.Verdict, result.Placed, all, c.verdict, c.placed, c.reason)
			}
		})
	}
}

func TestAdviceMovesNoMember(t *testing.T) {
	for group, moves := range map[string]bool{"": true, inTrain: false} {
		live, _ := prepare(t, []string{
			node("n1", "a", 1), node("n2", "b", 1), gang(1, inOneZone), ownedPod("blocker", "StatefulSet", group+"nodeName: n1"),
			ownedPod("a", "ReplicaSet", "nodeSelector: {kubernetes.io/hostname: n1}"),
		}, nil, Request{})
		pod := must(live.Store().PendingPod(cluster.Key{Namespace: "default", Name: "a"}, ""))
		fixes := must(live.Explain(t.Context(), engine.Query{Pod: pod}, 1)).Diagnosis.Fixes
		if slices.ContainsFunc(fixes, func(fix engine.Change) bool { return fix.Moves }) != moves {
			t.Errorf("With a blocker that has %q the fixes are %v", group, fixes)
		}
	}
}

func TestExplainingAMemberTriesItsGang(t *testing.T) {
	member := func(name, more string) string { return ownedPod(name, "ReplicaSet", inTrain+more) }
	both := []string{member("a", ""), member("b", "")}
	for name, c := range map[string]struct {
		// state is beside a node with 2 CPUs. Without manifests, the question is about its pod a.
		state, manifests []string
		headline         string
		// reason is the diagnosis's rule, if it has one.
		reason string
	}{
		"it fits": {
			state:    append(both, gang(2, "")),
			headline: "2 of 2 pending members of PodGroup train fit; for this pod, only n1 can take the pod",
		},
		"another member stops it": {
			state: append(both, member("c", ""), gang(3, "")), reason: "NodeResourcesFit",
			headline: "2 of 3 pending members of PodGroup train fit, and the gang needs 3, so none is placed; " +
				"for the next, c, n1 lacks 1 CPU",
		},
		"too few pods": {state: append(both, gang(3, "")), headline: "gang train has only 2 of the 3 pods", reason: "MinCount"},
		"a gated member": {
			state:    append(both, member("c", "schedulingGates: [{name: quota}]"), gang(2, "")),
			headline: "until the scheduling gates of pod c are removed", reason: "SchedulingGated",
		},
		"no such group": {
			state:    append(both, strings.Replace(gang(2, ""), "train", "other", 1)),
			headline: "until its PodGroup, train, exists", reason: "PodGroupMissing",
		},
		"it will preempt": {
			state: []string{
				member("a", urgent), member("b", urgent), gang(2, urgent), ownedPod("low", "ReplicaSet", "nodeName: n1"),
			},
			headline: "can make room for PodGroup train by preempting", reason: "Preemption",
		},
		"manifests bring all their members": {
			manifests: []string{gang(3, ""), workers(3, "")}, headline: "2 of 3 pending members", reason: "NodeResourcesFit",
		},
		"and so does a Job": {
			manifests: []string{gangJob(3, "schedulingPolicy: {gang: {}}")},
			headline:  "2 of 3 pending members", reason: "NodeResourcesFit",
		},
	} {
		t.Run(name, func(t *testing.T) {
			live, req := prepare(t, append([]string{node("n1", "a", 2)}, c.state...), c.manifests, Request{})
			pod, err := live.Store().PendingPod(cluster.Key{Namespace: "default", Name: "a"}, "")
			if c.manifests != nil {
				pod, _, err = Prepare(live, req.Manifests, "")
			}
			query := engine.Query{Pod: must(pod, err)}
			before := must(live.Filter(t.Context(), query)).Summary
			x := must(live.Explain(t.Context(), query, 1))
			reason := cmp.Or(x.Diagnosis.Rule, string(x.Diagnosis.Reason))
			if !strings.Contains(x.Headline, c.headline) || reason != c.reason {
				t.Errorf("Got %q for the reason %q, want %q for %q", x.Headline, reason, c.headline, c.reason)
			}
			if after := must(live.Filter(t.Context(), query)).Summary; after != before || live.Store().Stats().Assumptions > 0 {
				t.Errorf("The trial left a trace: %q became %q, with %d assumptions", before, after, live.Store().Stats().Assumptions)
			}
		})
	}
}
