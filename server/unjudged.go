package server

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// markLeftOut adds to the unlisted kinds those that files evidently leave out.
func markLeftOut(e *engine.Engine) {
	unlisted := sets.New(e.Store().Unlisted()...)
	for _, leftOut := range e.Store().LeftOut() {
		unlisted.Insert(leftOut.Kind)
	}
	e.Store().SetUnlisted(unlisted.UnsortedList()...)
}

// podWarnings says what the lack of whole kinds means for the answer about one pod.
func (s *Service) podWarnings(e *engine.Engine, pod *engine.PendingPod, profileName string) []string {
	profile, err := s.profileFor(profileName)(pod.SchedulerName)
	if err != nil {
		return nil // the call has failed on it already
	}
	unjudged := e.Inspector().Unjudged(engine.Query{Pod: pod, Profile: profile})
	warnings := s.unjudgedWarnings(unjudged)
	claimsKnown := !slices.Contains(e.Store().Unlisted(), kinds.PersistentVolumeClaim)
	if s.fromFiles && claimsKnown && len(pod.PVCs) > 0 && e.Store().Stats().Objects[kinds.PersistentVolumeClaim] == 0 {
		warnings = append(warnings, "the files have no PersistentVolumeClaim at all; if the cluster has some, add them")
	}
	return warnings
}

// unjudgedWarnings has a line for the rules that were left out, and one for those that ran on less than they read.
func (s *Service) unjudgedWarnings(unjudged []engine.Unjudged) (warnings []string) {
	if slices.Contains(s.engine.Store().Unlisted(), kinds.Node) {
		return []string{s.lacking(sets.New(kinds.Node)) + ", so no rule could be judged"}
	}
	named := sets.New[string]()
	for _, partly := range []bool{false, true} {
		rules := sets.New[string]()
		lacking := sets.New[kinds.Kind]()
		for _, u := range unjudged {
			if u.Partly == partly && !named.Has(u.Rule) {
				rules.Insert(u.Rule)
				lacking.Insert(u.Kind)
			}
		}
		if rules.Len() == 0 {
			continue
		}
		outcome := "could not be judged"
		if partly {
			outcome = "could be judged only in part"
		}
		names := strings.Join(sets.List(rules), ", ")
		warnings = append(warnings, fmt.Sprintf("%s, so %s %s", s.lacking(lacking), names, outcome))
		named = rules
	}
	return warnings
}

// uncreatedWarnings says if pods that were never created may have gone unnoticed.
func (s *Service) uncreatedWarnings() []string {
	lacking := sets.New(s.engine.Store().Unlisted()...).Intersection(sets.New(
		kinds.ResourceQuota, kinds.LimitRange,
		kinds.ReplicaSet, kinds.ReplicationController, kinds.StatefulSet, kinds.DaemonSet, kinds.Job,
	))
	if lacking.Len() == 0 {
		return nil
	}
	return []string{s.lacking(lacking) + ", so pods that were never created may be missed"}
}

// lacking says of some unlisted kinds why the service does not know them.
func (s *Service) lacking(unlisted sets.Set[kinds.Kind]) string {
	var resources []string
	for _, kind := range sets.List(unlisted) {
		info, _ := kinds.Lookup(kind)
		resources = append(resources, info.Resource.GroupResource().String())
	}
	if s.fromFiles {
		return "the files have no " + strings.Join(resources, ", ") + " at all"
	}
	return strings.Join(resources, ", ") + " could not be listed"
}
