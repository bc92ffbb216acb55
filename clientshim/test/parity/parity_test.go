package parity

import (
	"flag"
	"runtime"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

var (
	podsFlag = flag.Int("parity.pods", 12000, "how many pods to compare with stock, at least; the other tests scale with it")
	seedFlag = flag.Uint64("parity.seed", 0, "try only the cluster of this seed")
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	m.Run()
}

// runTrials plays seeds 1, 2, 3... on every core until the tally has enough of the goal.
func runTrials(t *testing.T, goal string, enough int, play func(*trial, *generator) error) tally {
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
		return seed, total[goal] < enough && !t.Failed()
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
	return total
}

func TestAnswersEqualStocks(t *testing.T) {
	total := runTrials(t, podsCompared, *podsFlag, playQuestions)

	total.require(t, "", over64Nodes, over128Nodes, podsRefused, podsRebuilt, podsAssumed, volumesHeld, plansCompared)
	total.require(t, scoredBy, scoreRules...)
	total.require(t, refusedBy, append(diskLimitRules, volumeSafety, serviceAffinity)...)
	for _, rule := range filterRules {
		for _, message := range stockRefusals[rule] {
			total.require(t, "", refusal(rule, message))
		}
	}
	if skipped := total[stockErrors]; skipped*100 > total[verdictsCompared] {
		t.Errorf("stock failed on %d nodes, more than 1%% of all", skipped)
	}
}

// playQuestions asks about the same waiting pods again and again while the
// cluster changes, since the engine caches by pod shape and selector.
func playQuestions(t *trial, g *generator) error {
	families := g.families()
	if err := g.population(families, t.do); err != nil {
		return err
	}
	rounds := 6
	if g.nodes > 64 {
		rounds = 3
	}
	for range rounds {
		for _, pod := range append(t.unassumed(), g.passingPod(), g.passingPod()) {
			for _, s := range g.questions(pod) {
				if err := t.do(s); err != nil {
					return err
				}
			}
		}
		for range g.between(1, 2*g.nodes+4) {
			s := g.event(families)
			if waiting := t.world.waiting(); len(waiting) > 0 && g.uses("a scheduler at work", 0.25) {
				s = g.schedulerEvent(pick(g.dice, waiting...))
			} else if g.chance(0.03) {
				s.relisted = true
			}
			if err := t.do(s); err != nil {
				return err
			}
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
	return []step{question, {verb: askRebuilt, object: pod, profile: ownProfile}}
}

// passingPod is asked about but never added to the cluster.
func (g *generator) passingPod() *corev1.Pod {
	pod := g.waitingPod(g.identity(types.NamespacedName{Namespace: pick(g.dice, "default", "default", "blue", "green"), Name: "passing"}))
	if g.chance(0.2) {
		pod.Spec.NodeName, pod.Status.NominatedNodeName = g.nodeName(), ""
	}
	return pod
}

func (g *generator) schedulerEvent(pod *corev1.Pod) step {
	switch s := (step{verb: pick(g.dice, assume, assume, assume, assume, forget, bind, nominate), object: pod}); {
	case g.chance(0.03):
		return step{verb: disconnect}
	case s.verb == assume:
		s.profile = pick(g.dice, stockProfiles...)
		return s
	case s.verb == nominate:
		s.nodes = []string{pick(g.dice, g.nodeName(), g.nodeName(), "")}
		return s
	default:
		return s
	}
}
