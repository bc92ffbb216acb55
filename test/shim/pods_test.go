package shim

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/test/testbed"
)

// node has 4 CPUs. Its labels are given as key, value, key, value.
func node(name string, labels ...string) *corev1.Node {
	n := testbed.Node(name)
	for i := 0; i < len(labels); i += 2 {
		n.Labels[labels[i]] = labels[i+1]
	}
	return n
}

func offering(n *corev1.Node, name corev1.ResourceName, amount string) *corev1.Node {
	n.Status.Capacity[name], n.Status.Allocatable[name] = resource.MustParse(amount), resource.MustParse(amount)
	return n
}

type trait func(*corev1.Pod)

// pod vanishes as soon as it is deleted, unless it is lingering.
func pod(name, cpu string, traits ...trait) *corev1.Pod {
	p := testbed.Pod(name)
	p.Spec.TerminationGracePeriodSeconds = ptr.To[int64](0)
	p.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	for _, apply := range traits {
		apply(p)
	}
	return p
}

func lingering(p *corev1.Pod)     { p.Spec.TerminationGracePeriodSeconds = ptr.To[int64](600) }
func neverPreempts(p *corev1.Pod) { p.Spec.PreemptionPolicy = ptr.To(corev1.PreemptNever) }

func on(node string) trait       { return func(p *corev1.Pod) { p.Spec.NodeName = node } }
func priority(value int32) trait { return func(p *corev1.Pod) { p.Spec.Priority = &value } }
func profiled(name string) trait { return func(p *corev1.Pod) { p.Spec.SchedulerName = name } }

func app(name string) trait {
	return func(p *corev1.Pod) { p.Labels = map[string]string{"app": name} }
}

func selecting(key, value string) trait {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func mounting(claims ...string) trait {
	return func(p *corev1.Pod) {
		model := testbed.Pod("", claims...)
		p.Spec.Volumes = model.Spec.Volumes
		p.Spec.Containers[0].VolumeMounts = model.Spec.Containers[0].VolumeMounts
	}
}

func wanting(name corev1.ResourceName, amount string) trait {
	return func(p *corev1.Pod) {
		resources := &p.Spec.Containers[0].Resources
		resources.Requests[name] = resource.MustParse(amount)
		resources.Limits = corev1.ResourceList{name: resource.MustParse(amount)}
	}
}

// service selects the pods of an app.
func service(app string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": app}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

const sameRack = `
profiles:
- plugins: {multiPoint: {enabled: [{name: ServiceAffinity}]}}
  pluginConfig: [{name: ServiceAffinity, args: {affinityLabels: [rack]}}]
`

// pinnedClaim is bound to a volume that names its node by field. Only
// VolumeSafety honours that.
func pinnedClaim(name, node string) (runtime.Object, runtime.Object) {
	volume, claim := testbed.LocalVolume(name, "local", node), testbed.Claim(name, "local")
	volume.Spec.NodeAffinity.Required = nodeNamed(node)
	claim.Spec.VolumeName, claim.Annotations = name, map[string]string{storagehelpers.AnnBindCompleted: "yes"}
	return volume, claim
}

func nodeNamed(name string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}},
	}}}
}

func pods() corev1client.PodInterface { return cluster.Client.CoreV1().Pods(metav1.NamespaceDefault) }

func getPod(t *testing.T, name string) *corev1.Pod {
	t.Helper()
	p, err := pods().Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return p
}

func deletePod(t *testing.T, name string) {
	t.Helper()
	must(t, pods().Delete(t.Context(), name, *metav1.NewDeleteOptions(0)))
}

func patchNode(t *testing.T, name, patch string, subresource ...string) {
	t.Helper()
	_, err := cluster.Client.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	must(t, err)
}

func awaitPod(t *testing.T, name string, check func(*corev1.Pod) error) *corev1.Pod {
	t.Helper()
	p, err := cluster.AwaitPod(t.Context(), metav1.NamespaceDefault, name, check)
	must(t, err)
	return p
}

func awaitBound(t *testing.T, name string) (node string) {
	t.Helper()
	p, err := cluster.AwaitBound(t.Context(), metav1.NamespaceDefault, name)
	must(t, err)
	return p.Spec.NodeName
}

func awaitBoundTo(t *testing.T, name, want string) {
	t.Helper()
	if got := awaitBound(t, name); got != want {
		t.Errorf("%s is on %s, want %s", name, got, want)
	}
}

func awaitRefused(t *testing.T, name string, reasons ...string) *corev1.Pod {
	t.Helper()
	p, err := cluster.AwaitRefused(t.Context(), metav1.NamespaceDefault, name, reasons...)
	must(t, err)
	return p
}

func awaitNominated(t *testing.T, name, want string) {
	t.Helper()
	awaitPod(t, name, func(p *corev1.Pod) error {
		if p.Status.NominatedNodeName != want {
			return fmt.Errorf("its nominated node is %q, want %q", p.Status.NominatedNodeName, want)
		}
		return nil
	})
}

// awaitHeld waits until a pod's cycle has ended in an error that says why.
func awaitHeld(t *testing.T, name, why string) {
	t.Helper()
	awaitPod(t, name, func(p *corev1.Pod) error {
		if c := testbed.Scheduled(p); c.Reason != corev1.PodReasonSchedulerError || !strings.Contains(c.Message, why) {
			return fmt.Errorf("its condition is %s %q, want an error with %q", c.Reason, c.Message, why)
		}
		return nil
	})
}

// wantEvicted checks which of the named pods are gone or going.
func wantEvicted(t *testing.T, among []string, want ...string) {
	t.Helper()
	var evicted []string
	for _, name := range among {
		p, err := pods().Get(t.Context(), name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			must(t, err)
		}
		if err != nil || p.DeletionTimestamp != nil {
			evicted = append(evicted, name)
		}
	}
	wantNames(t, "evicted pods", evicted, want)
}
