package binder

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const bindTimeout = 10 * time.Minute

// scene has the pod "db" on node "n", its claims "static" and "dynamic", and the free volume "disk".
// The tests write to the informers' stores themselves, so they say what those show and when.
type scene struct {
	client          *fake.Clientset
	factory         informers.SharedInformerFactory
	pod             *corev1.Pod
	static, dynamic *corev1.PersistentVolumeClaim
	volume          *corev1.PersistentVolume
}

func newScene(t *testing.T) *scene {
	meta := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), ResourceVersion: "1"}
	}
	claim := func(name string) *corev1.PersistentVolumeClaim {
		spec := corev1.PersistentVolumeClaimSpec{StorageClassName: new("class-of-" + name)}
		return &corev1.PersistentVolumeClaim{ObjectMeta: meta("default", name), Spec: spec}
	}
	s := &scene{
		pod: &corev1.Pod{ObjectMeta: meta("default", "db")}, static: claim("static"), dynamic: claim("dynamic"),
		volume: &corev1.PersistentVolume{ObjectMeta: meta("", "disk")},
	}
	s.client = fake.NewClientset(s.static, s.dynamic, s.volume)
	s.factory = informers.NewSharedInformerFactory(s.client, 0)
	s.show(t, s.pod, s.static, s.dynamic, s.volume, &corev1.Node{ObjectMeta: meta("", "n")})
	return s
}

func (s *scene) show(t *testing.T, objects ...kinds.Object) {
	t.Helper()
	for _, object := range objects {
		kind, _ := kinds.Of(object)
		info, _ := kinds.Lookup(kind)
		informer, err := s.factory.ForResource(info.Resource)
		if err == nil {
			err = informer.Informer().GetStore().Update(object)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func (s *scene) reservedVolume() *corev1.PersistentVolume {
	volume := s.volume.DeepCopy()
	volume.ResourceVersion = "2"
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "default", Name: "static", UID: "static"}
	return volume
}

func annotated(claim *corev1.PersistentVolumeClaim, key, value string) *corev1.PersistentVolumeClaim {
	claim = claim.DeepCopy()
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, key, value)
	return claim
}

func boundTo(claim *corev1.PersistentVolumeClaim, volume string) *corev1.PersistentVolumeClaim {
	claim = annotated(claim, storagehelpers.AnnBindCompleted, "yes")
	claim.Spec.VolumeName = volume
	return claim
}

// bind starts the plan, and returns once it waits or has ended.
func (s *scene) bind(t *testing.T) <-chan error {
	// The fake API server keeps the versions that it is given, and a real one raises them.
	s.client.PrependReactor("update", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		object := action.(clienttesting.UpdateAction).GetObject().DeepCopyObject().(kinds.Object)
		object.SetResourceVersion("2")
		return true, object, nil
	})
	plan := &berthv1.VolumePlan{Claims: []*berthv1.ClaimPlan{
		{Claim: "dynamic", ClaimVersion: "1"},
		{Claim: "static", ClaimVersion: "1", Volume: "disk", VolumeVersion: "1"},
	}}
	done := make(chan error, 1)
	go func() { done <- New(s.client, s.factory, bindTimeout).Bind(t.Context(), s.pod, "n", plan) }()
	synctest.Wait()
	return done
}

func (s *scene) written() (resources []string) {
	for _, action := range s.client.Actions() {
		if action.GetVerb() == "update" {
			resources = append(resources, action.GetResource().Resource)
		}
	}
	return resources
}

func TestBindWritesTheVolumeFirstAndWaitsForEveryClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		done := s.bind(t)
		if got, want := s.written(), []string{"persistentvolumes", "persistentvolumeclaims"}; !slices.Equal(got, want) {
			t.Errorf("Wrote %v, want %v", got, want)
		}
		selected := annotated(s.dynamic, storagehelpers.AnnSelectedNode, "n")
		selected.ResourceVersion = "2"
		s.show(t, s.reservedVolume(), boundTo(s.static, "disk"), selected)
		time.Sleep(time.Minute)
		if len(done) > 0 {
			t.Fatalf("Bind returned %v before the second claim was bound", <-done)
		}
		s.show(t, boundTo(selected, "new"), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "new"}})
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func TestBindWritesNothingIfAnythingHasMovedOn(t *testing.T) {
	for want, change := range map[string]func(*scene) kinds.Object{
		`"disk" changed`:    func(s *scene) kinds.Object { return s.volume.DeepCopy() },
		`"static" changed`:  func(s *scene) kinds.Object { return boundTo(s.static, "other") },
		`"dynamic" changed`: func(s *scene) kinds.Object { return annotated(s.dynamic, storagehelpers.AnnSelectedNode, "m") },
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t)
			changed := change(s)
			changed.SetResourceVersion("3")
			s.show(t, changed)
			if err := <-s.bind(t); err == nil || !strings.Contains(err.Error(), want) || len(s.written()) > 0 {
				t.Errorf("Got %v after writing %v, want %s and no write", err, s.written(), want)
			}
		})
	}
}

func TestBindFailsWhenThePlanCannotComplete(t *testing.T) {
	for want, change := range map[string]func(*scene) kinds.Object{
		"deadline exceeded":   func(s *scene) kinds.Object { return s.reservedVolume() },
		"provisioning failed": func(s *scene) kinds.Object { return s.dynamic.DeepCopy() },
		"no longer meant":     func(s *scene) kinds.Object { return s.volume.DeepCopy() },
		"does not exist": func(s *scene) kinds.Object {
			successor := s.pod.DeepCopy()
			successor.UID = "successor"
			return successor
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t)
			done := s.bind(t)
			changed := change(s)
			changed.SetResourceVersion("3")
			s.show(t, changed)
			if err := <-done; err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("Got %v, want %s", err, want)
			}
		})
	}
}

func TestClassLockEndsForEachClaimWhenItsChoiceShows(t *testing.T) {
	s := newScene(t)
	lock, err := NewClassLock(s.factory)
	if err != nil {
		t.Fatal(err)
	}
	want := func(when string, static, dynamic bool) {
		t.Helper()
		free := func(side Side, claim *corev1.PersistentVolumeClaim) bool {
			return lock.Free(side, []*corev1.PersistentVolumeClaim{claim})
		}
		if free(Service, s.static) != static || free(Service, s.dynamic) != dynamic || !free(Standby, s.static) {
			t.Errorf("%s: the classes are free for the service: %v and %v", when, free(Service, s.static), free(Service, s.dynamic))
		}
	}
	lock.Lock(Standby, "db", []*corev1.PersistentVolumeClaim{s.static, s.dynamic})
	want("before any write", false, false)
	s.show(t, s.reservedVolume())
	want("with the volume reserved", true, false)
	s.show(t, annotated(s.dynamic, storagehelpers.AnnSelectedNode, "n"))
	want("during provisioning", true, true)
	s.show(t, s.dynamic)
	lock.Unlock("db")
	want("after a failure", true, true)
}
