package server_test

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/scenario"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// checkWakeUps plays a scheduling queue: it parks each pod with the rules that
// really refuse it, asks about each event, and tries the woken pods again.
func (st stage) checkWakeUps(parked []scenario.Parked, events []scenario.Event) {
	st.t.Helper()
	var queue []*berthv1.RefusedPod
	for _, p := range parked {
		pod := &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: &berthv1.PodRef{Namespace: p.Pod.Namespace, Name: p.Pod.Name}}}
		rules, fits := st.try(pod)
		if fits {
			st.t.Fatalf("%s fits before any event", p.Pod.Name)
		}
		st.sameNames("rules refusing "+p.Pod.Name, p.RejectedBy, rules)
		queue = append(queue, &berthv1.RefusedPod{Pod: pod, RejectedBy: rules})
	}

	for i, event := range events {
		request := &berthv1.ShouldRequeueRequest{Event: st.apply(event), Pods: queue}
		for _, refused := range queue {
			ref := refused.GetPod().GetRef()
			request.Groups = append(request.Groups, &berthv1.RefusedGroup{Pods: ref.GetNamespace() + "/" + ref.GetName(), RejectedBy: refused.GetRejectedBy()})
		}
		response, err := st.client.ShouldRequeue(st.t.Context(), request)
		if err != nil || len(response.GetDecisions()) != len(queue) || len(response.GetGroups()) != len(queue) {
			st.t.Fatalf("ShouldRequeue for %d pods at event %d: %v, %v", len(queue), i+1, response, err)
		}
		var woken, fitting []string
		var stillParked []*berthv1.RefusedPod
		for j, refused := range queue {
			name := refused.GetPod().GetRef().GetName()
			rules, fits := st.try(refused.GetPod())
			decision := response.GetDecisions()[j]
			if inGroup := response.GetGroups()[j].GetRequeue(); !slices.Equal(inGroup, []bool{decision.GetRequeue()}) {
				st.t.Errorf("Event %d gave %s {%v} alone, but %v in a group", i+1, name, decision, inGroup)
			}
			if decision.GetRequeue() {
				if !slices.Contains(refused.GetRejectedBy(), decision.GetRule()) || decision.GetReason() == "" {
					st.t.Errorf("Event %d woke %s with {%v}; want a reason from one of %v", i+1, name, decision, refused.GetRejectedBy())
				}
				woken = append(woken, name)
				refused.RejectedBy = rules
			}
			if fits {
				fitting = append(fitting, name)
			} else {
				stillParked = append(stillParked, refused)
			}
		}
		st.sameNames(fmt.Sprintf("pods woken by event %d", i+1), event.Wakes, woken)
		st.sameNames(fmt.Sprintf("pods fitting after event %d", i+1), event.Fits, fitting)
		queue = stillParked
	}
}

func (st stage) try(pod *berthv1.Pod) (rejectedBy []string, fits bool) {
	st.t.Helper()
	filtered := st.filter(pod)
	rules := sets.New[string]()
	for _, rejection := range filtered.GetRejections() {
		rules.Insert(rejection.GetRule())
	}
	return sets.List(rules), len(filtered.GetFeasible()) > 0
}

// apply gives the event to the engine, as a watch would, and returns it in the API's form.
func (st stage) apply(event scenario.Event) *berthv1.Event {
	st.t.Helper()
	if event.New != nil {
		st.engine.Put(engine.NewRecord(event.New))
	} else {
		st.engine.Delete(engine.NewRecord(event.Old))
	}
	return &berthv1.Event{Old: st.object(event.Old), New: st.object(event.New)}
}

func (st stage) object(object kinds.Object) *berthv1.Object {
	st.t.Helper()
	if object == nil {
		return nil
	}
	return &berthv1.Object{Source: &berthv1.Object_Manifest{Manifest: st.manifest(object)}}
}
