package admission_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// The module of end-to-end tests compares what is admitted with an API server. These cover the rest.

func decode(t *testing.T, apiVersion, kind, fields string) kinds.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: x}, %s}", apiVersion, kind, fields))
	if err != nil {
		t.Fatal(err)
	}
	object, unknown, err := manifest.Decode(data)
	if err != nil || unknown != nil {
		t.Fatal(err, unknown)
	}
	return object
}

func chainOf(t *testing.T, objects ...kinds.Object) *admission.Chain {
	t.Helper()
	e := engine.New()
	if err := e.Load(objects...); err != nil {
		t.Fatal(err)
	}
	return admission.New(e.Store(), engine.Features{})
}

func TestReleaseMakesRoomInOneCloneOnly(t *testing.T) {
	running := decode(t, "v1", "Pod", "spec: {containers: [{name: c, resources: {limits: {cpu: 2}}}]}").(*corev1.Pod)
	chain := chainOf(t, running, decode(t, "v1", "ResourceQuota", "spec: {hard: {limits.cpu: 3}}"))
	clone := chain.Clone()
	clone.Release(kinds.Trim(running))
	if err := clone.Charge(running); err != nil {
		t.Errorf("after the release: %v", err)
	}
	for _, full := range []*admission.Chain{chain, clone} {
		if err := full.Charge(running); !errors.Is(err, admission.ErrQuotaExceeded) {
			t.Errorf("got %v, want the quota exceeded", err)
		}
	}
}

func TestClaimsAndCounts(t *testing.T) {
	chain := chainOf(t,
		decode(t, "v1", "LimitRange", "spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 10Gi}}]}"),
		decode(t, "v1", "ResourceQuota", `spec: {hard: {persistentvolumeclaims: 2, count/deployments.apps: 1,
  fast.storageclass.storage.k8s.io/requests.storage: 8Gi}}`))
	claim := func(class, size string) kinds.Object {
		return decode(t, "v1", "PersistentVolumeClaim",
			"spec: {storageClassName: "+class+", resources: {requests: {storage: "+size+"}}}")
	}
	for i, step := range []struct {
		object  kinds.Object
		refusal string
	}{
		{claim("slow", "11Gi"), "above the maximum of 10Gi"},
		{claim("fast", "5Gi"), ""},
		{claim("fast", "5Gi"), "limited: fast.storageclass.storage.k8s.io/requests.storage=8Gi"},
		{claim("slow", "5Gi"), ""},
		{claim("slow", "1Gi"), "used: persistentvolumeclaims=2"},
		{decode(t, "apps/v1", "Deployment", "spec: {}"), ""},
		{decode(t, "apps/v1", "Deployment", "spec: {}"), "count/deployments.apps=1"},
	} {
		err := chain.Charge(step.object)
		if (err == nil) != (step.refusal == "") || !strings.Contains(fmt.Sprint(err), step.refusal) {
			t.Errorf("step %d: got %v, want %q", i, err, step.refusal)
		}
	}
}

func TestInjectedSidecars(t *testing.T) {
	spec := func(names ...string) (spec corev1.PodSpec) {
		for _, name := range names {
			spec.Containers = append(spec.Containers, corev1.Container{Name: name})
		}
		return spec
	}
	running := &corev1.Pod{Spec: spec("app", "dropped", "istio-proxy", "agent")}
	for want, madeFrom := range map[string]*corev1.PodTemplateSpec{
		"app istio-proxy agent": {Spec: spec("app", "dropped")},
		"app istio-proxy":       nil,
	} {
		pod := &corev1.Pod{Spec: spec("app")}
		sidecars := admission.InjectedInto(running, madeFrom)
		sidecars.AddTo(pod)
		sidecars.AddTo(pod)
		var names []string
		for _, container := range pod.Spec.Containers {
			names = append(names, container.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("got the containers %q, want %q", got, want)
		}
	}
}
