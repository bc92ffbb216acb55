package clientshim

import (
	"maps"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
)

// Cycles counts scheduling cycles by who decided them.
type Cycles struct {
	Service int64
	// Standby counts the cycles that kube-scheduler's own plugins decided, by reason.
	Standby map[string]int64
	// Waited counts those in which the pod was told to try again, by reason.
	Waited map[string]int64
}

// Cycles returns the counts so far.
func (s *Shim) Cycles() Cycles {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Cycles{s.cycles.Service, maps.Clone(s.cycles.Standby), maps.Clone(s.cycles.Waited)}
}

func (s *Shim) countService() {
	shimmetrics.Cycles.WithLabelValues("service", "").Inc()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cycles.Service++
}

func (s *Shim) countStandby(why reason) { s.count("standby", s.cycles.Standby, why) }

func (s *Shim) countWait(why reason) { s.count("none", s.cycles.Waited, why) }

func (s *Shim) count(decider string, counts map[string]int64, why reason) {
	shimmetrics.Cycles.WithLabelValues(decider, string(why)).Inc()
	s.mu.Lock()
	defer s.mu.Unlock()
	counts[string(why)]++
}
