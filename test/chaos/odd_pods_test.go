package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/test/testbed"
)

const (
	// Odd pods stay out of the history. They request nothing, so they take no room from those in it.
	oddNamespace = metav1.NamespacePublic
	// highPriority is a class that every cluster has.
	highPriority = "system-cluster-critical"
)

// oddities are contents that the API server accepts and that a parser may not.
var oddities = []func(*corev1.Pod){
	func(pod *corev1.Pod) {
		huge := &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("1e102"))}
		testbed.Mount(pod, "scratch", corev1.VolumeSource{EmptyDir: huge})
	},
	func(pod *corev1.Pod) { prefer(pod, corev1.NodeSelectorOpGt, "1.5") },
	func(pod *corev1.Pod) { prefer(pod, corev1.NodeSelectorOpIn, "not valid!") },
}

func prefer(pod *corev1.Pod, operator corev1.NodeSelectorOperator, value string) {
	requirement := corev1.NodeSelectorRequirement{Key: "generation", Operator: operator, Values: []string{value}}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight:     1,
			Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}},
		}},
	}}
}

// oddPod fits one node only, since kube-scheduler fails to score some oddities.
func oddPod(role string, oddity int, hostPort int32) *corev1.Pod {
	pod := testbed.Pod(fmt.Sprint(role, "-", oddity))
	pod.Namespace = oddNamespace
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: fmt.Sprint("node-", oddity)}
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: hostPort, HostPort: hostPort}}
	oddities[oddity](pod)
	return pod
}

// replayOddPods has a pod of each oddity assumed and another nominated, and then
// makes the leader replay them to each replica. The service must go on deciding.
func (s *saboteur) replayOddPods(ctx context.Context) error {
	isOdd := func(w write) bool { return w.namespace == oddNamespace }
	release := s.binds.single(isOdd, held)
	defer release()

	var assumed, victims, preemptors []*corev1.Pod
	for oddity := range oddities {
		assumed = append(assumed, oddPod("assumed", oddity, 9000))
		// The finalizer keeps the victim on its port, and so the preemptor nominated.
		victim := oddPod("victim", oddity, 9001)
		victim.Spec.NodeName = victim.Spec.NodeSelector[corev1.LabelHostname]
		victim.Finalizers = []string{"example.com/slow"}
		victims = append(victims, victim)
		preemptor := oddPod("preemptor", oddity, 9001)
		preemptor.Spec.PriorityClassName = highPriority
		preemptors = append(preemptors, preemptor)
	}
	all := slices.Concat(victims, assumed, preemptors)

	if err := forEach(ctx, all, createPod); err != nil {
		return err
	}
	if err := forEach(ctx, preemptors, awaitNominated); err != nil {
		return err
	}
	if err := s.binds.awaitWrites(ctx, len(assumed), isOdd); err != nil {
		return err
	}
	for range s.replicas {
		undo := s.swap()
		err := s.awaitServiceDecisions(ctx)
		undo()
		if err != nil {
			return fmt.Errorf("with odd pods to replay: %w", err)
		}
	}

	release()
	if err := forEach(ctx, victims, removeFinalizers); err != nil {
		return err
	}
	if err := forEach(ctx, slices.Concat(assumed, preemptors), awaitBound); err != nil {
		return err
	}
	return forEach(ctx, all, deletePod)
}

// awaitServiceDecisions waits for more cycles than a stream that has ended could still answer.
func (s *saboteur) awaitServiceDecisions(ctx context.Context) error {
	const enough = 5
	places := func() int { return s.replicas[0].endpoint.seen().places + s.replicas[1].endpoint.seen().places }
	before, err := s.cycles(ctx)
	if err != nil {
		return err
	}
	placesBefore := places()
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		if answered := places() - placesBefore; answered < enough { // This is far cheaper than metrics.
			return fmt.Errorf("the service has stopped deciding, after %d answers", answered)
		}
		now, err := s.cycles(ctx)
		if err == nil && now.Service < before.Service+enough {
			return fmt.Errorf("the service has stopped deciding: cycles went from %+v to %+v", before, now)
		}
		return err
	})
}

func forEach(ctx context.Context, pods []*corev1.Pod, do func(context.Context, *corev1.Pod) error) error {
	for _, pod := range pods {
		if err := do(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

func awaitBound(ctx context.Context, pod *corev1.Pod) error {
	_, err := cluster.AwaitBound(ctx, pod.Namespace, pod.Name)
	return err
}

func awaitNominated(ctx context.Context, pod *corev1.Pod) error {
	_, err := cluster.AwaitPod(ctx, pod.Namespace, pod.Name, func(pod *corev1.Pod) error {
		if pod.Status.NominatedNodeName == "" {
			return errors.New("it is not nominated: " + testbed.Scheduled(pod).Message)
		}
		return nil
	})
	return err
}

const noFinalizers = `{"metadata":{"finalizers":null}}`

func removeFinalizers(ctx context.Context, pod *corev1.Pod) error {
	pods := cluster.Client.CoreV1().Pods(pod.Namespace)
	_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(noFinalizers), metav1.PatchOptions{})
	return err
}
