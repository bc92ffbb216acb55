// Package defaults tests Berth's defaulting against Kubernetes' own.
package defaults

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	_ "k8s.io/kubernetes/pkg/apis/apps/install"
	_ "k8s.io/kubernetes/pkg/apis/autoscaling/install"
	_ "k8s.io/kubernetes/pkg/apis/batch/install"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	_ "k8s.io/kubernetes/pkg/apis/node/install"
	_ "k8s.io/kubernetes/pkg/apis/policy/install"
	_ "k8s.io/kubernetes/pkg/apis/resource/install"
	_ "k8s.io/kubernetes/pkg/apis/scheduling/install"
	_ "k8s.io/kubernetes/pkg/apis/storage/install"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"
	"sigs.k8s.io/randfill"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

func pick[T any](c randfill.Continue, choices ...T) T { return choices[c.Intn(len(choices))] }

// newFiller draws every field, from so few values that many are unset or equal.
func newFiller(seed int64) *randfill.Filler {
	return randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = pick(c, "", "a", "b") },
		func(n *int32, c randfill.Continue) { *n = pick[int32](c, 0, 80, 443) },
		func(p *corev1.Protocol, c randfill.Continue) { *p = pick(c, "", corev1.ProtocolUDP) },
		func(p *corev1.PersistentVolumeClaimPhase, c randfill.Continue) { *p = pick(c, "", corev1.ClaimBound) },
		// For an empty phase, Berth goes on to do what the volume controller would.
		func(p *corev1.PersistentVolumePhase, _ randfill.Continue) { *p = corev1.VolumeBound },
		func(p *corev1.ContainerRestartPolicy, c randfill.Continue) {
			*p = pick(c, corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever)
		},
		func(name *corev1.ResourceName, c randfill.Continue) {
			*name = pick[corev1.ResourceName](c, "cpu", "memory", "hugepages-2Mi", "example.com/gpu")
		},
		func(q *resource.Quantity, c randfill.Continue) {
			*q = resource.MustParse(pick(c, "0", "100u", "1500u", "1", "2Gi"))
		},
		// Huge pages cannot be overcommitted: a request needs an equal limit.
		func(r *corev1.ResourceRequirements, c randfill.Continue) {
			c.FillNoCustom(r)
			delete(r.Requests, "hugepages-2Mi")
			if limit, ok := r.Limits["hugepages-2Mi"]; ok && r.Requests != nil && c.Bool() {
				r.Requests["hugepages-2Mi"] = limit
			}
		},
		// An API server refuses a key that is given twice.
		func(term *corev1.PodAffinityTerm, c randfill.Continue) {
			c.FillNoCustom(term)
			term.MatchLabelKeys = pick(c, nil, []string{"a"})
			term.MismatchLabelKeys = pick(c, nil, []string{"b"})
		},
		func(constraint *corev1.TopologySpreadConstraint, c randfill.Continue) {
			c.FillNoCustom(constraint)
			constraint.MatchLabelKeys = pick(c, nil, []string{"a"}, []string{"b", "a"})
		},
		func(container *corev1.Container, c randfill.Continue) {
			c.FillNoCustom(container)
			digest := "@sha256:" + strings.Repeat("0", 64)
			container.Image = pick(c, "", "app", "app:latest", "app:1", "host:5000/app", "app"+digest, "app:latest"+digest)
		},
		func(*metav1.FieldsV1, randfill.Continue) {},
		func(*runtime.RawExtension, randfill.Continue) {},
	)
}

func specField(object kinds.Object, name string) reflect.Value {
	if spec := reflect.ValueOf(object).Elem().FieldByName("Spec"); spec.IsValid() {
		return spec.FieldByName(name)
	}
	return reflect.Value{}
}

func templateOf(object kinds.Object) *corev1.PodTemplateSpec {
	field := specField(object, "Template")
	switch field.Kind() {
	case reflect.Struct:
		return field.Addr().Interface().(*corev1.PodTemplateSpec)
	case reflect.Pointer:
		return field.Interface().(*corev1.PodTemplateSpec)
	default:
		return nil
	}
}

// created returns object as an API server would store it.
func created(t *testing.T, object kinds.Object) kinds.Object {
	t.Helper()
	scheme := legacyscheme.Scheme
	scheme.Default(object)
	if _, ok := object.(*corev1.Pod); !ok {
		// Conversion is what makes serviceAccount an alias of serviceAccountName.
		if template := templateOf(object); template != nil {
			stored := &core.PodTemplateSpec{}
			err := errors.Join(scheme.Convert(template, stored, nil), scheme.Convert(stored, template, nil))
			if err != nil {
				t.Fatal(err)
			}
		}
		return object
	}
	internal := &core.Pod{}
	if err := scheme.Convert(object, internal, nil); err != nil {
		t.Fatal(err)
	}
	podregistry.Strategy.PrepareForCreate(t.Context(), internal)
	pod := &corev1.Pod{}
	if err := scheme.Convert(internal, pod, nil); err != nil {
		t.Fatal(err)
	}
	return pod
}

// dropGatedFields removes what an API server drops under the default feature gates,
// and Berth keeps since other clusters have it.
func dropGatedFields(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	internal := &core.Pod{}
	if err := legacyscheme.Scheme.Convert(pod, internal, nil); err != nil {
		t.Fatal(err)
	}
	podutil.DropDisabledPodFields(internal, nil)
	if err := legacyscheme.Scheme.Convert(internal, pod, nil); err != nil {
		t.Fatal(err)
	}
}

func TestDefaultsEqualKubernetesOwnInTheFieldsThatDecisionsRead(t *testing.T) {
	for _, info := range kinds.All {
		t.Run(string(info.Kind), func(t *testing.T) {
			for seed := range int64(300) {
				object := info.New()
				newFiller(seed).Fill(object)
				object.SetName("name")
				object.SetResourceVersion("")
				object.SetNamespace(metav1.NamespaceNone)
				if info.Is(kinds.Namespaced) {
					object.SetNamespace("team")
				}
				if pod, ok := object.(*corev1.Pod); ok {
					pod.Status = corev1.PodStatus{}
					pod.Spec.EphemeralContainers = nil // not allowed in a new pod
					dropGatedFields(t, pod)
				}
				// Berth leaves it unset, since applying a manifest without it keeps the cluster's.
				if replicas := specField(object, "Replicas"); replicas.IsValid() && replicas.IsNil() {
					replicas.Set(reflect.ValueOf(new(int32(1))))
				}
				if template := templateOf(object); template != nil {
					template.Spec.EphemeralContainers = nil // not allowed in a template
					template.Spec.Containers = append(template.Spec.Containers, corev1.Container{})
				}

				stored := created(t, object.DeepCopyObject().(kinds.Object))
				// A file's pod that has a node and no phase stands for one that runs, as in a snapshot.
				if pod, ok := stored.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
					pod.Status.Phase = corev1.PodRunning
				}
				want := kinds.Trim(stored)
				manifest.Default(object)
				// A template is compared by a digest of all its fields.
				if !equality.Semantic.DeepEqual(templateOf(stored), templateOf(object)) {
					t.Fatalf("seed %d (-Kubernetes +Berth):\n%s", seed, cmp.Diff(templateOf(stored), templateOf(object)))
				}
				if got := kinds.Trim(object); !equality.Semantic.DeepEqual(want, got) {
					t.Fatalf("seed %d (-Kubernetes +Berth):\n%s", seed, cmp.Diff(want, got))
				}
			}
		})
	}
}
