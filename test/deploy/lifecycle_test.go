package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/test/testbed"
)

const (
	cyclesMetric    = "berth_shim_cycles_total"
	connectedMetric = "berth_shim_connected"
	leaderMetric    = "leader_election_master_status"
	// patient keeps a busy machine from handing cycles to the standby.
	patient = "scheduler.extraArgs={--berth-timeout=20s}"
)

// TestLifecycle follows docs/operating.md from installing to removing.
func TestLifecycle(t *testing.T) {
	c := useCluster(t)
	must(t, c.Create(t.Context(), testbed.StaticClass("local", storagev1.VolumeBindingWaitForFirstConsumer)))
	notes := c.helm(t, "install", namespace, chart, "--set", patient)
	if !strings.Contains(notes, "shadow mode") {
		t.Errorf("the notes are:\n%s", notes)
	}
	c.issueCertificates(t)
	service := c.startService(t)

	var exported model.Vector
	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	step("shadow", func(t *testing.T) { exported = c.shadow(t, service) })
	t.Run("roles", c.checkRoles)
	t.Run("flow control", c.checkFlowControl)
	t.Run("kinds", c.checkEveryKindIsReadable)
	t.Run("reader", func(t *testing.T) { c.checkReader(t, service) })
	step("enforce", func(t *testing.T) {
		c.helm(t, "upgrade", namespace, chart, "--reuse-values", "--set", "scheduler.mode=enforce")
		exported = slices.Concat(exported, c.enforce(t, service), service.awaitMetric(t, "berth_ready"))
	})
	t.Run("monitoring", func(t *testing.T) { checkMonitoring(t, exported) })
	step("delayed cache", func(t *testing.T) { c.delayCache(t, service) })
	step("adopt", c.adopt)
	step("replace", func(t *testing.T) { c.replace(t, service) })
	service.Stop()
	step("remove", c.remove)
}

// createPodWithClaim creates a pod for the chart's scheduler, which needs a local volume.
func (c cluster) createPodWithClaim(t *testing.T, name string) {
	t.Helper()
	pod := testbed.Pod(name, name)
	pod.Spec.SchedulerName = "berth"
	must(t, c.Create(t.Context(), testbed.Claim(name, "local"), pod))
}

// awaitOnVolume waits until the pod is on node, and its claim bound to the volume of its name.
func (c cluster) awaitOnVolume(t *testing.T, name, node string) {
	t.Helper()
	pod, err := c.AwaitBound(t.Context(), metav1.NamespaceDefault, name)
	must(t, err)
	claim, err := c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).
		Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	if pod.Spec.NodeName != node || claim.Spec.VolumeName != name {
		t.Errorf("the pod is on %q with the volume %q; want %q and %q",
			pod.Spec.NodeName, claim.Spec.VolumeName, node, name)
	}
}

func (c cluster) shadow(t *testing.T, service *pod) model.Vector {
	scheduler := c.startScheduler(t, service)
	must(t, c.Create(t.Context(), testbed.LocalVolume("first", "local", "n1")))
	c.createPodWithClaim(t, "first")
	c.awaitOnVolume(t, "first", "n1")

	// That review may have raced with the volume's events. This pod has no such excuse.
	misfit := testbed.Pod("misfit")
	misfit.Spec.SchedulerName = "berth"
	misfit.Spec.NodeSelector = map[string]string{"absent": "label"}
	must(t, c.Create(t.Context(), misfit))
	samples := scheduler.awaitMetric(t, "berth_shim_shadow_reviews_total", "outcome", "agreed")
	shadowed := total(samples, cyclesMetric, "reason", "shadow")
	cycles := total(samples, cyclesMetric)
	if shadowed == 0 || shadowed != cycles {
		t.Errorf("%v of %v cycles were in shadow mode", shadowed, cycles)
	}
	if limit := total(service.awaitMetric(t, "berth_ready"), "go_gc_gomemlimit_bytes"); limit != 1843<<20 {
		t.Errorf("the service's GOMEMLIMIT is %v; want 90%% of 2Gi", limit)
	}
	c.checkMetricsAccess(t, scheduler)
	c.checkReportedFlags(t, scheduler)
	return samples
}

// enforce runs both of the chart's schedulers, and has the second take over.
func (c cluster) enforce(t *testing.T, service *pod) model.Vector {
	leader := c.startScheduler(t, service)
	leader.awaitMetric(t, leaderMetric, "name", "kube-scheduler")
	follower := c.startScheduler(t, service)
	lease, err := c.Client.CoordinationV1().Leases(namespace).Get(t.Context(), "berth-scheduler", metav1.GetOptions{})
	must(t, err)
	followerLeads := total(follower.awaitMetric(t, connectedMetric), leaderMetric) != 0
	if ptr.Deref(lease.Spec.HolderIdentity, "") == "" || followerLeads {
		t.Errorf("want one leader, on the chart's lease: %v", lease.Spec)
	}
	leader.Stop()

	c.createPodWithClaim(t, "second")
	_, err = c.AwaitRefused(t.Context(), metav1.NamespaceDefault, "second", "didn't find available persistent volumes")
	must(t, err)
	must(t, c.Create(t.Context(), testbed.LocalVolume("second", "local", "n2")))
	c.awaitOnVolume(t, "second", "n2")

	return requireServiceDecided(t, follower)
}

// delayCache checks that a follower with no cache is ready, as a rollout needs, and can take over.
func (c cluster) delayCache(t *testing.T, service *pod) {
	c.helm(t, "upgrade", namespace, chart, "--reuse-values", "--set", "config.delayCacheUntilActive=true")
	leader := c.startScheduler(t, service)
	leader.awaitMetric(t, leaderMetric)
	follower := c.startScheduler(t, service)
	if total(follower.awaitMetric(t, connectedMetric), leaderMetric) != 0 {
		t.Error("both schedulers lead")
	}
	leader.Stop()

	must(t, c.Create(t.Context(), testbed.LocalVolume("third", "local", "n1")))
	c.createPodWithClaim(t, "third")
	c.awaitOnVolume(t, "third", "n1")
	requireServiceDecided(t, follower)
}

func requireServiceDecided(t *testing.T, scheduler *pod) model.Vector {
	t.Helper()
	samples := scheduler.awaitMetric(t, cyclesMetric, "decider", "service")
	if others := total(samples, cyclesMetric) - total(samples, cyclesMetric, "decider", "service"); others > 0 {
		t.Errorf("the service did not decide %v cycles (see %s)", others, scheduler.Log)
	}
	return samples
}

func (c cluster) adopt(t *testing.T) {
	chosen := map[string]string{"scheduler": "berth"}
	c.createNamespace(t, "shop", chosen)
	c.helm(t, "upgrade", namespace, chart, "--reuse-values", "--set", "scheduler.adopt.enabled=true",
		"--set", "scheduler.adopt.namespaceSelector.matchLabels.scheduler=berth")
	c.awaitSchedulerName(t, "shop", corev1.PodSpec{}, "berth")
	c.awaitSchedulerName(t, metav1.NamespaceDefault, corev1.PodSpec{}, corev1.DefaultSchedulerName)

	c.helm(t, "upgrade", namespace, chart, "--reset-values", "--set", "scheduler.adopt.enabled=true")
	c.awaitSchedulerName(t, metav1.NamespaceDefault, corev1.PodSpec{}, "berth")
	c.awaitSchedulerName(t, "shop", corev1.PodSpec{SchedulerName: "batch"}, "batch")
	c.awaitSchedulerName(t, "shop", corev1.PodSpec{NodeName: "n1"}, corev1.DefaultSchedulerName)
	c.awaitSchedulerName(t, "shop", corev1.PodSpec{PriorityClassName: "system-node-critical"}, corev1.DefaultSchedulerName)
	c.awaitSchedulerName(t, metav1.NamespaceSystem, corev1.PodSpec{}, corev1.DefaultSchedulerName)
	c.replica(t, "berth-scheduler") // fails if it is adopted
}

func (c cluster) awaitSchedulerName(t *testing.T, namespace string, spec corev1.PodSpec, want string) {
	t.Helper()
	pod := testbed.Pod("web")
	spec.Containers = pod.Spec.Containers
	pod.Spec = spec
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		admitted, err := c.admit(ctx, namespace, pod)
		if err == nil && admitted.Spec.SchedulerName != want {
			err = fmt.Errorf("the pod goes to %q; want %q", admitted.Spec.SchedulerName, want)
		}
		return err
	}))
}

func (c cluster) replace(t *testing.T, service *pod) {
	c.scheduledBy = "bootstrap-scheduler"
	c.helm(t, "upgrade", namespace, chart, "--reuse-values", "--set", patient,
		"--set", "scheduledBy=bootstrap-scheduler,scheduler.mode=enforce",
		"--set", "config.profiles[0].schedulerName=berth,config.profiles[1].schedulerName=default-scheduler")
	scheduler := c.startScheduler(t, service)
	ordinary := testbed.Pod("ordinary")
	ordinary.Namespace = metav1.NamespaceSystem // which is not adopted
	must(t, c.Create(t.Context(), ordinary))
	_, err := c.AwaitBound(t.Context(), ordinary.Namespace, ordinary.Name)
	must(t, err)
	requireServiceDecided(t, scheduler)
}

func (c cluster) remove(t *testing.T) {
	c.helm(t, "uninstall", namespace)
	for _, object := range render(t, "scheduler: {adopt: {enabled: true}}") {
		_, err := c.resource(t, object).Get(t.Context(), object.GetName(), metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			t.Errorf("%s %s is left behind: %v", object.GetKind(), object.GetName(), err)
		}
	}
	c.awaitSchedulerName(t, "shop", corev1.PodSpec{}, corev1.DefaultSchedulerName)
}
