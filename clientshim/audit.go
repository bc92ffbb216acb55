package clientshim

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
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
)

// audits has the standby check a sample of the service's refusals. A wrong "yes"
// is caught in its own cycle, but a wrong "no" would only leave a pod pending.
// Only the scheduling goroutine may use it.
type audits struct {
	next     time.Time
	suspects map[types.UID]suspicion
}

type suspicion struct {
	node  string
	since time.Time
}

type finding int

const (
	upheld finding = iota
	suspected
	confirmed
)

func (p *plugin) audit(ctx context.Context, pod *corev1.Pod, nodes []fwk.NodeInfo) finding {
	a, start := &p.audits, time.Now()
	earlier, again := a.suspects[pod.UID]
	switch {
	case !p.shim.turns.Free(binder.Standby, p.storage.classesWanted(pod)):
		return upheld // the standby would count on volumes that the service has promised
	case again && start.Sub(earlier.since) < confirmAfter:
		return suspected
	case again:
		delete(a.suspects, pod.UID)
		node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(earlier.node)
		if err != nil {
			return upheld
		}
		nodes = []fwk.NodeInfo{node}
	case start.Before(a.next):
		return upheld
	}

	node := p.findOverlooked(ctx, pod, nodes, start.Add(auditLength))
	a.next = start.Add(auditShare * time.Since(start))
	switch {
	case node == "":
		shimmetrics.Audits.WithLabelValues("upheld").Inc()
		return upheld
	case again:
		shimmetrics.Audits.WithLabelValues("confirmed").Inc()
		klog.FromContext(ctx).Error(nil, "The Berth service refuses a pod that fits, and will rebuild its state", "pod", klog.KObj(pod), "node", node)
		return confirmed
	}
	shimmetrics.Audits.WithLabelValues("suspected").Inc()
	if a.suspects == nil || len(a.suspects) >= maxSuspects {
		a.suspects = map[types.UID]suspicion{}
	}
	a.suspects[pod.UID] = suspicion{node, start}
	return suspected
}

// findOverlooked tries nodes, from a random one on, until the standby accepts
// one that Berth's own rules do not bar.
func (p *plugin) findOverlooked(ctx context.Context, pod *corev1.Pod, nodes []fwk.NodeInfo, deadline time.Time) string {
	state := framework.NewCycleState()
	if _, status, _ := p.standby.RunPreFilterPlugins(ctx, state, pod); !status.IsSuccess() || len(nodes) == 0 {
		return ""
	}
	barred := sync.OnceValues(func() (map[string]*berthv1.Rejection, error) {
		rejections, err := p.shim.link.Barred(p.handle.ProfileName(), pod)
		return byNode(rejections), err
	})
	first := rand.IntN(len(nodes))
	for i := range nodes {
		node := nodes[(first+i)%len(nodes)]
		if p.standby.RunFilterPluginsWithNominatedPods(ctx, state, pod, node).IsSuccess() {
			if refused, err := barred(); err == nil && refused[node.Node().Name] == nil {
				return node.Node().Name
			}
		}
		if time.Now().After(deadline) {
			break
		}
	}
	return ""
}
