package clientshim

import (
	"maps"
	"sync"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
)

// Cycles counts scheduling cycles by who decided them.
type Cycles struct {
	Service int64
	// Standby counts the cycles that kube-scheduler's own plugins decided, by reason.
	Standby map[string]int64
	// Waited counts those in which the pod was told to try again, by reason.
	Waited map[string]int64
	// Preemptions counts again those that nominated a node.
	Preemptions Preemptions
}

// Preemptions counts preemptions by who chose the victims.
type Preemptions struct{ Service, Standby int64 }

// Cycles returns the counts so far.
func (s *Shim) Cycles() Cycles {
	c := &s.cycles
	c.mu.Lock()
	defer c.mu.Unlock()
	return Cycles{c.counts.Service, maps.Clone(c.counts.Standby), maps.Clone(c.counts.Waited), c.counts.Preemptions}
}

// cycleCounter keeps one shim's counts beside the metric, which a process's shims share.
type cycleCounter struct {
	mu     sync.Mutex
	counts Cycles
}

func newCycleCounter() cycleCounter {
	return cycleCounter{counts: Cycles{Standby: map[string]int64{}, Waited: map[string]int64{}}}
}

func (c *cycleCounter) service() {
	shimmetrics.Cycles.WithLabelValues("service", "").Inc()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.Service++
}

func (c *cycleCounter) standby(reason fallbackReason) { c.count("standby", c.counts.Standby, reason) }

func (c *cycleCounter) waited(reason fallbackReason) { c.count("none", c.counts.Waited, reason) }

func (c *cycleCounter) count(decider string, counts map[string]int64, reason fallbackReason) {
	shimmetrics.Cycles.WithLabelValues(decider, string(reason)).Inc()
	c.mu.Lock()
	defer c.mu.Unlock()
	counts[string(reason)]++
}

func (c *cycleCounter) preemption(byService bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if byService {
		shimmetrics.Preemptions.WithLabelValues("service").Inc()
		c.counts.Preemptions.Service++
	} else {
		shimmetrics.Preemptions.WithLabelValues("standby").Inc()
		c.counts.Preemptions.Standby++
	}
}
