package parity

import (
	"flag"
	"log"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

var (
	podsFlag = flag.Int(
		"parity.pods",
		24000,
		"how many pods to compare with stock, at least; the other tests scale with it",
	)
	seedFlag = flag.Uint64("parity.seed", 0, "try only the cluster of this seed")
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	flag.Parse()
	if err := chooseStock(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// runTrials plays seeds 1, 2, 3... on every core until the tally has enough of
// the goal, and some of all that is required. The rarest may take a few times longer.
func runTrials(t *testing.T, goal string, enough int, required []string, play func(*trial, *generator) error) tally {
	required = reachable(required)
	var (
		mu      sync.Mutex
		workers sync.WaitGroup
		seed    uint64
		total   = tally{}
	)
	next := func(finished tally) (uint64, bool) {
		mu.Lock()
		defer mu.Unlock()
		for what, count := range finished {
			total[what] += count
		}
		seed++
		if *seedFlag != 0 {
			return *seedFlag, seed == 1
		}
		short := total[goal] < enough || len(total.lacks(required)) > 0 && total[goal] < 8*enough
		return seed, short && !t.Failed()
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed, ok := next(nil); ok; {
				counts, report := runTrial(t.Context(), seed, play)
				if report != "" {
					t.Errorf("go test -run %s -parity.seed=%d\n%s", t.Name(), seed, report)
				}
				seed, ok = next(counts)
			}
		})
	}
	workers.Wait()
	if t.Failed() {
		t.FailNow()
	}
	t.Log(total)
	if *seedFlag != 0 {
		t.SkipNow()
	}
	for _, what := range total.lacks(required) {
		t.Errorf("the run never reached: %s", what)
	}
	return total
}

func TestAnswersEqualStocks(t *testing.T) {
	required := slices.Concat(
		[]string{over64Nodes, over128Nodes, podsRefused, podsRebuilt, podsAssumed, volumesHeld, plansCompared},
		each(scoredBy, scoreRules...), each(refusedBy, diskLimitRules...), each(refusedBy, serviceAffinity),
	)
	for rule, messages := range refusals {
		if rule == names.DynamicResources {
			continue // devices have a test of their own
		}
		for _, message := range messages {
			required = append(required, refusal(rule, message))
		}
	}
	total := runTrials(t, podsCompared, *podsFlag, required, playQuestions)
	if skipped := total[stockErrors]; skipped*100 > total[verdictsCompared] {
		t.Errorf("stock failed on %d nodes, more than 1%% of all", skipped)
	}
}

// Selectors' counts catch up from a ring of recent pod moves, which only a long life makes wrap.
func TestAnswersEqualStocksAfterLongChurn(t *testing.T) {
	runTrials(
		t,
		clustersTried,
		2,
		each(scoredBy, names.PodTopologySpread, names.InterPodAffinity),
		func(t *trial, g *generator) error {
			g.appetite = roomy(
				map[string]float64{"spread": 2, "preferred pod affinity": 3, "claims": 0, "a scheduler at work": 0},
			)
			families := g.families()
			if err := g.population(families, t.do); err != nil {
				return err
			}
			for range 80 {
				if err := playRound(t, g, []family{g.runningPodFamily()}, g.between(20, 250)); err != nil {
					return err
				}
			}
			return nil
		},
	)
}

func playQuestions(t *trial, g *generator) error {
	families := g.families()
	if err := g.population(families, t.do); err != nil {
		return err
	}
	rounds := 6
	if g.nodes > 64 {
		rounds = 3
	}
	for round := range rounds {
		if err := playRound(t, g, families, g.between(1, 2*g.nodes+4)); err != nil {
			return err
		}
		if round == 0 && g.nodes > 64 {
			// More nodes arrive, so the engine's columns grow under its views.
			if err := g.population([]family{g.nodeFamily()}, t.do); err != nil {
				return err
			}
		}
	}
	return nil
}

// playRound asks about every waiting pod, then changes the cluster. The same
// pods come up round after round, since the engine caches by pod shape and selector.
func playRound(t *trial, g *generator, families []family, events int) error {
	for _, pod := range append(t.unassumed(), g.passingPod(), g.passingPod()) {
		for _, s := range g.questions(pod) {
			if err := t.do(s); err != nil {
				return err
			}
		}
	}
	return playEvents(t, g, families, events)
}

func playEvents(t *trial, g *generator, families []family, events int) error {
	for range events {
		s := g.event(families)
		s.relisted = g.chance(0.03)
		if waiting := t.world.waiting(); len(waiting) > 0 && g.uses("a scheduler at work", 0.25) {
			s = g.schedulerEvent(pick(g.dice, waiting...), t.unconfirmed)
		}
		if err := t.do(s); err != nil {
			return err
		}
	}
	return nil
}

func (g *generator) questions(pod *corev1.Pod) []step {
	question := step{verb: ask, object: pod, profile: pick(g.dice, stockProfiles...), byName: g.chance(0.5)}
	if g.chance(0.07) {
		for _, node := range all[*corev1.Node](g.world) {
			if g.chance(0.5) {
				question.nodes = append(question.nodes, node.Name)
			}
		}
	}
	return []step{question, {verb: askRebuilt, object: pod, profile: ownProfile, forked: g.chance(0.25)}}
}

// passingPod is asked about but never added to the cluster.
func (g *generator) passingPod() *corev1.Pod {
	pod := g.waitingPod(g.identity(types.NamespacedName{Namespace: pick(g.dice, g.homes...), Name: "passing"}))
	pod.ResourceVersion = "1" // as if stored, so that the engine adds no defaults that stock does not see
	if g.chance(0.2) {
		pod.Spec.NodeName = g.nodeName()
		pod.Status.NominatedNodeName = ""
	}
	return pod
}

func (g *generator) schedulerEvent(pod *corev1.Pod, open unconfirmed) step {
	_, nominated := open.nominated[pod.UID]
	switch {
	case g.chance(0.03):
		return step{verb: disconnect}
	case open.isAssumed(pod):
		return step{verb: pick(g.dice, forget, bind), object: pod}
	case nominated && g.chance(0.5):
		pod = pod.DeepCopy()
		pod.Labels = g.podLabels(0.75)
		return step{verb: put, object: pod}
	case g.chance(0.25):
		return step{verb: nominate, object: pod, nodes: []string{pick(g.dice, g.nodeName(), g.nodeName(), "")}}
	}
	return step{verb: assume, object: pod, profile: pick(g.dice, stockProfiles...)}
}
