package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// totals count what a run has done, under names that read as a report's lines.
type totals map[string]int64

const (
	allFaults          = "faults"
	crowdedRounds      = "rounds that ended with pods that fit nowhere"
	podsBound          = "pods bound"
	relists            = "resources listed again"
	serviceCycles      = "cycles by the service"
	standbyCycles      = "cycles by the standby"
	answersAhead       = "answers ahead"
	evictionsJudged    = "evictions judged"
	servicePreemptions = "preemptions by the service"
)

func partOf(whole, part string) string { return whole + ": " + part }

// lacking lists what a run must have done some of, and has not.
func (t totals) lacking() []string {
	required := []string{
		crowdedRounds, relists, evictionsJudged, servicePreemptions, partOf(standbyCycles, serviceDown),
		partOf(answersAhead, "used"), partOf(answersAhead, "dropped"),
		partOf(podsBound, anotherScheduler), partOf(podsBound, cell.name),
	}
	for _, a := range apps {
		required = append(required, partOf(podsBound, a.name))
	}
	if withGangs() {
		required = append(required, partOf(podsBound, ring.name))
	}
	return slices.DeleteFunc(required, func(name string) bool { return t[name] > 0 })
}

func (s *saboteur) countRound(round []fault, atRest history) {
	for _, f := range round {
		s.totals[allFaults]++
		s.totals[partOf(allFaults, f.name)]++
	}
	s.totals["rounds"]++
	if len(atRest.pending()) > 0 {
		s.totals[crowdedRounds]++
	}
}

// countWork brings the totals up to date with the histories and the schedulers' metrics.
func (s *saboteur) countWork(ctx context.Context, atRest history) error {
	pods := map[types.UID]*corev1.Pod{}
	evictions := sets.New[eviction]()
	for _, h := range append(slices.Clip(s.undone), atRest) {
		evictions.Insert(h.completedEvictions()...)
		for _, p := range h.pods {
			if p.bound != never {
				pods[p.object.UID] = p.object
			}
		}
	}
	bound := map[string]int64{}
	gangs := sets.New[gang]()
	for _, pod := range pods {
		if g, isMember := gangOf(pod); isMember {
			gangs.Insert(g)
		}
		if foreign(pod) {
			bound[anotherScheduler]++
		} else {
			bound[pod.Labels[appLabel]]++
		}
	}
	t := s.totals
	t.setParts(podsBound, bound)
	t["gangs bound"] = int64(gangs.Len())
	t[evictionsJudged] = int64(evictions.Len())
	_, failures := s.binds.counts()
	t["writes failed"] = int64(failures)
	t[relists] = int64(s.replicas[0].watch.relisted() + s.replicas[1].watch.relisted())

	cycles, err := s.cycles(ctx)
	t[serviceCycles] = cycles.Service
	t.setParts(standbyCycles, cycles.Standby)
	t.setParts("cycles told to wait", cycles.Waited)
	t[servicePreemptions] = cycles.Preemptions.Service
	t["preemptions by the standby"] = cycles.Preemptions.Standby

	ahead := maps.Clone(s.retiredAhead)
	for _, scheduler := range s.schedulers {
		err = errors.Join(err, scheduler.addAnswersAhead(ctx, ahead))
	}
	t.setParts(answersAhead, ahead)
	return err
}

// setParts counts a whole, and each of its parts.
func (t totals) setParts(whole string, parts map[string]int64) {
	t[whole] = total(parts)
	for part, count := range parts {
		t[partOf(whole, part)] = count
	}
}

func (t totals) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&text, "%9d %s\n", t[name], name)
	}
	return text.String()
}

func (t totals) save(path string) error {
	content, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func (t totals) addSaved(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var saved totals
	err = json.Unmarshal(content, &saved)
	for name, count := range saved {
		t[name] += count
	}
	return err
}
