package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/test/testbed"
)

const (
	// Lasting nodes hold the volumes and keep every zone in being. Spot nodes come and go.
	lastingNodes, volumesPerNode = 9, 2
	spotPrefix, mostSpotNodes    = "spot-", 3
	// backlog is how many pods the workload tries to keep pending.
	backlog = 12
	// One run of pods in urgentOneIn may preempt.
	urgentOneIn = 3
	// A gang starts or ends at one step in gangOneIn.
	gangOneIn = 8
	stepTime  = 100 * time.Millisecond
)

// workload keeps a cluster full and changing. Only one goroutine may use it at a time.
type workload struct {
	recorder *recorder
	random   *rand.Rand
	serial   int
	cells    int
	// stop ends the churn. It is nil while there is none.
	stop func() error
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (w *workload) next() int {
	w.serial++
	return w.serial
}

func (w *workload) build(ctx context.Context) error {
	class := testbed.StaticClass(localClass, storagev1.VolumeBindingWaitForFirstConsumer)
	err := cluster.Create(ctx, class, urgent.DeepCopy(), steady.DeepCopy())
	for _, a := range apps {
		err = errors.Join(err, cluster.Create(ctx, a.replicaSet()))
	}
	for i := range lastingNodes {
		node := zonedNode(fmt.Sprint("node-", i), i)
		err = errors.Join(err, cluster.Create(ctx, node))
		for range volumesPerNode {
			err = errors.Join(err, w.addVolume(ctx, node.Name))
		}
	}
	return errors.Join(err, addDevices(ctx))
}

func (w *workload) addVolume(ctx context.Context, node string) error {
	return cluster.Create(ctx, testbed.LocalVolume(fmt.Sprint("disk-", w.next()), localClass, node))
}

// churn changes the cluster until pause is called.
func (w *workload) churn(ctx context.Context) {
	stopping := make(chan struct{})
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			select {
			case <-stopping:
				ended <- nil
				return
			case <-time.After(stepTime):
				err = w.step(ctx, w.recorder.soFar())
			}
		}
		ended <- fmt.Errorf("the workload: %w", err)
	}()
	w.stop = func() error {
		close(stopping)
		return <-ended
	}
}

// pause lets the present step finish, and returns the error that ended the churn, if one did.
func (w *workload) pause() error {
	if w.stop == nil {
		return nil
	}
	defer func() { w.stop = nil }()
	return w.stop()
}

func (w *workload) step(ctx context.Context, h history) error {
	if err := errors.Join(w.tidy(ctx, h), w.trickle(ctx, h), w.promote(ctx, h)); err != nil {
		return err
	}
	if withGangs() && w.random.IntN(gangOneIn) == 0 {
		if err := w.turnGang(ctx, h); err != nil {
			return err
		}
	}
	switch roll := w.random.IntN(100); {
	case roll < 4:
		return w.turnSpotNode(ctx, h)
	case roll < 20:
		return w.intrude(ctx, h)
	case roll < 26:
		return w.rollOut(ctx, h, pick(w.random, apps))
	case roll < 36 || len(h.pending()) > backlog:
		return w.shrink(ctx, h)
	default:
		return w.grow(ctx, h, pick(w.random, apps), 1+w.random.IntN(8))
	}
}

// trickle replaces the oldest cell with a new one. Another scheduler starts every other cohort.
func (w *workload) trickle(ctx context.Context, h history) error {
	pod, oldest := cellPod(w.cells), cellPod(w.cells-cell.most)
	intrudes := w.cells%(2*zones) == 0
	w.cells++
	if w.cells > cell.most {
		if err := deletePod(ctx, oldest); err != nil {
			return err
		}
	}
	if nodes := slices.DeleteFunc(h.roomFor(pod), isSpot); intrudes && len(nodes) > 0 {
		return placeAsAnother(ctx, pod, pick(w.random, nodes))
	}
	return createPod(ctx, pod)
}

// promote now and then replaces a pod that fits nowhere with an urgent one, which has to preempt.
func (w *workload) promote(ctx context.Context, h history) error {
	a := pick(w.random, apps)
	for _, pod := range podsOf(h, a) {
		if pod.Spec.NodeName == "" && pod.Spec.PriorityClassName == "" && !foreign(pod) && len(h.roomFor(pod)) == 0 {
			replacement := a.pod(w.next())
			replacement.Spec.PriorityClassName = urgent.Name
			return errors.Join(deletePod(ctx, pod), createPod(ctx, replacement))
		}
	}
	return nil
}

func (w *workload) grow(ctx context.Context, h history, a app, count int) error {
	return w.addRun(ctx, a, min(count, a.most-len(podsOf(h, a))))
}

// addRun creates identical pods all at once, so that they queue behind each other.
func (w *workload) addRun(ctx context.Context, a app, count int) error {
	var class string
	switch {
	case a.claims > 0 || a.devices > 0:
		class = steady.Name
	case w.random.IntN(urgentOneIn) == 0:
		class = urgent.Name
	}
	var run errgroup.Group
	for range count {
		pod := a.pod(w.next())
		pod.Spec.PriorityClassName = class
		run.Go(func() error { return createPod(ctx, pod) })
	}
	return run.Wait()
}

// rollOut replaces all of an app's pods.
func (w *workload) rollOut(ctx context.Context, h history, a app) error {
	var deletions errgroup.Group
	pods := podsOf(h, a)
	for _, pod := range pods {
		deletions.Go(func() error { return deletePod(ctx, pod) })
	}
	return errors.Join(deletions.Wait(), w.addRun(ctx, a, min(len(pods), a.most)))
}

func podsOf(h history, a app) []*corev1.Pod {
	return slices.DeleteFunc(h.pods.present(), func(pod *corev1.Pod) bool { return pod.Labels[appLabel] != a.name })
}

// shrink deletes some of an app's pods, bound or not.
func (w *workload) shrink(ctx context.Context, h history) (err error) {
	pods := podsOf(h, pick(w.random, apps))
	for range min(1+w.random.IntN(5), len(pods)) {
		err = errors.Join(err, deletePod(ctx, pick(w.random, pods)))
	}
	return err
}

// intrude has another scheduler place a pod, then adds pods that must heed it.
// Only the barrier tells a lagging service of it.
func (w *workload) intrude(ctx context.Context, h history) error {
	// No host ports: kube-scheduler keeps a node's as a set. If a race books one
	// twice, the first pod to leave frees it, and the standby books it again.
	a := pick(w.random, []app{heavy, store, quorum, web})
	pod := a.pod(w.next())
	// The scheduler could hear of the pod before it hears of a new node.
	nodes := slices.DeleteFunc(h.roomFor(pod), isSpot)
	if len(nodes) == 0 {
		return nil
	}
	return errors.Join(placeAsAnother(ctx, pod, pick(w.random, nodes)), w.grow(ctx, h, a, 2))
}

func placeAsAnother(ctx context.Context, pod *corev1.Pod, node string) error {
	pod.Spec.SchedulerName = anotherScheduler
	if err := createPod(ctx, pod); err != nil {
		return err
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}
	return cluster.Client.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{})
}

func isSpot(node string) bool { return strings.HasPrefix(node, spotPrefix) }

func (w *workload) turnSpotNode(ctx context.Context, h history) error {
	spot := slices.DeleteFunc(h.nodes.present(), func(node *corev1.Node) bool { return !isSpot(node.Name) })
	if w.random.IntN(mostSpotNodes) < len(spot) {
		return unlessGone(cluster.Client.CoreV1().Nodes().Delete(ctx, pick(w.random, spot).Name, metav1.DeleteOptions{}))
	}
	return cluster.Create(ctx, zonedNode(fmt.Sprint(spotPrefix, w.next()), w.random.IntN(zones)))
}

// tidy does the work of controllers that the testbed lacks. It deletes broken gangs, the pods
// of nodes that are gone and the ResourceClaims of pods that are, and replaces released volumes.
func (w *workload) tidy(ctx context.Context, h history) error {
	err := errors.Join(collectClaims(ctx, h), endBrokenGangs(ctx, h))
	for _, pod := range h.placed() {
		if node, known := h.nodes[pod.Spec.NodeName]; known && node.left != never {
			err = errors.Join(err, deletePod(ctx, pod))
		}
	}
	for _, volume := range h.volumes.present() {
		if volume.Status.Phase != corev1.VolumeReleased {
			continue
		}
		deleted := cluster.Client.CoreV1().PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{})
		err = errors.Join(err, unlessGone(deleted))
		if deleted == nil {
			err = errors.Join(err, w.addVolume(ctx, hostOf(volume)))
		}
	}
	return err
}

// createPod creates its claims too. It sends protobuf, which costs the API server far less than JSON.
func createPod(ctx context.Context, pod *corev1.Pod) error {
	core := cluster.Client.CoreV1()
	for _, claim := range claimsOf(pod) {
		_, err := core.PersistentVolumeClaims(pod.Namespace).Create(ctx, testbed.Claim(claim, localClass), metav1.CreateOptions{})
		if err != nil {
			return err
		}
	}
	return errorOf(core.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}))
}

func deletePod(ctx context.Context, pod *corev1.Pod) error {
	core := cluster.Client.CoreV1()
	err := unlessGone(core.Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
	for _, claim := range claimsOf(pod) {
		err = errors.Join(err, unlessGone(core.PersistentVolumeClaims(pod.Namespace).Delete(ctx, claim, metav1.DeleteOptions{})))
	}
	return err
}

// unlessGone forgives a second deletion, since the history runs a moment behind.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
