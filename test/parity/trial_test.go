package parity

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/clock"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

type verb string

const (
	put    verb = "put"
	remove verb = "delete"

	// What a scheduler reports before any watch shows it.
	assume          verb = "place and assume"
	forget          verb = "forget"
	bind            verb = "bind assumed"
	nominate        verb = "nominate"
	disconnect      verb = "disconnect the scheduler"
	writeAllocation verb = "write a pending allocation"

	ask        verb = "compare with stock"
	askVictims verb = "compare preemption with stock"
	askRebuilt verb = "compare with a rebuilt engine"
	askDevices verb = "compare devices with stock"
	askBatch   verb = "place the waiting pods in turn"
	watchQueue verb = "check wake-ups from now on"
)

// step is one thing that happens in a trial. Any steps may be left out of a
// trial, and the rest still make sense: that is how failures are shrunk.
type step struct {
	verb    verb
	object  kinds.Object
	profile string
	nodes   []string
	// byName asks about the engine's own copy of the pod, if it has one.
	byName bool
	// forked has the engine rebuild itself, rather than go through its trimmed objects.
	forked bool
	// relisted delivers a change as a whole new list of its kind.
	relisted bool
	// lag is for watchQueue; see queue.
	lag int
	// clock is set when the step is first played, so that replays give the same resourceVersions.
	clock int
}

func (s step) String() string {
	text := string(s.verb)
	if s.object != nil {
		text += fmt.Sprintf(" %s %s (%s, version %q)",
			kindOf(s.object), kinds.KeyOf(s.object), s.object.GetUID(), s.object.GetResourceVersion())
	}
	if s.profile != "" {
		text += ", profile " + s.profile
	}
	if s.nodes != nil {
		text += fmt.Sprintf(", nodes %q", s.nodes)
	}
	if s.lag > 0 {
		text += fmt.Sprintf(", %d events at a time", s.lag+1)
	}
	if s.relisted {
		text += ", by a relist"
	}
	return text
}

// trial is one cluster's life in one long-lived engine, beside stock.
type trial struct {
	config *configv1.KubeSchedulerConfiguration
	steps  []step
	tally  tally
	// mostNodes is the size of the cluster at its largest question.
	mostNodes int

	world       *world
	unconfirmed unconfirmed
	queues      []*queue

	engine   *engine.Engine
	profiles map[string]*engine.Profile
	oracle   *oracle
	// older runs the oracle's plugins, if they are those of an older version.
	older *olderSession
	// These two are made when first needed after a change.
	oracleLoaded bool
	rebuilt      *engine.Engine
}

func newTrial(ctx context.Context, cfg *configv1.KubeSchedulerConfiguration, w *world) *trial {
	cfg = acceptable(cfg)
	stockConfig := configuration(cfg.Profiles[:len(stockProfiles)]...)
	e := engine.New()
	t := &trial{
		config: cfg, tally: tally{}, world: w, unconfirmed: newUnconfirmed(e),
		engine:   e,
		profiles: must(engine.NewProfiles(cfg, engine.ProfileOptions{Features: matched, Clock: clock.RealClock{}})),
		oracle:   must(newOracle(ctx, stockConfig)),
	}
	if older != nil {
		t.older = older.takeOver(t.oracle, stockConfig)
	}
	return t
}

// runTrial returns what the trial came across and, if it failed, a small reproduction.
func runTrial(ctx context.Context, seed uint64, play func(*trial, *generator) error) (tally, string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	g := newGenerator(seed, &world{})
	t := newTrial(ctx, g.configuration(), g.world)
	if err := play(t, g); err != nil {
		small, err := shrink(ctx, t, err)
		return t.tally, small.reproduction(err)
	}
	t.tally.add(clustersTried)
	nodes := t.mostNodes
	if nodes > 64 {
		t.tally.add(over64Nodes)
	}
	if nodes > 128 {
		t.tally.add(over128Nodes)
	}
	return t.tally, ""
}

func (t *trial) do(s step) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	if s.clock == 0 {
		s.clock = 10 * (len(t.steps) + 1)
	}
	t.steps = append(t.steps, s)
	t.world.version = s.clock
	pod, _ := s.object.(*corev1.Pod)
	switch s.verb {
	case put, remove:
		return t.apply(s)
	case ask:
		return t.compareWithStock(s, pod)
	case askVictims:
		return t.comparePreemption(s, pod)
	case askRebuilt:
		return t.compareWithRebuilt(s, pod)
	case askDevices:
		return t.compareDevices(s, pod)
	case writeAllocation:
		return t.writeAllocation(pod)
	case askBatch:
		return t.compareBatch(s)
	case watchQueue:
		t.queues = append(t.queues, &queue{profile: s.profile, lag: s.lag})
		return t.review(t.queues[len(t.queues)-1])
	default:
		defer t.changed()
		return t.schedule(s, pod)
	}
}

func (t *trial) changed() { t.oracleLoaded, t.rebuilt = false, nil }

func (t *trial) apply(s step) error {
	before, after := t.world.get(s.object), s.object
	if s.verb == remove {
		if before == nil {
			return nil
		}
		after = nil
		last := before.DeepCopyObject().(kinds.Object)
		t.world.stamp(last)
		t.world.remove(last)
		t.deliver(s, last, t.engine.Delete)
	} else {
		t.world.stamp(after)
		t.world.put(after)
		t.deliver(s, after, t.engine.Put)
	}
	t.unconfirmed.observe(t.world)
	t.changed()
	t.tally.add(eventsApplied)
	for _, q := range t.queues {
		if err := t.hear(q, change{before, after}); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) deliver(s step, object kinds.Object, watchEvent func(engine.Record)) {
	if !s.relisted {
		watchEvent(engine.NewRecord(object))
		return
	}
	var listed []engine.Record
	for _, other := range t.world.objects {
		if kindOf(other) == kindOf(object) {
			listed = append(listed, engine.NewRecord(other))
		}
	}
	t.engine.Store().Replace(kindOf(object), listed, object.GetResourceVersion())
}

func (t *trial) stock() *oracle {
	if !t.oracleLoaded {
		t.oracle.load(t.unconfirmed.appliedTo(t.world))
		if t.older != nil {
			t.older.load(t.oracle)
		}
		t.oracleLoaded = true
	}
	return t.oracle
}

func (t *trial) query(s step, pod *corev1.Pod) (q engine.Query, err error) {
	q.Profile = t.profiles[s.profile]
	for _, name := range s.nodes {
		if _, exists := find[*corev1.Node](t.world, "", name); exists {
			q.Nodes = append(q.Nodes, name)
		}
	}
	if s.byName && t.world.get(pod) == kinds.Object(pod) {
		q.Pod, err = t.engine.Store().PendingPod(kinds.KeyOf(pod), "")
	} else {
		q.Pod = engine.NewPendingPod(pod)
	}
	return q, err
}

// answers is all that an engine says about a pod.
type answers struct {
	Filtered  engine.Filtered
	Ranking   engine.Ranking
	Placement engine.ScheduleResult
}

func answersOf(e *engine.Engine, q engine.Query) answers {
	return answers{
		must(e.Filter(context.Background(), q)),
		must(e.Score(context.Background(), q, 0, true)),
		must(e.Place(context.Background(), q)),
	}
}

// compareWithRebuilt covers the rules that stock lacks: whatever they answer,
// indexes kept up by events must agree with ones made from the final objects.
func (t *trial) compareWithRebuilt(s step, pod *corev1.Pod) error {
	if t.rebuilt == nil {
		t.rebuilt = t.rebuild(s.forked)
		if len(t.rebuilt.Store().Records()) != len(t.world.objects) {
			return fmt.Errorf("the engine holds %d objects, want %d", len(t.rebuilt.Store().Records()), len(t.world.objects))
		}
	}
	q, err := t.query(s, pod)
	if err != nil {
		return err
	}
	got, want := answersOf(t.engine, q), answersOf(t.rebuilt, q)
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("the answers differ (-rebuilt +long-lived):\n%s", cmp.Diff(want, got))
	}
	t.tally.add(podsRebuilt)
	for _, rejection := range got.Filtered.Rejections {
		if !slices.Contains(filterRules, rejection.Rule) {
			t.tally.add(refusedBy + rejection.Rule)
			t.tally.addRefusal(newVerdict(rejection.Rule, 0, rejection.Reasons))
		}
	}
	return nil
}

func (t *trial) rebuild(forked bool) *engine.Engine {
	if forked {
		return t.engine.Fork()
	}
	rebuilt := engine.New()
	records := t.engine.Store().Records()
	// Another order of arrival gives the nodes other ids.
	slices.SortFunc(records, func(a, b engine.Record) int { return strings.Compare(b.Version(), a.Version()) })
	for _, record := range records {
		rebuilt.Put(engine.NewRecord(record.Object()))
	}
	t.unconfirmed.report(rebuilt, t.world)
	return rebuilt
}
