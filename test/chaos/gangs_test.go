package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// withGangs leaves every other seed to Kubernetes' default gates, which allow none.
func withGangs() bool { return *seed%2 == 1 }

const gangGates = "--feature-gates=GenericWorkload=true,TopologyAwareWorkloadScheduling=true"

var (
	apiServerGangFlags = []string{gangGates, "--runtime-config=scheduling.k8s.io/v1beta1=true"}
	// An idle queue would retry a gang that does not fit without a pause.
	schedulerGangFlags = []string{gangGates + ",SchedulerPopFromBackoffQ=false"}
)

// ring's pods come in gangs, and want a node each. The shim does not check that again, so it is for
// the service to heed a trial's earlier members. It also makes a gang's room a count of nodes.
var ring = app{name: "ring", cpu: "250m", memory: "512Mi", avoids: "ring", within: corev1.LabelHostname, most: 10}

const (
	partialGang rule = "part of a gang"
	splitGang   rule = "gang in two zones"

	// A member's annotations repeat its PodGroup, so that the history needs only pods.
	sizeAnnotation, zonalAnnotation = "size", "zonal"
)

// gang is a PodGroup that needs all of its members. If it is zonal, they must share a zone.
type gang struct {
	name  string
	size  int
	zonal bool
}

func gangOf(pod *corev1.Pod) (g gang, isMember bool) {
	if pod.Spec.SchedulingGroup == nil {
		return gang{}, false
	}
	size, _ := strconv.Atoi(pod.Annotations[sizeAnnotation]) // member wrote it.
	return gang{*pod.Spec.SchedulingGroup.PodGroupName, size, pod.Annotations[zonalAnnotation] == "true"}, true
}

func (g gang) member(serial int) *corev1.Pod {
	pod := ring.pod(serial)
	pod.Annotations = map[string]string{sizeAnnotation: strconv.Itoa(g.size), zonalAnnotation: strconv.FormatBool(g.zonal)}
	pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &g.name}
	return pod
}

func (g gang) podGroup(priorityClass string) *schedulingv1beta1.PodGroup {
	group := &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
	group.Spec.PriorityClassName = priorityClass
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: int32(g.size)}
	if g.zonal {
		group.Spec.SchedulingConstraints = &schedulingv1beta1.PodGroupSchedulingConstraints{
			Topology: []schedulingv1beta1.TopologyConstraint{{Key: corev1.LabelTopologyZone}},
		}
	}
	return group
}

// gangs holds the members of every gang that there has been.
func (h history) gangs() map[gang][]podLife {
	members := map[gang][]podLife{}
	for _, p := range h.pods {
		if g, isMember := gangOf(p.object); isMember {
			members[g] = append(members[g], p)
		}
	}
	return members
}

// turnGang starts a gang, or fails a member if there are enough. Every gang is as important as the
// urgent pods: the service leaves a preemption to the standby if a member could be its victim.
func (w *workload) turnGang(ctx context.Context, h history) error {
	if members := podsOf(h, ring); len(members) >= ring.most {
		return deletePod(ctx, pick(w.random, members))
	}
	g := gang{name: fmt.Sprint("gang-", w.next()), size: 2 + w.random.IntN(3), zonal: w.random.IntN(2) == 0}
	class := pick(w.random, []string{steady.Name, steady.Name, urgent.Name})
	err := cluster.Create(ctx, g.podGroup(class))
	for range g.size {
		pod := g.member(w.next())
		pod.Spec.PriorityClassName = class
		err = errors.Join(err, createPod(ctx, pod))
	}
	return err
}

func hasLeft(p podLife) bool { return p.left != never }

// endBrokenGangs deletes what remains of each gang that has lost a member, as its controller would.
func endBrokenGangs(ctx context.Context, h history) (err error) {
	groups := cluster.Client.SchedulingV1beta1().PodGroups(metav1.NamespaceDefault)
	for g, members := range h.gangs() {
		remaining := slices.DeleteFunc(slices.Clone(members), hasLeft)
		if len(remaining) == 0 || len(remaining) == len(members) {
			continue
		}
		for _, p := range remaining {
			err = errors.Join(err, deletePod(ctx, p.object))
		}
		_, patched := groups.Patch(ctx, g.name, types.MergePatchType, []byte(noFinalizers), metav1.PatchOptions{})
		err = errors.Join(err, unlessGone(patched), unlessGone(groups.Delete(ctx, g.name, metav1.DeleteOptions{})))
	}
	return err
}

// partialGangs finds the requests to bind a member that came without its siblings'. Bindings
// fail one by one, so a gang may well be bound in part. But it must not be decided in part.
func (h history) partialGangs() (found []violation) {
	attempts := map[string][]attempt{}
	for _, a := range h.attempts {
		attempts[a.pod] = append(attempts[a.pod], a)
	}
	mayHaveNode := func(p podLife, sibling attempt) bool {
		// All members but the last write a nomination first, which may be as slow as the last one's binding.
		latest := sibling.end.Add(requestSlack)
		if (p.bound != never && p.boundAt.Before(latest)) || (hasLeft(p) && p.leftAt.Before(latest)) {
			return true
		}
		return slices.ContainsFunc(attempts[p.object.Name], func(a attempt) bool {
			return a.start.Before(latest) && a.end.After(sibling.start.Add(-requestSlack))
		})
	}
	for g, members := range h.gangs() {
		for _, p := range members {
			for _, a := range attempts[p.object.Name] {
				placed := slices.DeleteFunc(slices.Clone(members), func(p podLife) bool { return !mayHaveNode(p, a) })
				if len(placed) < g.size && !h.mayBeCutShort(a) {
					found = append(found, broke(partialGang, "%s was to be bound at %s, when %s had nodes for %d of %d members",
						a.pod, a.start.Format(clock), g.name, len(placed), g.size))
				}
			}
		}
	}
	return found
}

// mayBeCutShort reports whether a's scheduler may have stopped before it made the requests that go with a.
func (h history) mayBeCutShort(a attempt) bool {
	since, deposed := h.deposed[a.scheduler]
	return (deposed && a.end.Add(requestSlack).After(since)) || h.leaderDiedNear(a.end)
}

// splits finds the members of pod's zonal gang that are in another zone than pod.
func (h history) splits(pod *corev1.Pod, others []*corev1.Pod) (found []violation) {
	g, _ := gangOf(pod)
	if !g.zonal {
		return nil
	}
	for _, other := range others {
		if theirs, _ := gangOf(other); theirs == g && h.zoneOf(other.Spec.NodeName) != h.zoneOf(pod.Spec.NodeName) {
			found = append(found, broke(splitGang, "%s is on %s, and %s on %s",
				pod.Name, pod.Spec.NodeName, other.Name, other.Spec.NodeName))
		}
	}
	return found
}

func (h history) zoneOf(node string) string { return h.domain(node, corev1.LabelTopologyZone) }

// roomForGang lists nodes enough for all the pending members of pod's gang, or none.
func (h history) roomForGang(pod *corev1.Pod) []string {
	g, _ := gangOf(pod)
	members := slices.DeleteFunc(h.gangs()[g], hasLeft)
	if len(members) < g.size {
		return nil
	}
	placementOf := func(node string) string {
		if g.zonal {
			return h.zoneOf(node)
		}
		return "anywhere"
	}
	pending := 0
	taken := sets.New[string]()
	for _, p := range members {
		if p.bound == never {
			pending++
		} else {
			taken.Insert(placementOf(p.object.Spec.NodeName))
		}
	}
	room := map[string][]string{}
	for _, node := range h.roomFor(pod) {
		room[placementOf(node)] = append(room[placementOf(node)], node)
	}
	for _, placement := range slices.Sorted(maps.Keys(room)) {
		if len(room[placement]) >= pending && sets.New(placement).IsSuperset(taken) {
			return room[placement]
		}
	}
	return nil
}

func (s *script) createGang(size int, zonal bool) (members []*corev1.Pod) {
	g := gang{fmt.Sprint("gang-", s.now), size, zonal}
	for range size {
		pod := stamped(s, g.member(s.now))
		s.pods.see(pod, false)
		members = append(members, pod)
	}
	return members
}

// ask records a request to bind pod, made some time ago.
func (s *script) ask(pod *corev1.Pod, node string, ago time.Duration) *corev1.Pod {
	at := time.Now().Add(-ago)
	s.attempts = append(s.attempts, attempt{pod: pod.Name, node: node, start: at, end: at})
	return pod
}

func (s *script) bindMembers(members []*corev1.Pod, nodes ...string) {
	for i, node := range nodes {
		s.bind(s.ask(members[i], node, 0), node)
	}
}

func TestCheckerJudgesGangs(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*script)
		want []rule
	}{
		"all":                {func(s *script) { s.bindMembers(s.createGang(3, false), "a", "b", "c") }, nil},
		"nothing":            {func(s *script) { s.createGang(4, false) }, nil},
		"a part":             {func(s *script) { s.bindMembers(s.createGang(3, false), "a", "b") }, []rule{partialGang}},
		"two on a node":      {func(s *script) { s.bindMembers(s.createGang(2, false), "a", "a") }, []rule{antiAffinity}},
		"a part, if in vain": {func(s *script) { s.ask(s.createGang(2, false)[0], "a", 0) }, []rule{partialGang}},
		"the rest much later": {func(s *script) {
			members := s.createGang(2, false)
			s.bind(s.ask(members[0], "a", time.Minute), "a")
			s.bindMembers(members[1:], "b")
		}, []rule{partialGang}},
		"a slow API server": {func(s *script) {
			members := s.createGang(2, false)
			s.bindMembers(members, "a", "b")
			s.attempts[1].start = time.Now().Add(-time.Minute)
		}, nil},
		"a failed binding": {func(s *script) {
			members := s.createGang(2, false)
			s.ask(members[1], "b", 0)
			s.bindMembers(members, "a")
		}, nil},
		"a leader that dies halfway": {func(s *script) {
			s.bindMembers(s.createGang(2, false), "a")
			s.leaderDeaths = []time.Time{time.Now()}
		}, nil},
		"one zone": {func(s *script) {
			s.nodes.see(stamped(s, zonedNode("d", 0)), false)
			s.bindMembers(s.createGang(2, true), "a", "d")
		}, nil},
		"two zones": {func(s *script) { s.bindMembers(s.createGang(2, true), "a", "b") }, []rule{splitGang}},
	} {
		t.Run(name, func(t *testing.T) { requireVerdict(t, c.play, c.want) })
	}
}

func TestCheckerFindsStrandedGangs(t *testing.T) {
	for name, c := range map[string]struct {
		play     func(*script)
		stranded bool
	}{
		"room for all":      {func(s *script) { s.createGang(4, false) }, true},
		"room for some":     {func(s *script) { s.createGang(5, false) }, false},
		"room for the rest": {func(s *script) { s.bindMembers(s.createGang(4, false), "a", "b") }, true},
		"a member missing":  {func(s *script) { s.delete(s.createGang(2, false)[0]) }, false},
		"room in one zone":  {func(s *script) { s.createGang(2, true) }, true},
		"room in no zone":   {func(s *script) { s.createGang(3, true) }, false},
		"room in its zone":  {func(s *script) { s.bindMembers(s.createGang(2, true), "a") }, true},
		"room in another":   {func(s *script) { s.bindMembers(s.createGang(2, true), "b") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			s.nodes.see(stamped(s, zonedNode("d", 0)), false)
			c.play(s)
			if err := s.stranded(); (err != nil) != c.stranded {
				t.Errorf("the checker found %v, want stranded to be %t", err, c.stranded)
			}
		})
	}
}
