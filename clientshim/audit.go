package clientshim

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/binder"
	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const (
	// An audit stops at auditLength, and the next waits until audits have taken
	// no more than one part in auditShare of the time.
	auditLength = 10 * time.Millisecond
	auditShare  = 50
	// A service that is merely ahead of the scheduler also looks wrong, so a
	// disagreement must outlast this.
	confirmAfter = time.Second
	maxSuspects  = 64
	// rebuildInterval spaces out the requests for a rebuild, whichever replica they go to. A second
	// wrong answer soon after the first points to a bug in a rule, which listing again cannot cure.
	rebuildInterval = time.Hour
)

// auditor has the standby check a sample of the service's rejections. A wrong "yes"
// is caught in its own cycle, but a wrong "no" would only leave a pod pending.
// Only the scheduling goroutine may use it.
type auditor struct {
	nextAudit   time.Time
	nextRebuild time.Time
	suspects    map[types.UID]suspicion
}

type suspicion struct {
	node  string
	since time.Time
}

// auditOutcome is a label of the audits' metric.
type auditOutcome string

const (
	upheld    auditOutcome = "upheld"
	suspected auditOutcome = "suspected"
	confirmed auditOutcome = "confirmed"
)

// audit looks for a node that the pod fits or, unless the service evicts for it, where it could preempt.
// Finding one makes the pod a suspect. Finding the same again after confirmAfter confirms the mistake.
func (a *auditor) audit(ctx context.Context, c *cycle, evicts bool) auditOutcome {
	start := time.Now()
	earlier, isSuspect := a.suspects[c.pod.UID]
	switch {
	case !isSuspect && start.Before(a.nextAudit):
		return upheld
	case !c.shim.classLock.Free(binder.Standby, c.shim.storage.unboundClaims(c.pod)):
		return upheld // the standby would count on volumes that the service has promised
	case isSuspect && start.Sub(earlier.since) < confirmAfter:
		return suspected
	}
	delete(a.suspects, c.pod.UID)
	node := c.findOverlookedNode(ctx, earlier.node, !evicts, start.Add(auditLength))
	a.nextAudit = start.Add(auditShare * time.Since(start))

	outcome := upheld
	switch {
	case node != "" && isSuspect:
		outcome = confirmed
		a.report(ctx, c, node)
	case node != "":
		outcome = suspected
		if a.suspects == nil || len(a.suspects) >= maxSuspects {
			a.suspects = map[types.UID]suspicion{}
		}
		a.suspects[c.pod.UID] = suspicion{node, start}
	}
	shimmetrics.Audits.WithLabelValues(string(outcome)).Inc()
	return outcome
}

func (a *auditor) report(ctx context.Context, c *cycle, node string) {
	rebuild := time.Now().After(a.nextRebuild)
	klog.FromContext(ctx).Error(nil, "The Berth service refuses a pod that fits or could preempt",
		"pod", klog.KObj(c.pod), "node", node, "rebuild", rebuild)
	if rebuild {
		a.nextRebuild = time.Now().Add(rebuildInterval)
		c.shim.service.Rebuild()
	}
}

// findOverlookedNode tries the suspect node or, without one, all from a random one on,
// until the standby accepts one that Berth's own rules do not reject.
func (c *cycle) findOverlookedNode(ctx context.Context, suspect string, mayEvict bool, deadline time.Time) string {
	fw := c.profile.framework
	nodes, _ := snapshotOf(fw).ListNodesInPlacement()
	if suspect != "" {
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(node fwk.NodeInfo) bool { return node.Node().Name != suspect })
	}
	state := framework.NewCycleState()
	state.SetPodGroupSchedulingCycle(c.state.GetPodGroupSchedulingCycle())
	state.SetPlacementCycleState(c.state.GetPlacementCycleState())
	allowed, status, _ := fw.RunPreFilterPlugins(ctx, state, c.pod)
	if !status.IsSuccess() || len(nodes) == 0 {
		return ""
	}
	barred := sync.OnceValues(func() (map[string]*berthv1.Rejection, error) {
		return c.shim.service.Barred(fw.ProfileName(), c.pod)
	})
	dryRun := c.profile.dryRun
	mayEvict = mayEvict && !c.inTrial() && dryRun != nil && dryRun.eligible(ctx, state, c.pod)
	accepts := func(node fwk.NodeInfo) bool {
		status := fw.RunFilterPluginsWithNominatedPods(ctx, state, c.pod, node)
		if mayEvict && status.Code() == fwk.Unschedulable {
			return len(dryRun.selectVictims(ctx, state, c.pod, node, nil).Pods) > 0
		}
		return status.IsSuccess()
	}
	first := rand.IntN(len(nodes))
	for i := 0; i < len(nodes) && (i == 0 || time.Now().Before(deadline)); i++ {
		node := nodes[(first+i)%len(nodes)]
		name := node.Node().Name
		if !leavesIn(allowed, name) || !accepts(node) {
			continue
		}
		if rejected, err := barred(); err == nil && rejected[name] == nil {
			return name
		}
	}
	return ""
}
