package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// gaps lists what no simulation of req can judge, whatever its course. It must see the
// cluster before any change.
func (req *Request) gaps(cluster *engine.Engine) []Unjudged {
	nodes := leftOut(cluster, kinds.Node, kinds.Pod, "runs on one", func(r object.Record) bool {
		return r.Pod().NodeName != ""
	})
	return slices.Concat(req.Unjudged, req.Manifests.unjudged, req.unknownClasses(cluster), nodes)
}

// gapsOf lists the gaps that depend on which nodes req changes.
func (w *world) gapsOf(req *Request) []Unjudged {
	gaps := req.unlistedKinds(w.engine)
	if len(w.storageGaps) > 0 && w.placesPodsWithClaims(req) {
		gaps = append(gaps, w.storageGaps...)
	}
	return gaps
}

func missingKind(kind kinds.Kind, format string, args ...any) Unjudged {
	return Unjudged{MissingKind, Ref{Kind: string(kind)}, fmt.Sprintf(format, args...)}
}

func (m *Manifests) hasWorkload(kind ...string) bool {
	return slices.ContainsFunc(m.workloads, func(w *workload) bool { return slices.Contains(kind, w.Kind) })
}

// find returns the key of each manifest of a kind that makes no pods.
func (m *Manifests) find(kind kinds.Kind) []kinds.Key {
	var keys []kinds.Key
	for _, obj := range m.objects {
		if its, _ := kinds.Of(obj); its == kind {
			keys = append(keys, kinds.KeyOf(obj))
		}
	}
	return keys
}

// unlistedKinds are those that the reader could not list, and that could change this answer.
func (req *Request) unlistedKinds(cluster *engine.Engine) []Unjudged {
	m := &req.Manifests
	applies := len(m.workloads) > 0
	addsNodes := req.copies() > 0 || len(m.find(kinds.Node)) > 0
	createsPods := applies || addsNodes || req.TakesNodes()
	effects := map[kinds.Kind]struct {
		matters bool
		could   string
	}{
		kinds.LimitRange:          {createsPods, "change or refuse new pods"},
		kinds.ResourceQuota:       {createsPods, "refuse new pods"},
		kinds.PriorityClass:       {applies, "be the default for new pods"},
		kinds.PodDisruptionBudget: {len(req.DrainNodes) > 0 || req.DrainSelector != nil, "block the drain"},
		kinds.Deployment:          {m.hasWorkload(kindDeployment), "be what the manifests update"},
		kinds.Job:                 {m.hasWorkload(kindJob), "be what the manifests update"},
		kinds.DaemonSet:           {addsNodes || m.hasWorkload(kindDaemonSet), "have pods that are not counted"},
		kinds.HorizontalPodAutoscaler: {
			m.hasWorkload(kindDeployment, kindStatefulSet, kindRollout, "ReplicaSet", "ReplicationController"),
			"ask for more replicas",
		},
	}
	var gaps []Unjudged
	for _, kind := range cluster.Unlisted() {
		if effect := effects[kind]; effect.matters {
			info, _ := kinds.Lookup(kind)
			gaps = append(gaps, missingKind(kind, "%s could not be listed, and one could %s",
				info.Resource.GroupResource(), effect.could))
		}
	}
	return gaps
}

// unknownClasses are those that the manifests' pods name, and that the cluster may or may not have.
func (req *Request) unknownClasses(cluster *engine.Engine) []Unjudged {
	var chain *admission.Chain
	var gaps []Unjudged
	reported := sets.New[Ref]()
	for _, w := range req.Manifests.workloads {
		if w.pod.Spec.PriorityClassName == "" && w.pod.Spec.RuntimeClassName == nil {
			continue
		}
		if chain == nil {
			chain = admission.New(cluster)
		}
		unknown := chain.UnknownClasses(w.pod)
		for _, kind := range slices.Sorted(maps.Keys(unknown)) {
			class := Ref{Kind: string(kind), Name: unknown[kind]}
			if reported.Has(class) || slices.Contains(req.Manifests.find(kind), kinds.Key{Name: class.Name}) {
				continue
			}
			reported.Insert(class)
			gaps = append(gaps, missingKind(kind, "%s names the %s %q, which is not among the objects that were read",
				w.Ref, kind, class.Name))
		}
	}
	return gaps
}

// leftOut is the gap if files have no object of a kind, although a referrer that passes test needs one.
func leftOut(cluster *engine.Engine, kind, referrer kinds.Kind, refers string, test func(object.Record) bool) []Unjudged {
	if stats := cluster.Stats(); stats.Objects[kind] > 0 || stats.Versions[kind] != "" {
		return nil
	}
	records := cluster.Select(referrer, test)
	if len(records) == 0 {
		return nil
	}
	first := slices.MinFunc(records, byKey).Key() // by name, so that runs repeat
	return []Unjudged{missingKind(kind, "the files have no %s at all, although %s %s %s",
		kind, referrer, strings.TrimPrefix(first.String(), "/"), refers)}
}

// storageLeftOut is leftOut for the kinds behind claims. It must see the cluster before any change.
func (req *Request) storageLeftOut(cluster *engine.Engine) []Unjudged {
	mounts := func(r object.Record) bool { return r.Pod().NodeName != "" && len(r.Pod().PVCs) > 0 }
	isBound := func(r object.Record) bool {
		return object.As[*corev1.PersistentVolumeClaim](r).Status.Phase == corev1.ClaimBound
	}
	gaps := slices.Concat(
		leftOut(cluster, kinds.PersistentVolumeClaim, kinds.Pod, "runs with one", mounts),
		leftOut(cluster, kinds.PersistentVolume, kinds.PersistentVolumeClaim, "is bound to one", isBound),
	)
	// A volume that is bound needs its class no more.
	if req.TakesNodes() || len(req.Manifests.find(kinds.StorageClass)) > 0 {
		return gaps
	}
	provisioned := func(r object.Record) bool {
		volume := object.As[*corev1.PersistentVolume](r)
		return volume.Spec.StorageClassName != "" && strings.HasPrefix(volume.Name, "pvc-")
	}
	return append(gaps, leftOut(cluster, kinds.StorageClass, kinds.PersistentVolume, "was provisioned from one", provisioned)...)
}

// placesPodsWithClaims reports whether the answer could depend on claims and volumes.
func (w *world) placesPodsWithClaims(req *Request) bool {
	hasClaim := func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil }
	for _, load := range req.Manifests.workloads {
		set, isSet := load.object.(*appsv1.StatefulSet)
		if isSet && len(set.Spec.VolumeClaimTemplates) > 0 || slices.ContainsFunc(load.pod.Spec.Volumes, hasClaim) {
			return true
		}
	}
	mounts := func(pod *object.Pod) bool { return len(pod.PVCs) > 0 }
	return slices.ContainsFunc(w.pods.displaced, mounts) || req.Pending && slices.ContainsFunc(w.pods.pending, mounts)
}
