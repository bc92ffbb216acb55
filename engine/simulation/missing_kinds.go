package simulation

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/internal/kinds"
)

// gaps lists what no simulation of req can judge, whatever its course. It must see the
// cluster before any change.
func (req *Request) gaps(cluster *engine.Engine) []Unjudged {
	return slices.Concat(req.Unjudged, req.Manifests.unjudged, req.unknownClasses(cluster))
}

// gapsOf lists the gaps that depend on which nodes req changes.
func (w *world) gapsOf(req *Request) []Unjudged {
	gaps := req.unlistedKinds(w.engine)
	if len(w.kindGaps) == 0 {
		return gaps
	}
	read := w.kindsRead(req)
	for _, gap := range w.kindGaps {
		if read.Has(kinds.Kind(gap.Object.Kind)) {
			gaps = append(gaps, gap)
		}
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
	for _, kind := range cluster.Store().Unlisted() {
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
			chain = admission.New(cluster.Store(), req.Features)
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

// kindsLeftOut has a gap for each kind that rules read, and that files leave out or the reader
// could not list. It must see the cluster before any change.
func kindsLeftOut(cluster *engine.Engine) (gaps []Unjudged) {
	reasons := map[kinds.Kind]string{}
	for _, kind := range cluster.Store().Unlisted() {
		if info, _ := kinds.Lookup(kind); !info.Is(kinds.Advisory) {
			reasons[kind] = fmt.Sprintf("%s could not be listed, or are not in the files", info.Resource.GroupResource())
		}
	}
	for _, leftOut := range cluster.Store().LeftOut() {
		reasons[leftOut.Kind] = fmt.Sprintf("the files have no %s at all, although %s", leftOut.Kind, leftOut.Evidence)
	}
	for _, kind := range slices.Sorted(maps.Keys(reasons)) {
		gaps = append(gaps, missingKind(kind, "%s", reasons[kind]))
	}
	return gaps
}

// kindsRead are the kinds on which the answer could depend, of those that may be missing.
func (w *world) kindsRead(req *Request) sets.Set[kinds.Kind] {
	read := sets.New(kinds.Node)
	pods := w.podsToPlace(req)
	for _, pod := range pods {
		query := engine.Query{Pod: pod}
		if req.Profiles != nil {
			query.Profile, _ = req.Profiles(pod.SchedulerName) // placing the pod reports the error
		}
		for _, unjudged := range w.engine.Inspector().Unjudged(query) {
			read.Insert(unjudged.Kind)
		}
	}
	hasClaims := func(pod *engine.PendingPod) bool { return len(pod.PVCs) > 0 }
	if !slices.ContainsFunc(pods, hasClaims) && !slices.ContainsFunc(req.Manifests.workloads, hasClaimTemplates) {
		return read
	}
	// The claims that a run will create are not there to ask about.
	for _, info := range kinds.All {
		if info.Is(kinds.Storage) && info.Kind != kinds.StorageClass {
			read.Insert(info.Kind)
		}
	}
	// A volume that is bound needs its class no more.
	if !req.TakesNodes() && len(req.Manifests.find(kinds.StorageClass)) == 0 {
		read.Insert(kinds.StorageClass)
	}
	return read
}

func hasClaimTemplates(load *workload) bool {
	set, ok := load.object.(*appsv1.StatefulSet)
	return ok && len(set.Spec.VolumeClaimTemplates) > 0
}

// podsToPlace returns the manifests' templates, and the cluster's pods that need a node.
func (w *world) podsToPlace(req *Request) (pods []*engine.PendingPod) {
	for _, load := range req.Manifests.workloads {
		pods = append(pods, engine.NewPendingPod(load.pod))
	}
	stored := w.pods.displaced
	if req.Pending {
		stored = slices.Concat(stored, w.pods.pending)
	}
	for _, pod := range stored {
		pods = append(pods, pod.PendingPod())
	}
	return pods
}
