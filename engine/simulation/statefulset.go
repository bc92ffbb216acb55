package simulation

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kinds"
)

// noSlot is the slot of a pod that its controller has no more use for.
const noSlot = -1

// statefulSet keeps one pod for each ordinal, and updates them from the highest down.
type statefulSet struct {
	*group
	// spec is nil if the set is not among the manifests. Its pods are then replaced by copies.
	spec    *appsv1.StatefulSetSpec
	ordered bool
	// replicas has each slot's latest pod, or nil.
	replicas []*pod
	// condemned are the pods outside the range of ordinals, the highest first.
	condemned []*pod
	// partition is the first slot that gets the target revision, and current is the revision of those below.
	partition int
	current   *revision
	// maxUnavailable is zero for the strategy OnDelete.
	maxUnavailable int

	// The slots below nextToCreate need no pod for now, and those above nextToUpdate no update.
	nextToCreate, nextToUpdate int
	available                  int
	// checkedUnready says that the outdated pods that were not ready from the start have been deleted.
	checkedUnready bool
}

func newStatefulSet(g *group, spec *appsv1.StatefulSetSpec) *statefulSet {
	count := g.update.total
	s := &statefulSet{
		group:        g,
		spec:         spec,
		ordered:      spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		replicas:     make([]*pod, count),
		current:      g.target,
		nextToUpdate: count - 1,
	}
	if spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		rolling := ptr.Deref(spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		s.partition = int(ptr.Deref(rolling.Partition, 0))
		s.maxUnavailable = max(scaled(rolling.MaxUnavailable, count, roundDown), 1)
	}
	// From the highest down, so that the lowest pod's revision is left as the current one.
	for _, p := range slices.Backward(byOrdinal(g.pods)) {
		s.current = p.revision
		p.slot = ordinalOf(p) - s.firstOrdinal()
		if p.slot < 0 || p.slot >= count {
			p.slot = noSlot
			s.condemned = append(s.condemned, p)
		} else {
			s.seat(p)
		}
	}
	return s
}

// runningStatefulSet is the controller of a set that is not among the manifests.
func (r *run) runningStatefulSet(g *group) *statefulSet {
	stored := lookup[*appsv1.StatefulSet](r.world, kinds.StatefulSet, g.Namespace, g.Name)
	s := &statefulSet{
		group:    g,
		ordered:  stored == nil || stored.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		replicas: make([]*pod, len(g.pods)),
	}
	for slot, p := range byOrdinal(g.pods) {
		p.slot = slot
		s.seat(p)
	}
	return s
}

func byOrdinal(pods []*pod) []*pod {
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *pod) int { return cmp.Compare(ordinalOf(a), ordinalOf(b)) })
}

// ordinalOf is negative if the pod's name does not end in one.
func ordinalOf(p *pod) int {
	ordinal, err := strconv.Atoi(p.name[strings.LastIndexByte(p.name, '-')+1:])
	if err != nil {
		return noSlot
	}
	return ordinal
}

func (s *statefulSet) firstOrdinal() int {
	return int(ptr.Deref(s.spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
}

func (s *statefulSet) seat(p *pod) {
	s.replicas[p.slot] = p
	if p.isReady() {
		s.available++
	}
}

func (s *statefulSet) observe(p *pod, from phase) {
	if p.slot == noSlot {
		return
	}
	if from == ready {
		s.available--
	}
	if p.isReady() {
		s.available++
	}
	if !p.active() {
		s.nextToCreate = min(s.nextToCreate, p.slot)
	}
}

func (s *statefulSet) sync(r *run) {
	if s.createMissing(r) && s.deleteCondemned(r) && s.maxUnavailable > 0 {
		s.deleteOutdated(r)
	}
}

// createMissing reports whether the controller may go on, or has to wait for a pod.
func (s *statefulSet) createMissing(r *run) bool {
	for ; s.nextToCreate < len(s.replicas); s.nextToCreate++ {
		p := s.replicas[s.nextToCreate]
		vacant := p == nil || p.phase == gone
		if vacant && !s.create(r, s.nextToCreate) {
			return false
		}
		if s.ordered && !p.isReady() {
			return false
		}
	}
	return true
}

// deleteCondemned reports whether the controller may go on.
func (s *statefulSet) deleteCondemned(r *run) bool {
	for ; len(s.condemned) > 0; s.condemned = s.condemned[1:] {
		p := s.condemned[0]
		if s.ordered && isUnready(p) && slices.ContainsFunc(s.condemned[1:], isUnready) {
			return false // of several pods that are not ready, it waits for the lowest
		}
		r.terminate(p)
		if s.ordered && p.phase != gone {
			return false
		}
	}
	return true
}

func isPending(p *pod) bool { return p.phase == pending }

func (s *statefulSet) deleteOutdated(r *run) {
	if !s.checkedUnready {
		s.checkedUnready = true
		for slot, p := range s.replicas {
			if s.isOutdated(slot) && !p.isReady() {
				r.terminate(p)
			}
		}
	}
	for ; s.nextToUpdate >= s.partition && len(s.replicas)-s.available < s.maxUnavailable; s.nextToUpdate-- {
		if s.isOutdated(s.nextToUpdate) {
			r.terminate(s.replicas[s.nextToUpdate])
		}
	}
}

// isOutdated reports whether the strategy replaces the pod in a slot, which must have one.
func (s *statefulSet) isOutdated(slot int) bool {
	return s.maxUnavailable > 0 && slot >= s.partition && s.replicas[slot].revision != s.target
}

func (s *statefulSet) create(r *run, slot int) bool {
	last := s.replicas[slot]
	var p *pod
	if s.spec == nil {
		p = r.replace(last)
	} else {
		p = s.createFromTemplate(r, slot)
	}
	if p != nil {
		s.seat(p)
	}
	return p != nil
}

// createFromTemplate gives a pod its ordinal's name, labels and claims. It returns nil if admission refuses.
func (s *statefulSet) createFromTemplate(r *run, slot int) *pod {
	ordinal := strconv.Itoa(s.firstOrdinal() + slot)
	p := &pod{group: s.group, revision: s.target, slot: slot, name: s.Name + "-" + ordinal}
	if slot < s.partition {
		p.revision = s.current
	}
	if last := s.replicas[slot]; last != nil {
		p.from = last.node
	}
	shared := r.templateOf(s.group, p.revision)
	p.alike = !shared.selectsByIdentity()
	t := shared.withLabels(labels.Set{appsv1.StatefulSetPodNameLabel: p.name, appsv1.PodIndexLabel: ordinal})
	t.pod.Spec.Volumes = slices.Clone(t.pod.Spec.Volumes)
	for _, claim := range s.spec.VolumeClaimTemplates {
		volume := corev1.Volume{Name: claim.Name}
		claim.Namespace = s.Namespace
		claim.Name += "-" + p.name
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		sameName := func(other corev1.Volume) bool { return other.Name == volume.Name }
		t.pod.Spec.Volumes = append(slices.DeleteFunc(t.pod.Spec.Volumes, sameName), volume)
		if r.has(kinds.PersistentVolumeClaim, kinds.KeyOf(&claim)) {
			p.alike = false
			continue
		}
		bound, err := r.createClaim(&claim, r.quotas)
		if err != nil {
			r.deny(p, err)
			return nil
		}
		p.alike = p.alike && !bound
	}
	if !r.create(p, t) {
		return nil
	}
	return p
}

func (s *statefulSet) desired() int { return len(s.replicas) }

func (s *statefulSet) missing() (count int) {
	for slot, p := range s.replicas {
		if !p.isReady() || s.isOutdated(slot) {
			count++
		}
	}
	// A scale-down that waits for ever is stuck too.
	if count == 0 && len(s.condemned) > 0 {
		return 1
	}
	return count
}
