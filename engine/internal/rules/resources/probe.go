package resources

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// NewProbe implements rule.Prober.
func (f *Fit) NewProbe(c *rule.Cycle) rule.Probe { return f.newProbe(c) }

func (f *Fit) newProbe(c *rule.Cycle) *probe { return newProbe(c, f.Checked(c.Pod)) }

func newProbe(c *rule.Cycle, requests object.Amounts) *probe {
	p := &probe{accounting: c.Features.Accounting(), demands: make([]demand, len(requests))}
	p.columns = columnsOf(c.Cluster, p.accounting, requests)
	for i, request := range requests {
		p.demands[i] = demand{name: request.Name, requested: request.Value, reason: reasonFor(request.Name)}
	}
	return p
}

type probe struct {
	accounting feature.Accounting
	// columns and demands have an entry for each of the pod's requests.
	columns []column
	demands []demand
	reasons []string
}

// demand is one of the pod's requests beside what a node has.
type demand struct {
	name                         corev1.ResourceName
	reason                       string
	requested, free, allocatable int64
}

// missing is above zero if the node has too little.
func (d demand) missing() int64 { return d.requested - d.free }

func (p *probe) Reset(node *cluster.Node) {
	for i, column := range p.columns {
		load := column.At(node.ID)
		p.demands[i].free = load.Free()
		p.demands[i].allocatable = load.Allocatable
	}
}

func (p *probe) Update(pod *object.Pod, delta int32) {
	usage := p.usageOf(pod)
	for i := range p.demands {
		p.demands[i].free -= int64(delta) * usage.Of(p.demands[i].name)
	}
}

func (p *probe) usageOf(pod *object.Pod) object.Amounts {
	if !pod.UsageVaries() {
		return pod.Usage // without a call, since preemption asks about every pod
	}
	usage, _ := pod.UsageUnder(p.accounting)
	return usage
}

func (p *probe) Status() rule.Status {
	code := rule.Unschedulable
	p.reasons = p.reasons[:0]
	for _, d := range p.demands {
		if d.requested <= d.free {
			continue
		}
		p.reasons = append(p.reasons, d.reason)
		if d.requested > d.allocatable && d.name != corev1.ResourcePods {
			code = rule.Unresolvable
		}
	}
	if len(p.reasons) == 0 {
		return rule.Status{}
	}
	return rule.Status{Code: code, Reasons: p.reasons}
}

// shortages returns the demands that the node cannot meet.
func (p *probe) shortages() []demand {
	return slices.DeleteFunc(slices.Clone(p.demands), func(d demand) bool { return d.requested <= d.free })
}
