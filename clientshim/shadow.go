package clientshim

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const (
	// raceWindow is how far apart the scheduler's and the service's watches are taken
	// to be. A difference with an event this close proves nothing by itself.
	raceWindow = 100 * time.Millisecond
	// A difference that shows again in this many rechecks is a disagreement, events or not.
	rechecks          = 2
	maxQueuedRechecks = 64
	// Rechecks take at most one part in recheckShare of the scheduler's time.
	recheckShare = 10
)

// shadow lets kube-scheduler decide, and has the service review each decision in the background.
type shadow struct {
	shim   *Shim
	logger klog.Logger
	cache  cache.Cache
	// snapshot is held by the scheduling goroutine, except while it waits for a pod.
	snapshot  sync.Mutex
	toRecheck chan decision
}

// decision is one of kube-scheduler's.
type decision struct {
	profile *profile
	pod     *corev1.Pod
	began   time.Time
	// node is empty if it found none.
	node string
	// among are the nodes that it scored. In a recheck they are the only ones that it may try.
	among []string
	// recheck counts from one, and is zero for the real cycle.
	recheck int
}

func newShadow(ctx context.Context, shim *Shim, sched *scheduler.Scheduler) *shadow {
	s := &shadow{shim: shim, logger: klog.FromContext(ctx), cache: sched.Cache}
	s.toRecheck = make(chan decision, maxQueuedRechecks)
	next := sched.NextEntity
	s.snapshot.Lock()
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		s.snapshot.Unlock()
		defer s.snapshot.Lock()
		return next(logger)
	}
	go s.runRechecks(ctx)
	return s
}

func (s *shadow) schedulePod(
	ctx context.Context, fw framework.Framework, state fwk.CycleState, podInfo *framework.QueuedPodInfo,
) (scheduler.ScheduleResult, error) {
	s.shim.service.Lead()
	s.shim.cycles.standby(shadowMode)
	d := decision{profile: s.shim.profiles[fw.ProfileName()], pod: podInfo.Pod}
	return s.decide(ctx, state, podInfo, d)
}

// decide runs kube-scheduler's algorithm, on the nodes in d.among if it has any, and asks for a review.
func (s *shadow) decide(
	ctx context.Context, state fwk.CycleState, podInfo *framework.QueuedPodInfo, d decision,
) (scheduler.ScheduleResult, error) {
	d.began = time.Now()
	observed := &observedFramework{guardedFramework: guardedFramework{d.profile.framework, d.profile}, only: d.among}
	result, err := s.shim.stockSchedulePod(ctx, observed, state, podInfo)
	_, rejected := errors.AsType[*framework.FitError](err)
	if err != nil && !rejected {
		return result, err
	}
	// A recheck could not repeat the trial of a pod group.
	if s.shim.ineligible(d.profile, d.pod) != "" || state.IsPodGroupSchedulingCycle() {
		countReview("not_modelled")
		return result, err
	}
	d.node = result.SuggestedHost
	if !rejected {
		d.among = observed.scored
	}
	request := &berthv1.ReviewRequest{Profile: d.profile.framework.ProfileName(), Node: d.node, Scored: d.among}
	s.shim.service.Review(d.pod, request, func(review *berthv1.ReviewResponse, err error) { s.reviewed(d, review, err) })
	return result, err
}

func (s *shadow) reviewed(d decision, review *berthv1.ReviewResponse, err error) {
	switch opinion := review.GetOpinion(); {
	case err != nil && reasonFor(err) == notModelled:
		countReview("not_modelled")
	case err != nil:
		countReview("unanswered")
	case opinion == berthv1.Opinion_OPINION_DISAGREE || opinion == berthv1.Opinion_OPINION_TOO_LATE:
		// Events that were under way get time to arrive, and four times as long with each recheck.
		time.AfterFunc(raceWindow<<(2*d.recheck), func() { s.judge(d, review) })
	case d.recheck > 0:
		countReview("raced")
	case opinion == berthv1.Opinion_OPINION_BARRED:
		countReview("barred")
		s.loggerFor(d, review).Info("Berth's own rules would have refused kube-scheduler's choice")
	default:
		countReview("agreed")
	}
}

// judge reports a difference, or has it checked again if an event could explain it.
func (s *shadow) judge(d decision, review *berthv1.ReviewResponse) {
	_, lastEvent := s.shim.service.Barrier()
	raced := lastEvent.After(d.began.Add(-raceWindow)) || review.GetOpinion() == berthv1.Opinion_OPINION_TOO_LATE
	if !raced || d.recheck == rechecks {
		countReview("disagreed")
		s.loggerFor(d, review).Error(nil, "Berth disagrees with kube-scheduler")
		return
	}
	s.loggerFor(d, review).V(2).Info("Berth disagrees with kube-scheduler, but the cluster changed meanwhile")
	d.recheck++
	if d.node == "" || len(d.among) == 0 {
		d.among = []string{cmp.Or(d.node, review.GetNode())}
	}
	select {
	case s.toRecheck <- d:
	default:
		countReview("raced")
	}
}

func (s *shadow) runRechecks(ctx context.Context) {
	for {
		select {
		case d := <-s.toRecheck:
			time.Sleep(recheckShare * s.recheck(ctx, d))
		case <-ctx.Done():
			return
		}
	}
}

// recheck puts the nodes in question to both sides again, as they are now, and says how long that held up the scheduler.
func (s *shadow) recheck(ctx context.Context, d decision) time.Duration {
	s.snapshot.Lock()
	defer s.snapshot.Unlock()
	start := time.Now()
	if d.recheck == 1 && d.node != "" {
		// The pod has its node by now, so both sides are asked about one more like it.
		d.pod = d.pod.DeepCopy()
		d.pod.Name += "-recheck"
		d.pod.UID += "-recheck"
		d.pod.Status = corev1.PodStatus{}
	}
	err := s.cache.UpdateSnapshot(s.logger, snapshotOf(d.profile.framework))
	if err == nil {
		podInfo := &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: d.pod}}
		_, err = s.decide(ctx, framework.NewCycleState(), podInfo, d)
	}
	if _, rejected := errors.AsType[*framework.FitError](err); err != nil && !rejected {
		countReview("raced")
	}
	return time.Since(start)
}

func (s *shadow) loggerFor(d decision, review *berthv1.ReviewResponse) klog.Logger {
	versions, _ := s.shim.service.Barrier()
	return s.logger.WithValues("pod", klog.KObj(d.pod), "profile", d.profile.framework.ProfileName(), "chosenNode", d.node,
		"objection", review.GetDetail(), "resourceVersions", versions, "manifest", review.GetPod())
}

func countReview(outcome string) { shimmetrics.Reviews.WithLabelValues(outcome).Inc() }

// observedFramework notes kube-scheduler's sample of nodes, and can narrow a cycle to some.
type observedFramework struct {
	guardedFramework
	only, scored []string
}

func (o *observedFramework) RunPreFilterPlugins(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod,
) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	result, status, narrowers := o.guardedFramework.RunPreFilterPlugins(ctx, state, pod)
	if o.only != nil {
		result = result.Merge(&fwk.PreFilterResult{NodeNames: sets.New(o.only...)})
	}
	return result, status, narrowers
}

func (o *observedFramework) RunPreScorePlugins(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo,
) *fwk.Status {
	o.scored = make([]string, len(nodes))
	for i, node := range nodes {
		o.scored[i] = node.Node().Name
	}
	return o.guardedFramework.RunPreScorePlugins(ctx, state, pod, nodes)
}
