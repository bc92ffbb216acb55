package clientshim

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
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
