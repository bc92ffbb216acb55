package shim

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/scenario"
)

// strayWakeUps is how long an event that the service has seen is given to wake
// a pod that it should not.
const strayWakeUps = 50 * time.Millisecond

func TestRequeueScenarios(t *testing.T) {
	scenarios, err := scenario.Load(os.DirFS("../../server/testdata/scenarios/requeue"))
	if must(t, err); len(scenarios) == 0 {
		t.Fatal("There are no scenarios")
	}
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) { playRequeue(t, s) })
	}
}

// playRequeue runs the cycles by hand, so that what an event wakes stays in the
// active queue to be seen.
func playRequeue(t *testing.T, s scenario.Scenario) {
	given(t)
	// Pods go first, because claims name them as owners.
	for _, wantPods := range []bool{true, false} {
		for _, object := range s.Cluster {
			if _, isPod := object.(*corev1.Pod); isPod == wantPods || object.GetObjectKind().GroupVersionKind().Kind == "Namespace" {
				add(t, object)
			}
		}
	}
	profiles, err := json.Marshal(s.Config.Profiles)
	must(t, err)
	r := prepare(t, setup{config: "profiles: " + string(profiles)})

	var parked []string
	for _, p := range s.Parked {
		parked = append(parked, p.Pod.Name)
	}
	wantNames(t, "pending pods", r.active(), parked)
	tryActive := r.tryWithoutPlacing()
	wantNames(t, "pods that fit at the start", tryActive(), nil)

	parkedPods := newParkedPods(t, s)
	for i, event := range s.Events {
		wakeUps := watchMetric(t, "berth_shim_wakeups_total")
		perform(t, event)
		want := parkedPods.worthARetry(t, event)
		eventually(t, func() error {
			if all, asked := wakeUps(), wakeUps("event"); all != len(want) || asked != all {
				return fmt.Errorf("event %d caused %d wake-ups, %d on the service's word; want %v", i+1, all, asked, want)
			}
			if active := r.active(); !sets.New(active...).HasAll(want...) {
				return fmt.Errorf("event %d has woken %v, want %v", i+1, active, want)
			}
			return nil
		})
		time.Sleep(strayWakeUps)
		// The queue itself moves a pod that is edited.
		movedByQueue := func(name string) bool {
			return event.Patch != nil && name == event.New.GetName() && slices.Contains(event.Wakes, name) && !slices.Contains(want, name)
		}
		wantNames(t, fmt.Sprint("pods woken by event ", i+1), slices.DeleteFunc(r.active(), movedByQueue), want)
		wantNames(t, fmt.Sprint("pods that fit after event ", i+1), tryActive(), event.Fits)
	}
	r.wantDeciders(theService)
}

// parkedPods follows a scenario's pods, by name, with the rules that last rejected them.
type parkedPods struct {
	profiles map[string]*engine.Profile
	byName   map[string]scenario.Parked
}

func newParkedPods(t *testing.T, s scenario.Scenario) parkedPods {
	profiles, err := engine.NewProfiles(s.Config, engine.ProfileOptions{})
	must(t, err)
	p := parkedPods{profiles, map[string]scenario.Parked{}}
	for _, parked := range s.Parked {
		p.byName[parked.Pod.Name] = parked
	}
	return p
}

// worthARetry keeps those of the hinted pods that now fit, could preempt, or are rejected by other rules.
func (p parkedPods) worthARetry(t *testing.T, event scenario.Event) (names []string) {
	for _, name := range event.Wakes {
		parked := p.byName[name]
		pod, err := shared.Engine.Store().PendingPod(kinds.KeyOf(parked.Pod), "")
		must(t, err)
		result, err := shared.Engine.Place(t.Context(), engine.Query{Pod: pod, Profile: p.profiles[pod.SchedulerName]})
		must(t, err)
		rules := sets.New[string]()
		for _, rejection := range result.Rejections {
			rules.Insert(rejection.Rule)
		}
		if slices.Contains(event.Fits, name) || result.Preemption.Node != "" || !rules.Equal(sets.New(parked.RejectedBy...)) {
			names = append(names, name)
		}
		parked.RejectedBy = sets.List(rules)
		p.byName[name] = parked
	}
	return names
}

// active names the pods that wait for a cycle, not for an event.
func (r *rig) active() (names []string) {
	for _, p := range slices.Concat(r.SchedulingQueue.PodsInActiveQ(), r.SchedulingQueue.PodsInBackoffQ()) {
		names = append(names, p.Name)
	}
	return names
}

// tryWithoutPlacing returns a function that gives each active pod a cycle, and
// names those that fit. They take no further part.
func (r *rig) tryWithoutPlacing() func() []string {
	var fit []string
	schedulePod := r.SchedulePod
	r.SchedulePod = func(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		result, err := schedulePod(ctx, f, state, pod)
		if err == nil {
			fit, err = append(fit, pod.Pod.Name), errSetAside
		}
		return result, err
	}
	r.honourSetAside()
	return func() []string {
		fit = nil
		for range r.active() {
			r.ScheduleOne(r.ctx)
		}
		return fit
	}
}

func clientFor(object kinds.Object) (dynamic.ResourceInterface, kinds.Kind) {
	kind, _ := kinds.Of(object)
	info, _ := kinds.Lookup(kind)
	return anyKind.Resource(info.Resource).Namespace(object.GetNamespace()), kind
}

// add creates an object with its status.
func add(t *testing.T, object kinds.Object) {
	t.Helper()
	client, _ := clientFor(object)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	must(t, err)
	manifest := &unstructured.Unstructured{Object: content}
	manifest.SetOwnerReferences(realOwners(t, object))
	manifest.SetUID("")
	created, err := client.Create(t.Context(), manifest, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) && manifest.GetKind() == "Namespace" { // none is ever deleted
		created, err = client.Update(t.Context(), manifest, metav1.UpdateOptions{})
	}
	must(t, err)
	if phase, _, _ := unstructured.NestedString(content, "status", "phase"); !slices.Contains([]string{"", "Pending", "Active"}, phase) {
		created.Object["status"] = content["status"]
		_, err = client.UpdateStatus(t.Context(), created, metav1.UpdateOptions{})
		must(t, err)
	}
}

// realOwners gives owning pods the UIDs that the API server chose.
func realOwners(t *testing.T, object kinds.Object) []metav1.OwnerReference {
	t.Helper()
	owners := slices.Clone(object.GetOwnerReferences())
	for i, owner := range owners {
		if owner.Kind == "Pod" && string(owner.UID) == owner.Name {
			owners[i].UID = getPod(t, owner.Name).UID
		}
	}
	return owners
}

// perform makes an event happen, and waits until the service has seen it.
func perform(t *testing.T, event scenario.Event) {
	t.Helper()
	object := event.New
	if object == nil {
		object = event.Old
	}
	client, kind := clientFor(object)
	before := shared.Engine.Store().Stats().Versions[kind]
	switch {
	case event.Old == nil:
		add(t, object)
	case event.New == nil:
		must(t, client.Delete(t.Context(), object.GetName(), *metav1.NewDeleteOptions(0)))
	case object.GetDeletionTimestamp() != nil:
		must(t, client.Delete(t.Context(), object.GetName(), metav1.DeleteOptions{}))
	default:
		patch, subresource := adaptPatch(t, event)
		_, err := client.Patch(t.Context(), object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, subresource...)
		must(t, err)
	}
	eventually(t, func() error {
		if shared.Engine.Store().Stats().Versions[kind] == before {
			return fmt.Errorf("the service has seen no change to a %s", kind)
		}
		// A pod is marked as terminating first, even without a grace period.
		if kind == kinds.Pod && event.New == nil && shared.Engine.Store().Lookup(kind, kinds.KeyOf(object)).Exists() {
			return fmt.Errorf("the service still has pod %s", object.GetName())
		}
		return nil
	})
}

func adaptPatch(t *testing.T, event scenario.Event) (patch []byte, subresource []string) {
	t.Helper()
	switch text := string(event.Patch); {
	case strings.Contains(text, `"status":`):
		return event.Patch, []string{"status"}
	case strings.Contains(text, `"containers":`):
		return event.Patch, []string{"resize"}
	case strings.Contains(text, `"ownerReferences":`):
		owners, err := json.Marshal(realOwners(t, event.New))
		must(t, err)
		return fmt.Appendf(nil, `{"metadata":{"ownerReferences":%s}}`, owners), nil
	}
	return event.Patch, nil
}
