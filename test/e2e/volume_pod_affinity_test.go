package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/test/testbed"
)

const replicas = 10

func TestVolumesWithPodAffinity(t *testing.T) {
	scheduler := startBerth(t, testbed.SchedulerOptions{})
	sameHost := []corev1.PodAffinityTerm{{
		LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": "db"}),
		TopologyKey:   corev1.LabelHostname,
	}}
	apart := &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: sameHost}}
	together := &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: sameHost}}

	for name, c := range map[string]struct{ nodes, volumesOnN1 int }{
		"replicas keep apart although one node has most volumes": {nodes: replicas, volumesOnN1: 10 * replicas},
		"replicas keep apart on a hundred nodes":                 {nodes: 10 * replicas, volumesOnN1: replicas},
	} {
		t.Run(name, func(t *testing.T) {
			s := newLopsidedScene(t, scheduler, c.nodes, c.volumesOnN1)
			if nodes := s.placeReplicas(apart); nodes.Len() != replicas {
				t.Errorf("%d replicas share the nodes %v", replicas, sets.List(nodes))
			}
		})
	}

	t.Run("replicas keep together although every node has a volume", func(t *testing.T) {
		s := newLopsidedScene(t, scheduler, 10*replicas, replicas)
		// Left free, the first replica could pick a node with no volume for the second.
		primary := testbed.Pod("primary")
		primary.Labels = map[string]string{"app": "db"}
		s.create(selecting("n1", primary))
		s.awaitBoundTo("primary", "n1")
		if nodes := s.placeReplicas(together); !nodes.Equal(sets.New("n1")) {
			t.Errorf("replicas are on %v, want n1 alone", sets.List(nodes))
		}
	})
}

// newLopsidedScene has many volumes on n1 and one on each other node.
func newLopsidedScene(t *testing.T, scheduler *testbed.Scheduler, nodes, volumesOnN1 int) scene {
	t.Helper()
	s := newScene(t, scheduler, nodes)
	var volumes volumeList
	for i := range volumesOnN1 {
		volumes = append(volumes, testbed.LocalVolume(fmt.Sprint("n1-ssd-", i), localLate, "n1"))
	}
	for i := 1; i < nodes; i++ {
		volumes = append(volumes, testbed.LocalVolume(nodeName(i)+"-ssd", localLate, nodeName(i)))
	}
	s.offer(volumes...)
	return s
}

// placeReplicas returns the nodes of pods that have a claim each and affinity for their kind.
func (s scene) placeReplicas(affinity *corev1.Affinity) sets.Set[string] {
	s.t.Helper()
	for i := range replicas {
		name := fmt.Sprint("db-", i)
		pod := testbed.Pod(name, name)
		pod.Labels = map[string]string{"app": "db"}
		pod.Spec.Affinity = affinity
		s.create(testbed.Claim(name, localLate), pod)
	}
	nodes := sets.New[string]()
	for i := range replicas {
		nodes.Insert(s.awaitBound(fmt.Sprint("db-", i)))
	}
	return nodes
}
