package simulation

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// deployment moves replicas from its old revisions, each a ReplicaSet, to the target.
type deployment struct {
	*group
	// old has the oldest revision first.
	old                      []*revision
	replicas                 int
	recreate, paused         bool
	maxSurge, maxUnavailable int
}

func newDeployment(g *group, spec *appsv1.DeploymentSpec) *deployment {
	d := &deployment{
		group:    g,
		replicas: g.update.total,
		recreate: spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType,
		paused:   spec.Paused,
	}
	rolling := ptr.Deref(spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	d.maxSurge = scaled(rolling.MaxSurge, d.replicas, roundUp)
	d.maxUnavailable = min(scaled(rolling.MaxUnavailable, d.replicas, roundDown), d.replicas)
	if d.maxSurge == 0 && d.maxUnavailable == 0 {
		d.maxUnavailable = 1
	}
	for _, rev := range g.revisions {
		rev.replicas = rev.active
		if rev != g.target {
			d.old = append(d.old, rev)
		}
	}
	slices.SortStableFunc(d.old, func(a, b *revision) int {
		return cmp.Compare(a.pods[0].parsed.Created, b.pods[0].parsed.Created)
	})
	d.scale()
	return d
}

// scale comes before a rollout's first step: the controller gives a new number of replicas
// to the ReplicaSets that have pods, so that a larger one first brings pods of the old template.
func (d *deployment) scale() {
	inUse := slices.DeleteFunc(slices.Clone(d.revisions), func(rev *revision) bool { return rev.replicas == 0 })
	switch {
	case len(inUse) == 0 || d.recreate && !d.paused:
	case len(inUse) == 1:
		inUse[0].replicas = d.replicas
	case d.replicas != d.update.totalBefore:
		// In the middle of a rollout, each keeps its share.
		total := d.total()
		allowed := d.replicas + min(d.maxSurge, d.replicas)
		for _, rev := range inUse {
			rev.replicas = rev.replicas * allowed / total
		}
		largest := slices.MaxFunc(inUse, func(a, b *revision) int { return cmp.Compare(a.replicas, b.replicas) })
		largest.replicas += allowed - d.total()
	}
}

func (d *deployment) observe(*pod, phase) {}

func (d *deployment) sync(r *run) {
	for _, rev := range d.revisions {
		r.syncReplicas(d.group, rev)
	}
	if d.paused {
		return
	}
	step := d.rollOn
	if d.recreate {
		step = d.replaceAll
	}
	if step() {
		r.resync(d.group)
	}
}

// replaceAll is a step of the strategy Recreate. It reports whether it changed anything.
func (d *deployment) replaceAll() (changed bool) {
	oldPods := 0
	for _, rev := range d.old {
		changed = changed || rev.replicas > 0
		rev.replicas = 0
		oldPods += rev.active + rev.terminating
	}
	if oldPods == 0 && d.target.replicas != d.replicas {
		d.target.replicas = d.replicas
		return true
	}
	return changed
}

// rollOn is a step of the strategy RollingUpdate. It reports whether it changed anything.
func (d *deployment) rollOn() (changed bool) {
	room := max(d.replicas+d.maxSurge-d.total(), 0)
	if next := min(d.target.replicas+room, d.replicas); next != d.target.replicas {
		d.target.replicas = next
		return true
	}

	minAvailable := d.replicas - d.maxUnavailable
	// New pods that are not ready use up the allowance, or a bad template would take every old pod down.
	allowance := d.total() - minAvailable - (d.target.replicas - d.target.ready)
	if allowance <= 0 || d.update.keepsOldPods && d.target.ready < d.replicas {
		return false
	}
	before := d.total()
	d.shrinkOld(allowance, func(rev *revision) int { return rev.replicas - rev.ready })
	d.shrinkOld(d.ready-minAvailable, func(rev *revision) int { return rev.replicas })
	return d.total() != before
}

// shrinkOld takes up to count replicas from the old revisions, and from each at most its spare ones.
func (d *deployment) shrinkOld(count int, spare func(*revision) int) {
	for _, rev := range d.old {
		taken := max(min(count, spare(rev)), 0)
		rev.replicas -= taken
		count -= taken
	}
}

func (d *deployment) total() (replicas int) {
	for _, rev := range d.revisions {
		replicas += rev.replicas
	}
	return replicas
}

func (d *deployment) desired() int { return d.replicas }

func (d *deployment) missing() int {
	if d.paused {
		return max(d.total()-d.ready, 0)
	}
	return max(d.replicas-d.target.ready, 0)
}

const (
	roundUp   = true
	roundDown = false
)

// scaled resolves a number or a percentage of total. It is zero for nil, and for what validation refuses.
func scaled(value *intstr.IntOrString, total int, up bool) int {
	resolved, _ := intstr.GetScaledValueFromIntOrPercent(value, total, up)
	return resolved
}
