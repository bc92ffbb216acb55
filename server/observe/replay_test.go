package observe

import (
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
)

// timeline feeds a replay with events at times of its own.
type timeline struct {
	t       *testing.T
	replay  *replay
	now     time.Time
	version int
}

func newTimeline(t *testing.T, objects ...engine.Object) *timeline {
	t.Helper()
	state := engine.New()
	if err := state.Load(objects...); err != nil {
		t.Fatal(err)
	}
	profile := engine.DefaultProfile()
	options := Options{
		Profiles: map[string]*engine.Profile{profile.Name: profile}, Delay: DefaultDelay, ParkedAfter: DefaultParkedAfter,
	}
	now := time.Now()
	return &timeline{t: t, now: now, replay: newReplay(state, now, options, newResults(slog.New(slog.DiscardHandler)))}
}

func (l *timeline) event(object engine.Object, deleted bool) {
	object = object.DeepCopyObject().(engine.Object)
	manifest.Default(object)
	l.version++
	object.SetResourceVersion(strconv.Itoa(l.version))
	l.now = l.now.Add(time.Millisecond)
	l.replay.add([]event{newEvent(engine.NewRecord(object), deleted, l.now)})
}

func (l *timeline) put(objects ...engine.Object) {
	for _, object := range objects {
		l.event(object, false)
	}
}

func (l *timeline) remove(object engine.Object) { l.event(object, true) }

func (l *timeline) pass(length time.Duration) {
	for end := l.now.Add(length); l.now.Before(end); {
		l.now = l.now.Add(time.Second)
		l.replay.advance(l.t.Context(), l.now)
	}
}

// churn has pods come and go, rightly placed, on a node that is not in question.
func (l *timeline) churn() {
	for range 20 {
		other := pod(fmt.Sprint("other-", l.version), "1m")
		other.Labels = nil
		l.put(other, on("spare", other))
		l.remove(on("spare", other))
	}
}

func (l *timeline) summary() Summary {
	l.pass(2 * DefaultDelay)
	return l.replay.results.Summary()
}

func node(name, cpu string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourcePods: resource.MustParse("110"),
		}},
	}
}

func cordoned(node *corev1.Node) *corev1.Node {
	node.Spec.Unschedulable = true
	return node
}

func pod(name, cpu string) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: requests}},
		}},
	}
}

func on(node string, pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.NodeName = node
	return pod
}

func refused(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}
	return pod
}

func beside(app string, pod *corev1.Pod) *corev1.Pod {
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey:   corev1.LabelHostname,
			LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": app}),
		}},
	}}
	return pod
}

// Each case has node a, with two CPUs, and unrelated events before and after it.
func TestOnlyRelatedEventsExcuseADecision(t *testing.T) {
	web, db := pod("web", "2"), pod("db", "2")
	for name, c := range map[string]struct {
		events func(*timeline)
		// want leaves out the decisions that are agreed.
		want Outcome
	}{
		"a right binding": {func(l *timeline) { l.put(web, on("a", web)) }, ""},
		"a right refusal": {func(l *timeline) { l.put(db, on("a", db), web, refused(web)) }, ""},
		"room is given twice": {func(l *timeline) {
			l.put(db, web, on("a", db), on("a", web))
		}, Disagreed},
		"room is given before it is free": {func(l *timeline) {
			l.put(db, on("a", db), web, on("a", web))
			l.remove(on("a", db))
		}, Disagreed},
		"a static pod took the room meanwhile": {func(l *timeline) { l.put(web, on("a", db), on("a", web)) }, Raced},
		"the node was cordoned meanwhile": {func(l *timeline) {
			l.put(web, cordoned(node("a", "2")), on("a", web))
		}, Raced},
		"the node was cordoned long ago": {func(l *timeline) {
			l.put(cordoned(node("a", "2")))
			l.pass(2 * DefaultDelay)
			l.put(web, on("a", web))
		}, Disagreed},
		"the node's watch is late": {func(l *timeline) { l.put(web, on("b", web), node("b", "2")) }, Raced},
		"the node comes much later": {func(l *timeline) {
			l.put(web, on("b", web))
			l.pass(2 * DefaultDelay)
			l.put(node("b", "2"))
		}, Disagreed},
		"bindings overtake each other": {func(l *timeline) {
			first, second := pod("first", "1"), beside("first", pod("second", "1"))
			l.put(first, second, on("a", second), on("a", first))
		}, Raced},
		"a refusal for room that an assumed pod holds": {func(l *timeline) {
			l.put(db, web, refused(web), on("a", db))
		}, Raced},
		"a refusal just as room came free": {func(l *timeline) {
			l.put(db, on("a", db), web)
			l.remove(on("a", db))
			l.put(refused(web))
		}, Raced},
		"a wrong refusal": {func(l *timeline) { l.put(web, refused(web)) }, Disagreed},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTimeline(t, node("a", "2"), node("spare", "1"))
			l.churn()
			c.events(l)
			l.churn()

			summary := l.summary()
			got := map[Outcome]int{}
			for _, outcome := range Outcomes {
				got[outcome] = summary.Bindings[outcome] + summary.Refusals[outcome]
			}
			maps.DeleteFunc(got, func(outcome Outcome, n int) bool { return n == 0 || outcome == Agreed })
			want := map[Outcome]int{c.want: 1}
			delete(want, "")
			if diff := cmp.Diff(want, got); diff != "" || summary.Bindings[Agreed] < 40 {
				t.Errorf("Got %+v:\n%s", summary, diff)
			}
		})
	}
}

func TestAParkedPodIsReportedOnce(t *testing.T) {
	web, db := pod("web", "2"), on("a", pod("db", "2"))
	l := newTimeline(t, node("a", "2"), db)
	l.put(web, refused(web), pod("never-tried", "1"))
	l.pass(2 * DefaultParkedAfter)
	l.remove(db)
	l.pass(DefaultParkedAfter / 3)
	if got := l.summary(); got.ParkedPods != 0 {
		t.Fatalf("A pod in backoff is reported: %+v", got.Parked)
	}
	l.pass(3 * DefaultParkedAfter)
	if got := l.summary(); got.ParkedPods != 1 || got.Parked[0].Name != "web" {
		t.Errorf("Got %+v, want web alone", got.Parked)
	}
}

// Each claim fits node a's storage, but not both, so the pod is never bound.
func TestAPlacementShowsInItsClaims(t *testing.T) {
	const class = "local"
	objects := []engine.Object{
		&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: "disk.example.com"}, Spec: storagev1.CSIDriverSpec{
			StorageCapacity: new(true), AttachRequired: new(false),
		}},
		&storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: "disk.example.com",
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		},
	}
	for name, size := range map[string]string{"a": "100Gi", "b": "200Gi"} {
		objects = append(objects, node(name, "2"), &storagev1.CSIStorageCapacity{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, StorageClassName: class,
			NodeTopology: metav1.SetAsLabelSelector(node(name, "2").Labels), Capacity: new(resource.MustParse(size)),
		})
	}
	db := pod("db", "2")
	var claims []*corev1.PersistentVolumeClaim
	for _, name := range []string{"data", "logs"} {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		claim.Spec.StorageClassName = new(class)
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("60Gi")}
		claims = append(claims, claim)
		objects = append(objects, claim.DeepCopy())
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
		db.Spec.Volumes = append(db.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		mounts := &db.Spec.Containers[0].VolumeMounts
		*mounts = append(*mounts, corev1.VolumeMount{Name: name, MountPath: "/" + name})
	}
	l := newTimeline(t, objects...)
	l.put(db)
	for _, claim := range claims {
		claim.Annotations = map[string]string{volume.AnnSelectedNode: "a"}
		l.put(claim)
	}
	l.pass(2 * DefaultDelay)
	web := pod("web", "2")
	web.Spec.NodeSelector = node("a", "2").Labels
	l.put(web, refused(web))

	got := l.summary()
	if got.Bindings[Barred] != 1 || len(got.Barred) != 1 || got.Barred[0].Node != "a" {
		t.Errorf("Got %+v, want the placement on a to be barred once", got)
	}
	if got.Refusals[Agreed] != 1 {
		t.Errorf("Got %+v, want the pod that waits for its volumes to hold its room", got.Refusals)
	}
}

func TestWhatCannotBeJudgedIsNoDisagreement(t *testing.T) {
	old, last, foreign := pod("old", "4"), pod("last", "4"), pod("foreign", "4")
	foreign.Spec.SchedulerName = "batch"
	l := newTimeline(t, node("a", "2"), old)
	l.put(on("a", old), foreign, on("a", foreign))
	l.pass(2 * DefaultDelay)
	l.put(last, on("a", last))
	l.replay.finish(t.Context())

	got := l.replay.results.Summary()
	if got.Bindings[Unanswered] != 2 || len(got.Disagreed) != 0 || got.OtherSchedulers["batch"] != 1 {
		t.Errorf("Got %+v, want two unanswered bindings, and one of another scheduler", got)
	}
}
