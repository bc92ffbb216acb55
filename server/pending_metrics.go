package server

import (
	"cmp"
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-sched/berth/engine/triage"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const (
	// Pending pods are counted again after minRecountInterval, or after recountSpacing times as
	// long as the last count took. Scrapes so cost at most a twentieth of a processor.
	minRecountInterval = 10 * time.Second
	recountSpacing     = 20
	recountTimeout     = 2 * time.Minute
	// firstCountPatience is how long a scrape waits if there are no figures yet.
	firstCountPatience = 5 * time.Second

	// noRule is the label of pods that no rule holds back.
	noRule = "none"
)

var pendingDesc = prometheus.NewDesc("berth_pending_pods",
	"Pending pods, by the rule that is their cause. It is none for those that fit, are gated or cannot be judged.",
	[]string{"rule"}, nil)

// pendingCollector reports the last count, and starts the next if it is due. A service that
// nobody scrapes never counts.
type pendingCollector struct {
	service *Service

	mu sync.Mutex
	// byRule is nil unless the last count succeeded. It is replaced, never changed.
	byRule map[string]int
	// counted is closed when the count under way ends. It is nil while there is none.
	counted chan struct{}
	due     time.Time
}

func (*pendingCollector) Describe(descs chan<- *prometheus.Desc) { descs <- pendingDesc }

func (p *pendingCollector) Collect(samples chan<- prometheus.Metric) {
	if p.service.ready() != nil {
		return
	}
	byRule, counted := p.latest()
	if byRule == nil && counted != nil {
		select {
		case <-counted:
			byRule, _ = p.latest()
		case <-time.After(firstCountPatience):
		}
	}
	for rule, pods := range byRule {
		samples <- prometheus.MustNewConstMetric(pendingDesc, prometheus.GaugeValue, float64(pods), rule)
	}
}

func (p *pendingCollector) latest() (byRule map[string]int, counted <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counted == nil && time.Now().After(p.due) {
		p.counted = make(chan struct{})
		go p.recount()
	}
	return p.byRule, p.counted
}

func (p *pendingCollector) recount() {
	start := time.Now()
	byRule := p.service.countPending()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.byRule = byRule
	p.due = time.Now().Add(max(minRecountInterval, recountSpacing*time.Since(start)))
	close(p.counted)
	p.counted = nil
}

// countPending has a figure for every rule that filters, or is nil on failure.
func (s *Service) countPending() map[string]int {
	defer func() {
		if cause := recover(); cause != nil { // no interceptor stands between a bug here and the process
			s.metrics.panics.Inc()
			s.log.Error("Counting the pending pods panicked", "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	byRule := map[string]int{noRule: 0}
	for _, profile := range s.profiles() {
		for _, rule := range profile.Filters() {
			byRule[rule] = 0
		}
	}
	if len(s.engine.Store().Pending()) == 0 {
		return byRule // without building a fork
	}
	c, err := s.admit(context.Background(), &berthv1.ListPendingRequest{}, recountTimeout)
	if err != nil {
		return nil
	}
	defer c.end()
	result, err := s.triage(c, triage.Request{OnlyCreated: true, Profiles: s.triageProfiles("")})
	if err != nil {
		s.log.Warn("Could not count the pending pods", "error", err)
		return nil
	}
	for _, cause := range result.Causes {
		byRule[cmp.Or(cause.Rule, noRule)] += cause.Pods
	}
	return byRule
}
