package clientshim

import (
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"sigs.k8s.io/randfill"

	"github.com/berth-sched/berth/clientshim/internal/binder"
	"github.com/berth-sched/berth/internal/kinds"
)

// unconnectedShim has all that event handlers need, and a stream that never runs.
func unconnectedShim(t *testing.T, objects ...runtime.Object) *Shim {
	t.Helper()
	s, err := New(nil, Options{Endpoints: []string{"127.0.0.1:1"}})
	if err != nil {
		t.Fatal(err)
	}
	factory := informers.NewSharedInformerFactory(fake.NewClientset(objects...), 0)
	s.waker = &waker{}
	if s.classLock, err = binder.NewClassLock(factory); err != nil {
		t.Fatal(err)
	}
	if s.events, err = newEventHandlers(s, factory); err != nil {
		t.Fatal(err)
	}
	factory.Start(t.Context().Done())
	return s
}

func podAt(name, version string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), ResourceVersion: version}}
}

func TestBarrierCoversAPodThatTheHandlersHaveYetToSee(t *testing.T) {
	s := unconnectedShim(t, podAt("old", "9"), podAt("seen", "10"))
	for _, c := range []struct {
		pod  *corev1.Pod
		want string
	}{{podAt("old", "9"), ""}, {podAt("seen", "10"), ""}, {podAt("unseen", "12"), "12"}} {
		s.events.catchUp(t.Context(), c.pod)
		if barrier, _ := s.service.Barrier(); barrier["Pod"] != c.want {
			t.Errorf("For the pod %s the barrier is %v, want pods at %q", c.pod.Name, barrier, c.want)
		}
	}
}

func TestDevicesAreNotWatchedWhereTheSchedulerDoesWithout(t *testing.T) {
	featuregatetesting.SetFeatureGateEmulationVersionDuringTest(t, utilfeature.DefaultFeatureGate, version.MustParse("1.33"))
	if unconnectedShim(t).events.byKind[kinds.DeviceClass] != nil {
		t.Error("The shim has an informer of DeviceClasses")
	}
}

// eachField calls visit with every field of the struct in v, however deep.
func eachField(v reflect.Value, path string, visit func(string, reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		eachField(v.Elem(), path, visit)
	case reflect.Slice:
		if v.Len() > 0 {
			eachField(v.Index(0), path, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				visit(path+"."+field.Name, value)
				eachField(value, path+"."+field.Name, visit)
			}
		}
	default:
	}
}

func TestEveryChangeToATrimmedObjectRaisesTheBarrier(t *testing.T) {
	s := unconnectedShim(t)
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(1+c.Int63n(1000), resource.DecimalSI)
		},
		func(*runtime.RawExtension, randfill.Continue) {},
	)
	controllers := sets.New("ReplicationController", "ReplicaSet", "StatefulSet")
	for _, info := range kinds.All {
		// Only simulations and preemption read these kinds and a pod's startTime, and the scheduler verifies its victims.
		if watched := s.events.byKind[info.Kind] != nil; watched == info.Is(kinds.Advisory) {
			t.Errorf("The barrier follows the kind %s: %v", info.Kind, watched)
		}
		if info.Is(kinds.Advisory) {
			continue
		}
		now := info.New()
		filler.Fill(now)
		now.SetResourceVersion("2")
		was := now.DeepCopyObject().(kinds.Object)
		was.SetResourceVersion("1")
		read := 0
		eachField(reflect.ValueOf(now), string(info.Kind), func(path string, field reflect.Value) {
			before := reflect.New(field.Type()).Elem()
			before.Set(field)
			field.SetZero()
			defer field.Set(before)
			if equality.Semantic.DeepEqual(kinds.Trim(was), kinds.Trim(now)) {
				return
			}
			read++
			want := !strings.HasPrefix(path, "Pod.Status.StartTime")
			if kind, field, _ := strings.Cut(path, "."); controllers.Has(kind) {
				// The rest is for simulations.
				want = field == "Spec" || strings.HasPrefix(field, "Spec.Selector")
			}
			if raised := s.events.matters(info.Kind, event{was: was, now: now}); raised != want {
				t.Errorf("A change to %s raises the barrier: %v", path, raised)
			}
		})
		if read < 3 {
			t.Errorf("Only %d fields of a %s were found to be read", read, info.Kind)
		}
		if idle := s.events.matters(info.Kind, event{was: was, now: now}); idle != info.Is(kinds.EveryVersion) {
			t.Errorf("An update of a %s that changes nothing raises the barrier: %v", info.Kind, idle)
		}
	}
}

func TestPodEventsThatRaiseTheBarrier(t *testing.T) {
	type edit func(*corev1.Pod)
	var (
		plain       edit = func(*corev1.Pod) {}
		bind        edit = func(p *corev1.Pod) { p.Spec.NodeName = "n" }
		elsewhere   edit = func(p *corev1.Pod) { p.Spec.NodeName = "m" }
		nominate    edit = func(p *corev1.Pod) { p.Status.NominatedNodeName = "n" }
		unscheduled edit = func(p *corev1.Pod) { p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled}} }
	)
	boundWith := func(label string) edit {
		return func(p *corev1.Pod) {
			bind(p)
			p.Labels = map[string]string{label: "value"}
		}
	}
	for name, c := range map[string]struct {
		was, now       edit
		assumed, raise bool
	}{
		"created":                          {now: plain},
		"created with a nomination":        {now: nominate, raise: true},
		"created with a node":              {now: bind, raise: true},
		"marked unschedulable":             {was: plain, now: unscheduled},
		"nominated":                        {was: plain, now: nominate, raise: true},
		"announced while assumed":          {was: plain, now: nominate, assumed: true},
		"bound as assumed":                 {was: plain, now: bind, assumed: true},
		"bound, and labelled by admission": {was: plain, now: boundWith(corev1.LabelTopologyZone), assumed: true},
		"bound, and labelled otherwise":    {was: plain, now: boundWith("app"), assumed: true, raise: true},
		"bound elsewhere":                  {was: plain, now: elsewhere, assumed: true, raise: true},
		"bound by another scheduler":       {was: plain, now: bind, raise: true},
		"deleted while pending":            {was: plain},
		"deleted while assumed":            {was: plain, assumed: true, raise: true},
		"deleted while nominated":          {was: nominate, raise: true},
		"deleted while bound":              {was: bind, raise: true},
	} {
		s := unconnectedShim(t)
		version := func(apply edit) *corev1.Pod {
			if apply == nil {
				return nil
			}
			pod := podAt("web", "1")
			apply(pod)
			return pod
		}
		if c.assumed {
			s.service.Assume(podAt("web", "1"), "n", nil)
		}
		if got := s.onPodEvent(version(c.was), version(c.now)); got != c.raise {
			t.Errorf("A pod that is %s raises the barrier: %v", name, got)
		}
	}
}
