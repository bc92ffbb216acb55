package triage

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/simulation"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// addUncreated adds the pods that are refused. Controllers often lack others for a moment,
// so those count only for a workload that was asked about.
func (t *triage) addUncreated(ctx context.Context) error {
	if t.OnlyCreated {
		return nil
	}
	found, err := simulation.FindUncreated(ctx, t.engine, t.choosesController)
	for _, u := range found {
		if t.Selector != nil && !t.Selector.Matches(labels.Set(u.Pod.Labels)) {
			continue
		}
		add := func(count int, d diagnosis) {
			t.add(Workload{Ref: workloadAbove(u.Controller), Count: Count{Pods: count, Uncreated: count}}, d)
		}
		if u.Refused > 0 {
			add(u.Refused, refused(u))
		}
		if rest := u.Count - u.Refused; rest > 0 && u.Refused == 0 && failsToCreate(u.Controller) {
			add(rest, failed(u.Controller))
		} else if rest > 0 && t.namesWorkload() {
			add(rest, notCreated(u.Controller))
		}
	}
	return err
}

func refused(u simulation.Uncreated) diagnosis {
	text := "the API server refuses to create the pod: " + u.Refusal.Error()
	workload := workloadAbove(u.Controller)
	if u.Quota == nil {
		fix := fmt.Sprintf("change the template of %s %s, or the policy that refuses it", workload.Kind, workload.Name)
		return diagnose(FailedCreate, workload.String(), text, fix)
	}
	var limits []string
	for _, name := range slices.Sorted(maps.Keys(u.Needed)) {
		limits = append(limits, fmt.Sprintf("%s=%s", name, new(u.Needed[name])))
	}
	d := diagnose(FailedCreate, kinds.KeyOf(u.Quota).String(), text, "")
	fix := fmt.Sprintf("raise ResourceQuota %s to %s", u.Quota.Name, prose.List(limits))
	d.fix = rule.Update(fix, u.Quota, func(quota *corev1.ResourceQuota) { maps.Copy(quota.Spec.Hard, u.Needed) })
	return d
}

// failsToCreate reports whether the controller says that the API server refuses its pods.
func failsToCreate(controller kinds.Object) bool {
	set, ok := controller.(*appsv1.ReplicaSet)
	return ok && slices.ContainsFunc(set.Status.Conditions, kinds.IsFailedCreate)
}

func failed(controller kinds.Object) diagnosis {
	return diagnose(FailedCreate, workloadAbove(controller).String(),
		"the API server refuses to create the pod, for a reason that Berth cannot see, such as a webhook or Pod Security",
		"read the error, with "+describeCommand(controller))
}

func notCreated(controller kinds.Object) diagnosis {
	text := "the pod has not been created, and Berth sees no quota or other policy that would refuse it"
	if set, ok := controller.(*appsv1.StatefulSet); ok && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
		text = "the pod has not been created; a StatefulSet first waits for its earlier pods to be ready"
	}
	return diagnose(NotCreated, "", text, "if this lasts, read the events, with "+describeCommand(controller))
}

func describeCommand(controller kinds.Object) string {
	ref := refTo(controller)
	return fmt.Sprintf("kubectl describe -n %s %s/%s", ref.Namespace, ref.Kind.ShortName(), ref.Name)
}
