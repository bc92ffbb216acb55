// Package admission tests the admission of simulations against an API server's.
package admission

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/simulation"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/watch"
	"github.com/berth-sched/berth/test/testbed"
)

var seeds = flag.Int("seeds", 20, "Number of namespaces to draw.")

var cluster *testbed.Cluster

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

func TestMain(m *testing.M) {
	var err error
	cluster, err = testbed.Start(context.Background(), testbed.Options{NoControllers: true})
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(cluster.Finish(m.Run()))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSimulationsAdmitWhatAnAPIServerDoes(t *testing.T) {
	const podsPerSeed, replicas = 5, 3
	createClasses(t)
	outcomes := map[int]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := drawer{rand.New(rand.NewPCG(uint64(seed), 0))} //nolint:gosec // The test must repeat.
			namespace := fmt.Sprint("seed-", seed)
			createNamespace(t, d, namespace)
			for i := range podsPerSeed {
				pod := d.pod(namespace, fmt.Sprintf("p%d-", i))
				before := load(t, d.IntN(2) == 0)
				stored, refusal := create(t, pod, replicas)
				outcomes[len(stored)]++
				compare(t, before, pod, replicas, stored, refusal)
			}
		})
	}
	t.Logf("pods by the replicas that were admitted: %v", outcomes)
	if outcomes[0] == 0 || outcomes[1]+outcomes[2] == 0 || outcomes[replicas] == 0 {
		t.Errorf("the draws do not cover none, some and all: %v", outcomes)
	}
}

func createClasses(t *testing.T) {
	t.Helper()
	check(t, cluster.Create(t.Context(), classes()...))
	// Admission learns of them from informers.
	check(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		probe := testbed.Pod("probe")
		probe.Spec.RuntimeClassName = new("sandbox")
		pod, err := cluster.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, probe, dryRun)
		if err == nil && pod.Spec.PriorityClassName == "" {
			return errNotYet
		}
		return err
	}))
}

var errNotYet = errors.New("admission has not seen the policy yet")

// createNamespace stands in for the quota controller, once. Admission then keeps status.used up itself.
func createNamespace(t *testing.T, d drawer, name string) {
	t.Helper()
	api := cluster.Client.CoreV1()
	check(t, cluster.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	if d.IntN(4) > 0 {
		check(t, cluster.Create(t.Context(), d.limitRange(name)))
	}
	last := quota(name, "last", corev1.ResourceList{corev1.ResourceConfigMaps: resource.MustParse("0")})
	for _, q := range []*corev1.ResourceQuota{d.quota(name, "a"), d.quota(name, "b"), last} {
		q, err := api.ResourceQuotas(name).Create(t.Context(), q, metav1.CreateOptions{})
		check(t, err)
		q.Status = corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: corev1.ResourceList{}}
		for resourceName := range q.Spec.Hard {
			q.Status.Used[resourceName] = resource.MustParse("0")
		}
		_, err = api.ResourceQuotas(name).UpdateStatus(t.Context(), q, metav1.UpdateOptions{})
		check(t, err)
	}
	check(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		_, err := api.ConfigMaps(name).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, dryRun)
		if !apierrors.IsForbidden(err) {
			return errNotYet
		}
		_, err = api.ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
		return err
	}))
}

// load reads the cluster, and adds a node with room for everything.
func load(t *testing.T, withoutStatus bool) *engine.Engine {
	t.Helper()
	e := engine.New()
	check(t, watch.Load(t.Context(), cluster.Config, e))
	for _, record := range e.Store().Records() {
		if q, ok := record.Object().(*corev1.ResourceQuota); ok && withoutStatus {
			check(t, e.Load(&corev1.ResourceQuota{ObjectMeta: q.ObjectMeta, Spec: q.Spec}))
		}
	}
	check(t, e.Load(hugeNode()))
	return e
}

// create returns the replicas that the API server takes, and why it refuses the next.
func create(t *testing.T, pod *corev1.Pod, replicas int) (stored []*corev1.Pod, refusal error) {
	t.Helper()
	for range replicas {
		created, err := cluster.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return stored, err
		}
		check(t, err)
		stored = append(stored, created)
	}
	return stored, nil
}

func compare(t *testing.T, e *engine.Engine, pod *corev1.Pod, replicas int32, stored []*corev1.Pod, refusal error) {
	t.Helper()
	data, err := json.Marshal(pod)
	check(t, err)
	manifests := func() (m simulation.Manifests) {
		_, err := m.Add(pod.TypeMeta, data)
		check(t, err)
		return m
	}
	result, err := simulation.Run(t.Context(), e, simulation.Request{Manifests: manifests(), Replicas: &replicas})
	check(t, err)
	placed := 0
	var refusals []simulation.Refusal
	for _, outcome := range result.Workloads {
		if outcome.Name+"-" == pod.GenerateName && outcome.Namespace == pod.Namespace {
			placed += len(outcome.Placements)
			refusals = outcome.Refusals
		}
	}
	if placed != len(stored) || (result.Verdict == simulation.Fits) != (refusal == nil) {
		t.Fatalf("The API server took %d (%v), and Berth %d (%v, %v, %v) of\n%s",
			len(stored), refusal, placed, result.Verdict, refusals, result.Unjudged, data)
	}
	if len(stored) == 0 {
		return
	}
	predicted, _, err := simulation.Prepare(e.Fork(), manifests(), "")
	check(t, err)
	byKey := cmpopts.SortSlices(func(a, b corev1.Toleration) bool { return a.Key < b.Key })
	diff := cmp.Diff(kinds.Trim(stored[0]).Spec, predicted.Object.Spec, cmpopts.EquateEmpty(), byKey)
	if diff != "" {
		t.Fatalf("(-stored +predicted):\n%s", diff)
	}
}
