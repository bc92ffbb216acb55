package deploy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/kinds"
)

const everyOption = `
scheduler: {mode: enforce, adopt: {enabled: true}}
monitoring: {podMonitor: true, alerts: true, dashboard: true, labels: {release: monitoring}}
`

func TestChartPassesLint(t *testing.T) {
	_, err := helm(t, "lint", "--strict", chart, "--values", writeFile(t, t.TempDir(), "values.yaml", []byte(everyOption)))
	must(t, err)
}

func TestRenderingRepeats(t *testing.T) {
	for _, values := range []string{"", everyOption, "tls: {source: cert-manager}"} {
		first, err := template(t, values)
		must(t, err)
		second, err := template(t, values)
		must(t, err)
		if diff := cmp.Diff(first, second); diff != "" {
			t.Errorf("%q (-first +second):\n%s", values, diff)
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"scheduler: {mode: on-call}":                                 "/scheduler/mode",
		"service: {replica: 3}":                                      "replica",
		"service: {resources: {limits: {memory: 2g}}}":               "/service/resources/limits/memory",
		"config: {profiles: [{}]}":                                   "schedulerName",
		"config: {profiles: [{schedulerName: default-scheduler}]}":   "would depend on Berth",
		"scheduledBy: berth":                                         "would depend on Berth",
		"scheduler: {enabled: false, adopt: {enabled: true}}":        "never be scheduled",
		"tls: {source: existing, existing: {serviceSecret: theirs}}": "tls.existing.schedulerSecret",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", values, err, want)
		}
	}
}

func TestServiceRoleCoversExactlyTheWatchedKinds(t *testing.T) {
	want := sets.New[string]()
	for _, info := range kinds.All {
		resource := info.Resource.Group + "/" + info.Resource.Resource
		want.Insert("list "+resource, "watch "+resource)
	}
	got := sets.New[string]()
	for _, rule := range all[rbacv1.ClusterRole](t, render(t, ""), "ClusterRole")["berth-service"].Rules {
		for _, verb := range rule.Verbs {
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					got.Insert(verb + " " + group + "/" + resource)
				}
			}
		}
	}
	if diff := cmp.Diff(sets.List(want), sets.List(got)); diff != "" {
		t.Errorf("(-watched +granted):\n%s", diff)
	}
}

// No controller acts on these selectors in the tests, so a slip would not show elsewhere.
func TestSelectorsFindTheirPods(t *testing.T) {
	objects := render(t, everyOption)
	pods := map[string]labels.Set{}
	deployments := all[appsv1.Deployment](t, objects, "Deployment")
	for name, deployment := range deployments {
		pods[name] = deployment.Spec.Template.Labels
	}
	pods["berth-certs"] = all[batchv1.CronJob](t, objects, "CronJob")["berth-certs"].Spec.JobTemplate.Spec.Template.Labels
	expect := func(what string, selector *metav1.LabelSelector, want string) {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		must(t, err)
		for name, set := range pods {
			if parsed.Matches(set) != (name == want) {
				t.Errorf("%s of %s: selects %s = %v", what, want, name, name != want)
			}
		}
	}
	type podMonitor struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	policies := all[networkingv1.NetworkPolicy](t, objects, "NetworkPolicy")
	for _, name := range []string{"berth-service", "berth-scheduler"} {
		expect("budget", all[policyv1.PodDisruptionBudget](t, objects, "PodDisruptionBudget")[name].Spec.Selector, name)
		expect("monitor", all[podMonitor](t, objects, "PodMonitor")[name].Spec.Selector, name)
		expect("spread", deployments[name].Spec.Template.Spec.TopologySpreadConstraints[0].LabelSelector, name)
		expect("network policy", &policies[name].Spec.PodSelector, name)
	}
	service := all[corev1.Service](t, objects, "Service")["berth"]
	expect("Service", &metav1.LabelSelector{MatchLabels: service.Spec.Selector}, "berth-service")

	grpc := policies["berth-service"].Spec.Ingress[1]
	if len(grpc.From) != 1 || grpc.Ports[0].Port.StrVal != "grpc" {
		t.Fatalf("the rule for gRPC is %v; want one peer", grpc)
	}
	expect("admitted peer", grpc.From[0].PodSelector, "berth-scheduler")
}

func TestChangesReachRunningObjects(t *testing.T) {
	before := render(t, "")
	after := render(t, "{image: {tag: next}, config: {percentageOfNodesToScore: 50}}")
	for name := range all[batchv1.Job](t, after, "Job") {
		if all[batchv1.Job](t, before, "Job")[name] != nil {
			t.Errorf("the Job %s keeps its name, although a Job cannot be changed", name)
		}
	}
	for name, deployment := range all[appsv1.Deployment](t, after, "Deployment") {
		old := all[appsv1.Deployment](t, before, "Deployment")[name]
		if maps.Equal(deployment.Spec.Template.Annotations, old.Spec.Template.Annotations) {
			t.Errorf("a new configuration does not restart %s", name)
		}
	}
}

func TestOtherSourcesOfCertificates(t *testing.T) {
	type certificate struct {
		Spec struct {
			SecretName string   `json:"secretName"`
			CommonName string   `json:"commonName"`
			DNSNames   []string `json:"dnsNames"`
		} `json:"spec"`
	}
	mounted := func(objects manifests, name string) string {
		if len(all[batchv1.Job](t, objects, "Job"))+len(all[corev1.Secret](t, objects, "Secret")) > 0 {
			t.Error("the chart still issues certificates itself")
		}
		return all[appsv1.Deployment](t, objects, "Deployment")[name].Spec.Template.Spec.Volumes[1].Secret.SecretName
	}

	objects := render(t, "tls: {source: cert-manager, schedulerIdentities: [ours]}")
	certificates := all[certificate](t, objects, "Certificate")
	spec := certificates["berth-service"].Spec
	if spec.SecretName != mounted(objects, "berth-service") || !slices.Contains(spec.DNSNames, serviceHost) {
		t.Errorf("the service's Certificate is %+v", spec)
	}
	spec = certificates["berth-scheduler"].Spec
	if spec.SecretName != mounted(objects, "berth-scheduler") || spec.CommonName != "ours" {
		t.Errorf("the scheduler's Certificate is %+v", spec)
	}

	objects = render(t, "tls: {source: existing, existing: {serviceSecret: a, schedulerSecret: b}}")
	service := mounted(objects, "berth-service")
	scheduler := mounted(objects, "berth-scheduler")
	if service != "a" || scheduler != "b" {
		t.Errorf("the pods mount %q and %q; want a and b", service, scheduler)
	}
}

func TestScraperTokenComesOnlyWithThePodMonitor(t *testing.T) {
	if all[corev1.Secret](t, render(t, ""), "Secret")["berth-metrics"] != nil {
		t.Error("the chart makes a token that never expires, and that nothing reads")
	}
	c := useCluster(t)
	objects := slices.DeleteFunc(render(t, "monitoring: {podMonitor: true}"), func(object *unstructured.Unstructured) bool {
		return object.GetName() != "berth-metrics"
	})
	c.apply(t, objects)
	if _, found := c.secrets(t)["berth-metrics"]; !found {
		t.Error("the PodMonitor has no token")
	}
}

func TestServiceAlone(t *testing.T) {
	const values = "{scheduler: {enabled: false}, config: {profiles: [{schedulerName: default-scheduler}]}}"
	for _, object := range render(t, values) {
		component := object.GetLabels()["app.kubernetes.io/component"]
		if component == "scheduler" || component == "metrics" {
			t.Errorf("there is still a %s %s", object.GetKind(), object.GetName())
		}
	}
}
