package clientshim

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/link"
	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// raceWindow is how far apart the scheduler's and the service's watches are
// taken to be. A difference with an event this close proves nothing.
const raceWindow = 100 * time.Millisecond

// shadow is one profile's plugin in Shadow mode. It watches kube-scheduler
// decide, and has the service review each decision in the background.
type shadow struct {
	coverage
	shim *Shim
	// These belong to the cycle in progress.
	began  time.Time
	scored []*corev1.Node
}

var (
	_ fwk.PreFilterPlugin   = (*shadow)(nil)
	_ fwk.PostFilterPlugin  = (*shadow)(nil)
	_ fwk.PreScorePlugin    = (*shadow)(nil)
	_ fwk.ReservePlugin     = (*shadow)(nil)
	_ fwk.SignPlugin        = (*shadow)(nil)
	_ fwk.EnqueueExtensions = (*shadow)(nil)
)

// Name implements fwk.Plugin.
func (*shadow) Name() string { return Name }

// SignPod implements fwk.SignPlugin, so that kube-scheduler keeps batching.
func (*shadow) SignPod(context.Context, *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, nil
}

// EventsToRegister implements fwk.EnqueueExtensions. The plugin refuses no pod.
func (s *shadow) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	s.survey()
	return nil, nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (*shadow) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// PreFilter implements fwk.PreFilterPlugin.
func (s *shadow) PreFilter(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	s.began, s.scored = time.Now(), nil
	s.shim.countStandby(shadowMode)
	s.shim.nominations.report(nodes)
	return nil, fwk.NewStatus(fwk.Skip)
}

// PreScore implements fwk.PreScorePlugin. It notes kube-scheduler's sample of nodes.
func (s *shadow) PreScore(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	s.scored = make([]*corev1.Node, len(nodes))
	for i, node := range nodes {
		s.scored[i] = node.Node()
	}
	return fwk.NewStatus(fwk.Skip)
}

// PostFilter implements fwk.PostFilterPlugin.
func (s *shadow) PostFilter(ctx context.Context, _ fwk.CycleState, pod *corev1.Pod, _ fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	s.review(klog.FromContext(ctx), pod, "")
	s.shim.nominations.refused = pod
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// Reserve implements fwk.ReservePlugin.
func (s *shadow) Reserve(ctx context.Context, _ fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	s.review(klog.FromContext(ctx), pod, node)
	s.shim.link.Assume(pod, node, nil)
	return nil
}

// Unreserve implements fwk.ReservePlugin.
func (s *shadow) Unreserve(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) {
	s.shim.link.Forget(pod)
}

func (s *shadow) review(logger klog.Logger, pod *corev1.Pod, node string) {
	if s.gap(pod, s.shim.link) != "" {
		countReview("not_modelled")
		return
	}
	began, scored, pending := s.began, s.scored, *pod
	pending.Spec.NodeName = "" // by now the pod is assumed
	request := func() *berthv1.ScheduleRequest {
		review := &berthv1.ReviewRequest{Pod: link.Encode(&pending), Profile: s.handle.ProfileName(), Node: node}
		for _, n := range scored {
			review.Scored = append(review.Scored, n.Name)
		}
		return &berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Review{Review: review}}
	}
	posted := s.shim.link.Post(request, func(resp *berthv1.ScheduleResponse, err error) {
		switch review := resp.GetReview(); {
		case err != nil:
			countReview("unanswered")
		case review.GetOpinion() == berthv1.Opinion_OPINION_AGREE:
			countReview("agreed")
		case review.GetOpinion() == berthv1.Opinion_OPINION_TOO_LATE:
			countReview("raced")
		default:
			time.AfterFunc(raceWindow, func() { s.report(logger, review, node, began) })
		}
	})
	if !posted {
		countReview("unanswered")
	}
}

func (s *shadow) report(logger klog.Logger, review *berthv1.ReviewResponse, node string, began time.Time) {
	versions, lastEvent := s.shim.link.Barrier()
	logger = logger.WithValues("profile", s.handle.ProfileName(), "chosenNode", node, "objection", review.GetDetail(),
		"resourceVersions", versions, "manifest", review.GetPod())
	switch {
	case review.GetOpinion() == berthv1.Opinion_OPINION_BARRED:
		countReview("barred")
		logger.Info("Berth's own rules would have refused kube-scheduler's choice")
	case lastEvent.After(began.Add(-raceWindow)):
		countReview("raced")
		logger.V(2).Info("Berth disagrees with kube-scheduler, but the cluster changed meanwhile")
	default:
		countReview("disagreed")
		logger.Error(nil, "Berth disagrees with kube-scheduler")
	}
}

func countReview(outcome string) { shimmetrics.Reviews.WithLabelValues(outcome).Inc() }
