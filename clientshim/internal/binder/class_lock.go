package binder

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	storagehelpers "k8s.io/component-helpers/storage/volume"
)

// Side is who chose a pod's volumes.
type Side int

// The sides.
const (
	Service Side = iota
	Standby
)

const claimRefIndex = "berth/claimRef"

// ClassLock keeps the service and the standby from promising the same free volume.
// Neither sees the other's choice until it has been written, so in each StorageClass
// only one of them may have choices that are not. Each claim stops counting once the
// informers show its choice, however long its pod's provisioning then takes.
type ClassLock struct {
	claims  corelisters.PersistentVolumeClaimLister
	volumes cache.Indexer

	mu     sync.Mutex
	chosen [2]map[types.UID][]*corev1.PersistentVolumeClaim // by side and pod
}

// NewClassLock adds an index to factory's informer of volumes.
func NewClassLock(factory informers.SharedInformerFactory) (*ClassLock, error) {
	volumes := factory.Core().V1().PersistentVolumes().Informer()
	err := volumes.AddIndexers(cache.Indexers{claimRefIndex: func(object any) ([]string, error) {
		if ref := object.(*corev1.PersistentVolume).Spec.ClaimRef; ref != nil {
			return []string{string(ref.UID)}, nil
		}
		return nil, nil
	}})
	return &ClassLock{
		claims:  factory.Core().V1().PersistentVolumeClaims().Lister(),
		volumes: volumes.GetIndexer(),
		chosen:  [2]map[types.UID][]*corev1.PersistentVolumeClaim{{}, {}},
	}, err
}

// Free reports whether side may choose volumes for claims now.
func (l *ClassLock) Free(side Side, claims []*corev1.PersistentVolumeClaim) bool {
	if len(claims) == 0 {
		return true
	}
	classes := sets.New[string]()
	for _, claim := range claims {
		classes.Insert(storagehelpers.GetPersistentVolumeClaimClass(claim))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, others := range l.chosen[1-side] {
		for _, other := range others {
			if classes.Has(storagehelpers.GetPersistentVolumeClaimClass(other)) && !l.written(other) {
				return false
			}
		}
	}
	return true
}

// written reports whether the informers show what was chosen for claim.
func (l *ClassLock) written(claim *corev1.PersistentVolumeClaim) bool {
	now, err := l.claims.PersistentVolumeClaims(claim.Namespace).Get(claim.Name)
	if err != nil || now.UID != claim.UID {
		return true
	}
	reserved, _ := l.volumes.IndexKeys(claimRefIndex, string(claim.UID)) // the index exists
	return len(reserved) > 0 || now.Spec.VolumeName != "" ||
		metav1.HasAnnotation(now.ObjectMeta, storagehelpers.AnnSelectedNode)
}

// Lock notes that side has chosen volumes for a pod's claims.
func (l *ClassLock) Lock(side Side, pod types.UID, claims []*corev1.PersistentVolumeClaim) {
	if len(claims) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.chosen[side][pod] = claims
}

// Unlock forgets a pod whose binding has ended.
func (l *ClassLock) Unlock(pod types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.chosen[Service], pod)
	delete(l.chosen[Standby], pod)
}
