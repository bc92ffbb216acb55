package clientshim

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-sched/berth/clientshim/internal/binder"
	"github.com/berth-sched/berth/clientshim/internal/link"
	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
)

// plugin is one profile's plugin in Enforce mode.
type plugin struct {
	coverage
	shim    *Shim
	own     ownRules
	standby *standby
	binder  *binder.Binder
	storage storage
	audits  audits
}

var (
	_ fwk.PreFilterPlugin     = (*plugin)(nil)
	_ fwk.PreFilterExtensions = (*plugin)(nil)
	_ fwk.FilterPlugin        = (*plugin)(nil)
	_ fwk.PostFilterPlugin    = (*plugin)(nil)
	_ fwk.ScorePlugin         = (*plugin)(nil)
	_ fwk.ReservePlugin       = (*plugin)(nil)
	_ fwk.PreBindPlugin       = (*plugin)(nil)
	_ fwk.EnqueueExtensions   = (*plugin)(nil)
)

func newPlugin(ctx context.Context, shim *Shim, profile profile, handle fwk.Handle) (*plugin, error) {
	standby, err := newStandby(ctx, profile.standby, handle)
	if err != nil {
		return nil, fmt.Errorf("building the standby: %w", err)
	}
	var bindTimeout time.Duration
	for _, c := range profile.standby.PluginConfig {
		if args, ok := c.Args.(*config.VolumeBindingArgs); ok {
			bindTimeout = time.Duration(args.BindTimeoutSeconds) * time.Second
		}
	}
	informers := handle.SharedInformerFactory()
	return &plugin{
		coverage: newCoverage(ctx, handle), shim: shim, own: profile.own, standby: standby,
		binder: binder.New(handle.ClientSet(), informers, bindTimeout), storage: newStorage(informers),
	}, nil
}

// Name implements fwk.Plugin.
func (*plugin) Name() string { return Name }

// PreFilter implements fwk.PreFilterPlugin. It is where a cycle is decided.
func (p *plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	p.shim.watch.await(ctx, pod)
	p.shim.nominations.report(nodes)
	p.shim.waker.Begin(pod)
	d := &decision{}
	state.Write(decisionKey, d)

	result, status := p.decide(ctx, state, d, pod, nodes)
	if status.Code() == fwk.Error {
		p.shim.waker.End()
	}
	return result, status
}

func (p *plugin) decide(ctx context.Context, state fwk.CycleState, d *decision, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	// 1. Leave to the standby what the service cannot decide.
	if gap := p.gap(pod, p.shim.link); gap != "" {
		return nil, p.standIn(ctx, state, d, pod, gap)
	}

	// 2. Ask, telling the service what it has missed and must have seen.
	answer, err := p.shim.link.Place(ctx, p.handle.ProfileName(), pod)
	if err != nil {
		klog.FromContext(ctx).V(2).Info("The Berth service did not decide", "err", err)
		return nil, p.standIn(ctx, state, d, pod, reasonFor(err))
	}
	if skewed(p.shim.link) { // the stream opened during the call
		return nil, p.standIn(ctx, state, d, pod, versionSkew)
	}
	if answer.GetNode() == "" {
		return nil, p.refuse(ctx, state, d, pod, nodes, answer)
	}

	// 3. Check its choice against the scheduler's own view.
	if rule := p.objection(ctx, state, pod, answer.GetNode()); rule != "" {
		shimmetrics.Overruled.WithLabelValues(rule).Inc()
		klog.FromContext(ctx).V(2).Info("Overruled the Berth service", "node", answer.GetNode(), "rule", rule)
		d.retry = true // the service may only have been ahead
		return nil, p.standIn(ctx, state, d, pod, overruled)
	}
	d.classes = p.storage.classesTaken(pod, answer.GetVolumes())
	if !p.shim.turns.Free(binder.Service, d.classes) {
		return nil, p.wait(volumeTurn, errVolumeTurn)
	}

	// 4. Narrow the cycle to that node.
	d.node, d.volumes = answer.GetNode(), answer.GetVolumes()
	p.shim.countService()
	return &fwk.PreFilterResult{NodeNames: sets.New(d.node)}, nil
}

// objection is the standby's, once the scheduler has seen the pod's claims. A claim
// is often made moments before its pod, and may reach the service first.
func (p *plugin) objection(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) string {
	rule := p.standby.objection(ctx, state, pod, node)
	if rule != "" && link.ScopeOf(pod) == link.AllKinds && p.storage.awaitClaims(ctx, pod, p.shim.link.WatchTimeout()) {
		return p.standby.objection(ctx, state, pod, node)
	}
	return rule
}

var errVolumeTurn = errors.New("waiting for another pod's volumes of the same class to be bound")

// wait ends the cycle with an error. The pod retries with backoff and, not being
// unschedulable, asks no autoscaler for a node.
func (p *plugin) wait(why reason, err error) *fwk.Status {
	p.shim.countWait(why)
	return fwk.AsStatus(err)
}

// standIn has the standby decide the cycle.
func (p *plugin) standIn(ctx context.Context, state fwk.CycleState, d *decision, pod *corev1.Pod, why reason) *fwk.Status {
	if err := p.bar(d, pod); err != nil {
		return p.wait(why, err)
	}
	d.classes = p.storage.classesWanted(pod)
	if !p.shim.turns.Free(binder.Standby, d.classes) {
		return p.wait(volumeTurn, errVolumeTurn)
	}
	p.shim.countStandby(why)
	d.byStandby = true
	return p.prepareStandby(ctx, state, d, pod)
}

// prepareStandby runs stock's PreFilter plugins, after which Filter goes to the standby.
func (p *plugin) prepareStandby(ctx context.Context, state fwk.CycleState, d *decision, pod *corev1.Pod) *fwk.Status {
	result, status, narrowers := p.standby.RunPreFilterPlugins(ctx, d.standbyState(state), pod)
	d.stockRuns, d.filters, d.followers = true, except(p.standby.filters, d.skips.filters), except(p.standby.followers, d.skips.filters)
	if d.blame(sets.List(narrowers)...); !status.IsSuccess() {
		d.blame(status.Plugin())
		return status
	}
	// Passing the result up would put Berth's name in the pod's message.
	if !result.AllNodes() {
		d.narrowed, d.narrowers = result, sets.List(narrowers)
	}
	return nil
}

// Filter implements fwk.FilterPlugin.
func (p *plugin) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	d, name := decisionOf(state), node.Node().Name
	switch {
	case d.stockRuns:
		status := p.filterByStandby(ctx, state, d, pod, node)
		if d.byStandby && !status.IsSuccess() {
			d.blame(status.Plugin())
		}
		return status
	case name == d.node:
		return nil
	default:
		return notOffered()
	}
}

func (p *plugin) filterByStandby(ctx context.Context, state fwk.CycleState, d *decision, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	name := node.Node().Name
	if d.narrowed != nil && !d.narrowed.NodeNames.Has(name) && name != pod.Status.NominatedNodeName {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", d.narrowers))
	}
	for _, filter := range d.filters {
		if status := filter.Filter(ctx, state, pod, node); !status.IsSuccess() {
			return status.WithPlugin(filter.Name())
		}
	}
	if barred := d.barred[name]; barred != nil {
		return statusOf(barred)
	}
	return nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (p *plugin) PreFilterExtensions() fwk.PreFilterExtensions { return p }

// AddPod implements fwk.PreFilterExtensions.
func (*plugin) AddPod(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, added fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	for _, follower := range decisionOf(state).followers {
		if status := follower.PreFilterExtensions().AddPod(ctx, state, pod, added, node); !status.IsSuccess() {
			return status
		}
	}
	return nil
}

// RemovePod implements fwk.PreFilterExtensions.
func (*plugin) RemovePod(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, removed fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	for _, follower := range decisionOf(state).followers {
		if status := follower.PreFilterExtensions().RemovePod(ctx, state, pod, removed, node); !status.IsSuccess() {
			return status
		}
	}
	return nil
}

// Score implements fwk.ScorePlugin in VolumeBinding's place. That plugin panics
// on a pool without a capacity figure, which the service copes with: an outage
// must not take the scheduler down too.
func (p *plugin) Score(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) (score int64, status *fwk.Status) {
	if p.standby.volumeScore == nil {
		return 0, nil
	}
	defer func() {
		if value := recover(); value != nil {
			klog.FromContext(ctx).V(2).Info("VolumeBinding could not score a node", "node", node.Node().Name, "panic", value)
		}
	}()
	return p.standby.volumeScore.Score(ctx, state, pod, node)
}

// ScoreExtensions implements fwk.ScorePlugin.
func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
