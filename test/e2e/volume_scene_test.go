package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/test/testbed"
)

// The storage classes of every scene.
const (
	localLate = "local-late" // static, bound when a pod needs it
	localNow  = "local-now"  // static, bound at once
	diskLate  = "disk-late"  // provisioned when a pod needs it
	diskNow   = "disk-now"   // provisioned at once
)

const (
	late = storagev1.VolumeBindingWaitForFirstConsumer
	now  = storagev1.VolumeBindingImmediate
)

// Refusals, as kube-scheduler words them.
const (
	noVolume     = "node(s) didn't find available persistent volumes to bind"
	unboundClaim = "pod has unbound immediate PersistentVolumeClaims"
)

// scene is one volume test's view of the cluster. It has a namespace of its own,
// so that a scheduler that lags cannot take an earlier test's claim for this one's.
type scene struct {
	t         *testing.T
	namespace string
}

// newScene creates the classes and the nodes n1, n2 and so on. When the test ends
// it checks that the service decided, and empties the cluster.
func newScene(t *testing.T, scheduler *testbed.Scheduler, nodes int) scene {
	t.Helper()
	resetAfter(t)
	requireServiceDecides(t, scheduler)
	namespace, err := cluster.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "volumes-"}}, metav1.CreateOptions{})
	must(t, err)

	s := scene{t: t, namespace: namespace.Name}
	s.create(testbed.StaticClass(localLate, late), testbed.StaticClass(localNow, now),
		testbed.ProvisionedClass(diskLate, late), testbed.ProvisionedClass(diskNow, now))
	for i := range nodes {
		s.create(testbed.Node(nodeName(i)))
	}
	return s
}

func nodeName(index int) string { return fmt.Sprint("n", index+1) }

// create puts pods, claims and the claims that volumes are reserved for in the
// scene's namespace.
func (s scene) create(objects ...runtime.Object) {
	s.t.Helper()
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Pod:
			object.Namespace = s.namespace
		case *corev1.PersistentVolumeClaim:
			object.Namespace = s.namespace
		case *corev1.PersistentVolume:
			if object.Spec.ClaimRef != nil {
				object.Spec.ClaimRef.Namespace = s.namespace
			}
		}
	}
	must(s.t, cluster.Create(s.t.Context(), objects...))
}

// offer creates volumes and waits until the controller has made them available.
func (s scene) offer(volumes ...*corev1.PersistentVolume) {
	s.t.Helper()
	for _, pv := range volumes {
		s.create(pv)
	}
	for _, pv := range volumes {
		s.awaitVolume(pv.Name, corev1.VolumeAvailable)
	}
}

func (s scene) deletePod(name string) {
	s.t.Helper()
	must(s.t, cluster.Client.CoreV1().Pods(s.namespace).Delete(s.t.Context(), name, metav1.DeleteOptions{}))
}

func (s scene) claim(name string) *corev1.PersistentVolumeClaim {
	s.t.Helper()
	claim, err := cluster.Client.CoreV1().PersistentVolumeClaims(s.namespace).Get(s.t.Context(), name, metav1.GetOptions{})
	must(s.t, err)
	return claim
}

func (s scene) awaitClaim(name string, phase corev1.PersistentVolumeClaimPhase) {
	s.t.Helper()
	must(s.t, testbed.Eventually(s.t.Context(), func(context.Context) error {
		if got := s.claim(name).Status.Phase; got != phase {
			return fmt.Errorf("claim %s is %s, want %s", name, got, phase)
		}
		return nil
	}))
}

func (s scene) awaitVolume(name string, phase corev1.PersistentVolumePhase) (pv *corev1.PersistentVolume) {
	s.t.Helper()
	must(s.t, testbed.Eventually(s.t.Context(), func(ctx context.Context) (err error) {
		pv, err = cluster.Client.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && pv.Status.Phase != phase {
			return fmt.Errorf("volume %s is %s, want %s", name, pv.Status.Phase, phase)
		}
		return err
	}))
	return pv
}

func (s scene) awaitRefused(pod string, reasons ...string) *corev1.Pod {
	s.t.Helper()
	refused, err := cluster.AwaitRefused(s.t.Context(), s.namespace, pod, reasons...)
	must(s.t, err)
	return refused
}

// awaitBound returns the pod's node, having checked that the pod could start
// there: each claim already has a volume, its own, that the node reaches.
func (s scene) awaitBound(name string) string {
	s.t.Helper()
	pod, err := cluster.AwaitBound(s.t.Context(), s.namespace, name)
	must(s.t, err)
	node, err := cluster.Client.CoreV1().Nodes().Get(s.t.Context(), pod.Spec.NodeName, metav1.GetOptions{})
	must(s.t, err)
	for _, mount := range pod.Spec.Volumes {
		if mount.PersistentVolumeClaim == nil {
			continue
		}
		claim := s.claim(mount.PersistentVolumeClaim.ClaimName)
		if claim.Spec.VolumeName == "" {
			s.t.Fatalf("pod %s was bound before its claim %s", name, claim.Name)
		}
		s.awaitClaim(claim.Name, corev1.ClaimBound)
		pv := s.awaitVolume(claim.Spec.VolumeName, corev1.VolumeBound)
		if pv.Spec.ClaimRef.UID != claim.UID {
			s.t.Errorf("claim %s has volume %s, which belongs to %s", claim.Name, pv.Name, pv.Spec.ClaimRef.Name)
		}
		if err := volume.CheckNodeAffinity(pv, node.Labels); err != nil {
			s.t.Errorf("pod %s is on %s, out of reach of volume %s: %v", name, node.Name, pv.Name, err)
		}
	}
	return node.Name
}

func (s scene) awaitBoundTo(pod, want string) {
	s.t.Helper()
	if got := s.awaitBound(pod); got != want {
		s.t.Errorf("pod %s is on %s, want %s", pod, got, want)
	}
}

// wantSelectedNode checks which node, if any, the claim's volume was ordered for.
func (s scene) wantSelectedNode(claim, want string) {
	s.t.Helper()
	if got := s.claim(claim).Annotations[volume.AnnSelectedNode]; got != want {
		s.t.Errorf("claim %s has selected node %q, want %q", claim, got, want)
	}
}

func reservedFor(claim string, pv *corev1.PersistentVolume) *corev1.PersistentVolume {
	pv.Spec.ClaimRef = &corev1.ObjectReference{Name: claim}
	return pv
}

func asksFor(pv string, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	claim.Spec.VolumeName = pv
	return claim
}

func resized(size string, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse(size)
	return claim
}

func selecting(node string, pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	return pod
}

// gate holds up a component at a known point, so that a test can act meanwhile.
type gate struct {
	arrivals atomic.Int64
	opened   chan struct{}
	open     func()
}

func newGate() *gate {
	opened := make(chan struct{})
	return &gate{opened: opened, open: sync.OnceFunc(func() { close(opened) })}
}

func (g *gate) pass(ctx context.Context) error {
	g.arrivals.Add(1)
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *gate) await(t *testing.T, arrivals int64) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		if got := g.arrivals.Load(); got < arrivals {
			return fmt.Errorf("%d of %d have reached the gate", got, arrivals)
		}
		return nil
	}))
}

// holdProvisioning makes no volume until the gate opens.
func holdProvisioning() *gate {
	g := newGate()
	cluster.SetBackend(func(ctx context.Context, _ *corev1.PersistentVolumeClaim) error { return g.pass(ctx) })
	return g
}
