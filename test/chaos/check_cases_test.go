package chaos

import (
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/test/testbed"
)

// script writes a history by hand, on nodes a, b and c in a zone each.
type script struct {
	history
	now int
}

func newScript() *script {
	s := &script{history: newHistory()}
	for zone, name := range []string{"a", "b", "c"} {
		s.nodes.see(stamped(s, zonedNode(name, zone)), false)
	}
	return s
}

func stamped[T metav1.Object](s *script, object T) T {
	s.now++
	object.SetResourceVersion(strconv.Itoa(s.now))
	return object
}

func (s *script) create(a app) *corev1.Pod {
	pod := stamped(s, a.pod(s.now))
	s.pods.see(pod, false)
	return pod
}

func (s *script) bind(pod *corev1.Pod, node string) *corev1.Pod {
	pod.Spec.NodeName = node
	s.pods.see(stamped(s, pod), false)
	return pod
}

func (s *script) place(a app, nodes ...string) (last *corev1.Pod) {
	for _, node := range nodes {
		last = s.bind(s.create(a), node)
	}
	return last
}

func (s *script) intrude(a app, node string) { s.place(a, node).Spec.SchedulerName = anotherScheduler }

func (s *script) bindAsDeposed(pod *corev1.Pod, node string) {
	const scheduler = 7
	s.deposed[scheduler] = time.Now()
	s.attempts = append(s.attempts, attempt{pod.Name, node, time.Now(), time.Now().Add(time.Second), scheduler})
	s.bind(pod, node)
}

func (s *script) delete(pod *corev1.Pod) { s.pods.see(stamped(s, pod), true) }

// withVolume creates a pod whose claim is bound to the only volume of node.
func (s *script) withVolume(node string) *corev1.Pod {
	pod := s.create(db)
	claim, volume := testbed.Claim(claimsOf(pod)[0], localClass), testbed.LocalVolume("disk-"+node, localClass, node)
	claim.Spec.VolumeName, volume.Spec.ClaimRef = volume.Name, &corev1.ObjectReference{Name: claim.Name}
	s.claims.see(stamped(s, claim), false)
	s.seeVolume(stamped(s, volume), false)
	return pod
}

func requireVerdict(t *testing.T, play func(*script), want []rule) {
	t.Helper()
	s := newScript()
	play(s)
	if found := s.violations(); !slices.Equal(slices.Compact(rulesOf(found)), want) {
		t.Errorf("the checker found %v, want %v", found, want)
	}
}

func TestCheckerJudgesEachRule(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*script)
		want []rule
	}{
		"a full node":        {func(s *script) { s.place(heavy, "a", "a"); s.place(batch, "a", "a") }, nil},
		"an overfull node":   {func(s *script) { s.place(heavy, "a", "a"); s.place(batch, "a", "a", "a") }, []rule{resources}},
		"a shared port":      {func(s *script) { s.place(ingress, "a", "b", "a") }, []rule{hostPorts}},
		"a port used again":  {func(s *script) { s.delete(s.place(ingress, "a")); s.place(ingress, "a") }, nil},
		"a clash since gone": {func(s *script) { s.delete(s.place(store, "a", "a")) }, []rule{antiAffinity}},
		"another pod's term": {func(s *script) { s.place(noisy, "a"); s.place(store, "a") }, []rule{antiAffinity}},
		"an earlier intruder": {func(s *script) {
			s.intrude(quorum, "a")
			s.place(quorum, "a")
		}, []rule{antiAffinity}},
		"a racing intruder": {func(s *script) {
			pod := s.create(quorum)
			s.intrude(quorum, "a")
			s.bind(pod, "a")
		}, nil},
		"a deposed leader's late binding": {func(s *script) {
			late := s.create(quorum)
			s.place(quorum, "a")
			s.bindAsDeposed(late, "a")
		}, nil},
		"a clash with a deposed leader's earlier binding": {func(s *script) {
			s.bindAsDeposed(s.create(quorum), "a")
			s.place(quorum, "a")
		}, []rule{antiAffinity}},
		"a late binding to a node that is gone": {func(s *script) {
			s.nodes.see(stamped(s, zonedNode("spot", 0)), false)
			late := s.create(cell)
			s.nodes.see(stamped(s, zonedNode("spot", 0)), true)
			s.place(cell, "a")
			s.bind(late, "spot")
		}, nil},
		"a clash from before the node was gone": {func(s *script) {
			s.nodes.see(stamped(s, zonedNode("spot", 0)), false)
			late := s.create(cell)
			s.place(cell, "a")
			s.nodes.see(stamped(s, zonedNode("spot", 0)), true)
			s.bind(late, "spot")
		}, []rule{antiAffinity}},
		"an even spread":           {func(s *script) { s.place(web, "a", "b", "c", "a") }, nil},
		"a skew since evened":      {func(s *script) { s.place(web, "a", "b", "a", "c") }, []rule{spread}},
		"a skew left by a removal": {func(s *script) { gone := s.place(web, "c"); s.place(web, "a", "b", "a"); s.delete(gone) }, nil},
		"a skew from a failed binding": {func(s *script) {
			assumed := s.pods[s.create(web).Name]
			s.attempts = []attempt{{assumed.object.Name, "c", assumed.createdAt, assumed.createdAt, 0}}
			s.place(web, "a", "b", "a")
		}, nil},
		"a volume at hand":   {func(s *script) { s.bind(s.withVolume("a"), "a") }, nil},
		"a volume elsewhere": {func(s *script) { s.bind(s.withVolume("a"), "b") }, []rule{volumeReach}},
		"a volume shared":    {func(s *script) { s.withVolume("a"); s.withVolume("a") }, []rule{volumeReuse}},
	} {
		t.Run(name, func(t *testing.T) { requireVerdict(t, c.play, c.want) })
	}
}

func TestCheckerFindsRoom(t *testing.T) {
	s := newScript()
	s.place(heavy, "a", "a")
	s.place(store, "b")
	s.place(ingress, "c")
	s.place(web, "a", "b")
	s.seeVolume(stamped(s, testbed.LocalVolume("free", localClass, "b")), false)
	for pod, want := range map[*corev1.Pod][]string{
		s.create(heavy):   {"b", "c"},
		s.create(noisy):   {"a", "c"},
		s.create(ingress): {"a", "b"},
		s.create(web):     {"c"},
		s.create(db):      {"b"},
		s.create(mirror):  nil,
		s.withVolume("c"): {"c"},
	} {
		if got := s.roomFor(pod); !slices.Equal(got, want) {
			t.Errorf("%s fits %v, want %v", pod.Name, got, want)
		}
	}
}
