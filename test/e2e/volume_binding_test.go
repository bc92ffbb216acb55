package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/test/testbed"
)

type (
	volumeList = []*corev1.PersistentVolume
	claimList  = []*corev1.PersistentVolumeClaim
)

// bindingCase is one pod that mounts all of claims, on a cluster of n1 and n2.
type bindingCase struct {
	name    string
	volumes volumeList
	claims  claimList

	node        string   // where the pod goes; empty if it may go anywhere
	refusal     string   // or why it goes nowhere
	spare       []string // the volumes that stay available
	provisioned []string // the claims whose volume is ordered for the pod's node
}

func (c bindingCase) run(s scene) {
	s.offer(c.volumes...)
	var names []string
	for _, claim := range c.claims {
		s.create(claim)
		names = append(names, claim.Name)
	}
	s.create(testbed.Pod("app", names...))

	var node string
	if c.refusal != "" {
		s.awaitRefused("app", c.refusal)
		for _, name := range names {
			s.awaitClaim(name, corev1.ClaimPending)
		}
	} else if node = s.awaitBound("app"); c.node != "" && node != c.node {
		s.t.Errorf("the pod is on %s, want %s", node, c.node)
	}

	for _, name := range names {
		if slices.Contains(c.provisioned, name) {
			s.wantSelectedNode(name, node)
		} else {
			s.wantSelectedNode(name, "")
		}
	}
	for _, pv := range c.volumes {
		if !slices.Contains(c.spare, pv.Name) {
			s.awaitVolume(pv.Name, corev1.VolumeBound)
		} else if ref := s.awaitVolume(pv.Name, corev1.VolumeAvailable).Spec.ClaimRef; ref != nil {
			s.t.Errorf("volume %s was given to %s, want it spare", pv.Name, ref.Name)
		}
	}
}

func TestVolumeBinding(t *testing.T) {
	scheduler := startBerth(t, testbed.SchedulerOptions{})
	for _, c := range []bindingCase{
		{
			name:    "an immediate claim draws the pod to its volume",
			volumes: volumeList{testbed.LocalVolume("ssd", localNow, "n1")},
			claims:  claimList{testbed.Claim("data", localNow)},
			node:    "n1",
		},
		{
			name:    "an immediate claim without a volume holds the pod back",
			claims:  claimList{testbed.Claim("data", localNow)},
			refusal: unboundClaim,
		},
		{
			name:    "an immediate claim gets the volume that it names",
			volumes: volumeList{testbed.LocalVolume("other", localNow, "n1"), testbed.LocalVolume("ssd", localNow, "n2")},
			claims:  claimList{asksFor("ssd", testbed.Claim("data", localNow))},
			node:    "n2",
			spare:   []string{"other"},
		},
		{
			name:    "an immediate claim gets the volume reserved for it",
			volumes: volumeList{reservedFor("data", testbed.LocalVolume("ssd", localNow, "n2"))},
			claims:  claimList{testbed.Claim("data", localNow)},
			node:    "n2",
		},
		{
			name:    "a waiting claim is bound where a volume is free",
			volumes: volumeList{testbed.LocalVolume("ssd", localLate, "n1")},
			claims:  claimList{testbed.Claim("data", localLate)},
			node:    "n1",
		},
		{
			name:    "a waiting claim without a volume holds the pod back",
			claims:  claimList{testbed.Claim("data", localLate)},
			refusal: "2 " + noVolume,
		},
		{
			name:    "a waiting claim gets the volume that it names",
			volumes: volumeList{testbed.LocalVolume("other", localLate, "n1"), testbed.LocalVolume("ssd", localLate, "n2")},
			claims:  claimList{asksFor("ssd", testbed.Claim("data", localLate))},
			node:    "n2",
			spare:   []string{"other"},
		},
		{
			name:    "a waiting claim gets the volume reserved for it",
			volumes: volumeList{reservedFor("data", testbed.LocalVolume("ssd", localLate, "n2"))},
			claims:  claimList{testbed.Claim("data", localLate)},
			node:    "n2",
		},
		{
			name: "two claims go to the node that has a volume for each",
			volumes: volumeList{
				testbed.LocalVolume("lone", localLate, "n1"),
				testbed.LocalVolume("first", localLate, "n2"),
				testbed.LocalVolume("second", localLate, "n2"),
			},
			claims: claimList{testbed.Claim("data", localLate), testbed.Claim("logs", localLate)},
			node:   "n2",
			spare:  []string{"lone"},
		},
		{
			name:    "two claims take neither of two volumes on different nodes",
			volumes: volumeList{testbed.LocalVolume("here", localLate, "n1"), testbed.LocalVolume("there", localLate, "n2")},
			claims:  claimList{testbed.Claim("data", localLate), testbed.Claim("logs", localLate)},
			refusal: "2 " + noVolume,
			spare:   []string{"here", "there"},
		},
		{
			name: "a waiting claim follows an immediate one",
			volumes: volumeList{
				testbed.LocalVolume("early", localNow, "n1"),
				testbed.LocalVolume("near", localLate, "n1"),
				testbed.LocalVolume("far", localLate, "n2"),
			},
			claims: claimList{testbed.Claim("data", localNow), testbed.Claim("logs", localLate)},
			node:   "n1",
			spare:  []string{"far"},
		},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(newScene(t, scheduler, 2)) })
	}
}

func TestVolumeAffinityConflictsWithThePods(t *testing.T) {
	scheduler := startBerth(t, testbed.SchedulerOptions{})
	byAffinity := testbed.Pod("app", "data")
	byAffinity.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"n2"}}},
		}}},
	}}
	for name, pod := range map[string]*corev1.Pod{
		"node affinity": byAffinity,
		"node selector": selecting("n2", testbed.Pod("app", "data")),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, scheduler, 3)
			s.offer(testbed.LocalVolume("ssd", localNow, "n1"))
			s.create(testbed.Claim("data", localNow))
			s.awaitClaim("data", corev1.ClaimBound)
			s.create(pod)
			refused := s.awaitRefused("app", "0/3 nodes are available",
				"1 node(s) didn't match PersistentVolume's node affinity", "2 node(s) didn't match Pod's node affinity/selector")
			if refused.Status.Phase != corev1.PodPending {
				t.Errorf("the pod is %s, want it pending", refused.Status.Phase)
			}
		})
	}
}
