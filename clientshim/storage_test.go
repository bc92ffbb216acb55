package clientshim

import (
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/randfill"

	"github.com/berth-sched/berth/engine"
)

func TestClaimsThatNeverComeCostOneTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storage{claims: corelisters.NewPersistentVolumeClaimLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil))}
		start := time.Now()
		pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		}}}}}
		for range 2 {
			if s.awaitClaims(t.Context(), pod, time.Second) {
				t.Error("the claim is said to exist")
			}
		}
		if waited := time.Since(start); waited != time.Second {
			t.Errorf("two cycles waited %v of the test's clock, want 1s", waited)
		}
	})
}

// Without the service, only the pods that the shim finds to have such a disk wait for the rules that count them.
func TestEveryInlineDiskThatTheEngineCountsAsInTreeIsOneToTheShim(t *testing.T) {
	counted := 0
	for field := range reflect.TypeFor[corev1.VolumeSource]().Fields() {
		volume := corev1.Volume{Name: "data"}
		source := reflect.ValueOf(&volume.VolumeSource).Elem().FieldByIndex(field.Index)
		randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Fill(source.Addr().Interface())
		pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{volume}}}
		disks := engine.NewPendingPod(pod).InlineDisks
		if len(disks) == 0 || disks[0].InTree.Driver == "" {
			continue
		}
		counted++
		if !new(storage).mayUseInTreeDisk(pod) {
			t.Errorf("the shim overlooks a volume of type %s", field.Name)
		}
	}
	if counted < 4 {
		t.Errorf("the engine counts %d types of disk, want at least those of its four limits", counted)
	}
}
