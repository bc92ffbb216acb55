package odd

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

var (
	seeds    = flag.Int("odd.seeds", 60, "how many objects to draw")
	onlySeed = flag.Int("odd.seed", -1, "draw only this seed's object")
)

// budget is a number of bytes: a fixed part, and a part for each byte of the encoded object.
type budget struct{ fixed, perByte int64 }

var (
	// keptBudget bounds what stays allocated while an object is stored or assumed.
	// It leaves no room for anything that is repeated for each node.
	keptBudget = budget{fixed: 256 << 10, perByte: 100}
	// writeBudget bounds all that is allocated on the way, parsing included.
	writeBudget = budget{fixed: 1 << 20, perByte: 400}
	// decisionBudget bounds all that one decision allocates. It may well take a
	// column of nodes for each part of the object.
	decisionBudget = budget{fixed: 4 << 20, perByte: 400 + nodeCount}
)

func TestEveryKindIsDrawn(t *testing.T) {
	for _, info := range kinds.All {
		if drawers[info.Kind] == nil {
			t.Errorf("No odd %s is drawn", info.Kind)
		}
	}
}

func TestAnOddObjectCostsInProportionToItsSize(t *testing.T) {
	ordinary := ordinaryCluster()
	for seed := range max(*seeds, *onlySeed+1) {
		if *onlySeed >= 0 && seed != *onlySeed {
			continue
		}
		// Every other object is a pod, since pods have the most ways to be odd.
		kind := kinds.Pod
		if seed%2 == 1 {
			kind = kinds.All[seed/2%len(kinds.All)].Kind
		}
		t.Run(fmt.Sprintf("seed %d %s", seed, kind), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0)) //nolint:gosec // The test must repeat.
			try(t, ordinary, drawers[kind](drawer{random}))
		})
	}
}

func defaultProfile(t *testing.T) *engine.Profile {
	t.Helper()
	profiles, err := engine.NewProfiles(nil, engine.ProfileOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return profiles[corev1.DefaultSchedulerName]
}

// try brings object into a copy of the ordinary cluster.
func try(t *testing.T, ordinary *engine.Engine, object kinds.Object) {
	t.Helper()
	if err := admit(object); err != nil {
		t.Fatalf("The API server would refuse the object: %v", err)
	}
	trial := &trial{
		T:       t,
		engine:  ordinary.Fork(),
		profile: defaultProfile(t),
		size:    int64(object.(interface{ Size() int }).Size()),
	}
	if pod, ok := object.(*corev1.Pod); ok {
		trial.schedule(pod)
	} else {
		trial.store(object)
	}
}

// trial follows one odd object through an ordinary cluster.
type trial struct {
	*testing.T
	engine  *engine.Engine
	profile *engine.Profile
	size    int64
}

// schedule takes pod from pending to running.
func (t *trial) schedule(pod *corev1.Pod) {
	node := nodeName(nodeCount - 1)
	t.store(pod)
	pending, err := t.engine.Store().PendingPod(kinds.KeyOf(pod), "")
	if err != nil {
		t.Fatalf("The stored pod cannot be decided on: %v", err)
	}
	t.decide(pending)

	scheduler := engine.NewScheduler(t.engine)
	t.write("Nominating", func() { scheduler.Nominate(pending, node) })
	t.decideOnBystanders()
	t.write("Assuming", func() { scheduler.Assume(pending, node, nil) })
	if got := t.engine.Store().Stats().Assumptions; got != 1 {
		t.Errorf("There are %d assumptions, want the pod's", got)
	}

	bound := pod.DeepCopy()
	bound.Spec.NodeName = node
	t.store(bound)
	t.decide(pending) // as a replica that meets its like
}

// store puts object into the cluster, and checks that it is there and harms no other pod.
func (t *trial) store(object kinds.Object) {
	t.write("Storing", func() { t.engine.Put(engine.NewRecord(object)) })
	kind, _ := kinds.Of(object)
	if !t.engine.Store().Lookup(kind, kinds.KeyOf(object)).Exists() {
		t.Fatal("The object is missing from the state")
	}
	t.decideOnBystanders()
}

func (t *trial) decideOnBystanders() {
	for _, pod := range bystanders() {
		pending := engine.NewPendingPod(pod)
		var result engine.ScheduleResult
		var err error
		t.allocating("Placing "+pod.Name, decisionBudget, func() {
			result, err = t.engine.Place(t.Context(), engine.Query{Pod: pending, Profile: t.profile})
		})
		if err != nil || result.Node == "" && pod.Name != "mounts-"+oddName {
			t.Errorf("The ordinary pod %s was not placed: %v %s", pod.Name, err, result.Summary)
		}
	}
}

// decide asks every question about pod. Only a selector that kube-scheduler cannot parse may fail one.
func (t *trial) decide(pod *engine.PendingPod) {
	ctx := t.Context()
	query := engine.Query{Pod: pod, Profile: t.profile}
	ask := func(what string, question func() error) {
		var err error
		t.allocating(what, decisionBudget, func() { err = question() })
		unparsable := errors.Is(err, engine.ErrNotModelled) && strings.Contains(err.Error(), "nodeAffinity.preferred")
		if err != nil && !unparsable {
			t.Errorf("%s: %v", what, err)
		}
	}
	ask("Filter", func() error { return errorOf(t.engine.Filter(ctx, query)) })
	ask("Score", func() error { return errorOf(t.engine.Score(ctx, query, 10, true)) })
	ask("Place", func() error { return errorOf(t.engine.Place(ctx, query)) })
	ask("Explain", func() error { return errorOf(t.engine.Explain(ctx, query, 3)) })
	ask("ShouldRequeue", func() error {
		return errorOf(t.engine.ShouldRequeue(ctx, t.profile, nil, ordinaryNode("new", 0), []engine.RejectedPod{{Pod: pod}}))
	})
}

func errorOf[T any](_ T, err error) error { return err }

// write bounds what change allocates, and what it leaves allocated.
func (t *trial) write(what string, change func()) {
	before := liveBytes()
	t.allocating(what, writeBudget, change)
	t.check(what+" kept", liveBytes()-before, keptBudget)
}

func (t *trial) allocating(what string, limit budget, work func()) {
	before := memory().TotalAlloc
	work()
	t.check(what+" allocated", int64(memory().TotalAlloc-before), limit) //nolint:gosec // It is far below 2^63.
}

func (t *trial) check(what string, bytes int64, limit budget) {
	if allowed := limit.fixed + limit.perByte*t.size; bytes > allowed {
		t.Errorf("%s %d bytes for an object of %d, want at most %d", what, bytes, t.size, allowed)
	} else if bytes > allowed/10 {
		t.Logf("%s %d bytes for an object of %d", what, bytes, t.size)
	}
}

func memory() *runtime.MemStats {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return &stats
}

// liveBytes collects twice, since pools let go of their contents at the second collection.
func liveBytes() int64 {
	runtime.GC()
	runtime.GC()
	return int64(memory().HeapAlloc) //nolint:gosec // It is far below 2^63.
}
