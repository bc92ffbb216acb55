package dynamicresources

import (
	"cmp"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// holders are the claims that have the devices which the pod lacks, with their pods.
type holders struct {
	// text is a list such as "claim a (pod p) and claim b", or empty.
	text string
	refs []rule.Ref
	// idle are the claims that no pod uses.
	idle []*resourcev1.ResourceClaim
}

func (x requestExplainer) holders(holds []devices.Hold) (h holders) {
	byClaim := func(a, b devices.Hold) int {
		return cmp.Or(cmp.Compare(a.Claim.Namespace, b.Claim.Namespace), cmp.Compare(a.Claim.Name, b.Claim.Name),
			cmp.Compare(a.Pod.Name, b.Pod.Name))
	}
	holds = slices.CompactFunc(slices.SortedFunc(slices.Values(holds), byClaim),
		func(a, b devices.Hold) bool { return byClaim(a, b) == 0 })
	short := func(key cluster.Key) string { return strings.TrimPrefix(key.String(), x.cycle.Pod.Namespace+"/") }

	// The list shows its first few, and counts the rest.
	names := make([]string, len(holds))
	for i, hold := range holds[:min(len(holds), rule.MaxMoves/2)] {
		var pods []string
		for _, pod := range x.usersOf(hold) {
			pods = append(pods, short(pod))
			h.refs = append(h.refs, rule.Ref{Kind: kinds.Pod, Key: pod})
		}
		if len(pods) == 0 && len(x.cycle.Cluster.ResourceClaim(hold.Claim).Status.ReservedFor) == 0 {
			h.idle = append(h.idle, x.cycle.Cluster.ResourceClaim(hold.Claim))
		}
		names[i] = "pod" + prose.If(len(pods) > 1, "s") + " " + prose.List(pods)
		if hold.Claim.Name != "" {
			names[i] = "claim " + short(hold.Claim) + prose.If(len(pods) > 0, " ("+names[i]+")")
			h.refs = append(h.refs, rule.Ref{Kind: kinds.ResourceClaim, Key: hold.Claim})
		}
	}
	h.text = prose.List(names)
	h.refs = h.refs[:min(len(h.refs), rule.MaxMoves)]
	return h
}

// usersOf names the pods that a claim is reserved for. Files written by hand leave that out, so
// it falls back on the pods of the node at hand.
func (x requestExplainer) usersOf(hold devices.Hold) (pods []cluster.Key) {
	if hold.Pod.Name != "" {
		return []cluster.Key{hold.Pod}
	}
	for _, user := range x.cycle.Cluster.ResourceClaim(hold.Claim).Status.ReservedFor {
		if user.APIGroup == "" && user.Resource == "pods" {
			pods = append(pods, cluster.Key{Namespace: hold.Claim.Namespace, Name: user.Name})
		}
	}
	if len(pods) > 0 {
		return pods
	}
	for _, pod := range x.node.Pods {
		if pod.Namespace == hold.Claim.Namespace && uses(pod.PendingPod().Object, hold.Claim) {
			pods = append(pods, pod.Key)
		}
	}
	slices.SortFunc(pods, func(a, b cluster.Key) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}
