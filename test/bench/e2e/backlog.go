package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/workload"
	"github.com/berth-sched/berth/test/testbed"
)

const (
	backlogName = "Backlog"
	// churnInterval is how often a pod goes and another comes.
	churnInterval = 50 * time.Millisecond
)

// backlog replaces running pods behind pending ones that fit nowhere, and then makes room for those.
var backlog = child.Role[settings, backlogOutcome]{Name: "backlog", Do: runBacklog}

type backlogOutcome struct {
	// Median and P99 are the seconds from a replacement's creation to its binding.
	Median, P99 float64
	// VainWakeUps counts the cycles that found no node while pods were replaced.
	VainWakeUps float64
	// Drain is the seconds from the start of making room until every parked pod was bound.
	Drain float64
	// VainInDrain counts the cycles that found no node in that time.
	VainInDrain float64
}

// backlogRows have a target if atMost is set. It bounds Berth's figure over the lower of stock's.
var backlogRows = []struct {
	name   string
	figure func(backlogOutcome) float64
	show   func(float64) string
	atMost float64
}{
	{"Creation to binding, p99", func(o backlogOutcome) float64 { return o.P99 }, seconds, 0.1},
	{"Creation to binding, median", func(o backlogOutcome) float64 { return o.Median }, seconds, 0},
	{"Wake-ups in vain, with none lost", func(o backlogOutcome) float64 { return o.VainWakeUps }, report.Number, 0.1},
	{"Making room and binding them all", func(o backlogOutcome) float64 { return o.Drain }, seconds, 0},
	{"Wake-ups in vain during that", func(o backlogOutcome) float64 { return o.VainInDrain }, report.Number, 0},
}

func seconds(n float64) string { return report.Duration(time.Duration(n * float64(time.Second))) }

func (p plan) printBacklog(ctx context.Context) error {
	shown := []contestant.Contestant{contestant.Default, contestant.Tuned, contestant.Berth}
	contestants := slices.DeleteFunc(slices.Clone(shown), func(who contestant.Contestant) bool {
		return len(p.chosen) > 0 && !slices.Contains(p.chosen, who)
	})
	parked := workload.Backlog.Scaled(p.common.Scale).Pending
	report.Header("Behind "+report.Number(float64(parked))+" pods that fit nowhere",
		"Stock, default", "Stock, tuned", "Berth", "Of stock", "Target", "Result")
	outcomes, err := measure(ctx, contestants, p.common, backlog.Call)
	for _, row := range backlogRows {
		medians := outcomes.medians(row.figure)
		ofStock := medians.ratio(slices.Min, contestant.Default, contestant.Tuned)
		target, result := report.Absent, report.Absent
		if row.atMost > 0 {
			target = "≤ " + report.Times(row.atMost)
		}
		switch {
		case err != nil:
			result = report.Failed
		case row.atMost > 0 && ofStock.known:
			result = report.Verdict(ofStock.value <= row.atMost)
		}
		cells := append([]string{row.name}, medians.cells(row.show, shown...)...)
		report.Row(append(cells, ofStock.String(), target, result)...)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", backlogName, err)
	}
	return nil
}

func runBacklog(ctx context.Context, s settings) (outcome backlogOutcome, err error) {
	cluster := workload.Backlog.Scaled(s.Scale).Build()
	large, small := cluster.LargeAndSmall()
	replaced := small[:min(len(small), max(1, int(s.Churn/churnInterval)))]
	err = withRig(ctx, s, cluster, func(ctx context.Context, r *rig) (err error) {
		if err := r.park(ctx, cluster.Pending); err != nil {
			return err
		}

		var waits []float64
		outcome.VainWakeUps, err = r.refusalsDuring(ctx, func() (err error) {
			waits, err = r.replace(ctx, replaced)
			return err
		})
		if err != nil {
			return err
		}
		outcome.Median = report.Median(waits)
		outcome.P99 = slices.Sorted(slices.Values(waits))[len(waits)*99/100]

		outcome.VainInDrain, err = r.refusalsDuring(ctx, func() error {
			start := time.Now()
			if err := forEach(ctx, large, r.delete); err != nil {
				return err
			}
			if _, err := r.bindings.waitsOf(ctx, cluster.Pending); err != nil {
				return fmt.Errorf("there is room, but a wake-up was lost: %w", err)
			}
			outcome.Drain = time.Since(start).Seconds()
			return nil
		})
		// Each parked pod was refused and then placed.
		return errors.Join(err, r.checkDecider(ctx, 2*len(cluster.Pending)+len(replaced)))
	})
	return outcome, err
}

// park creates pods and waits until the scheduler has refused them.
func (r *rig) park(ctx context.Context, pods []*corev1.Pod) error {
	if err := forEach(ctx, pods, r.create); err != nil {
		return err
	}
	for _, pod := range pods {
		if _, err := r.plane.AwaitRefused(ctx, pod.Namespace, pod.Name); err != nil {
			return err
		}
	}
	// A refusal is counted after it has been written.
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		refusals, err := r.refusals(ctx)
		if err == nil && int(refusals) < len(pods) {
			return fmt.Errorf("the scheduler counts %v refusals of %d pods", refusals, len(pods))
		}
		return err
	})
}

func (r *rig) refusalsDuring(ctx context.Context, work func() error) (float64, error) {
	before, err := r.refusals(ctx)
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := r.refusals(ctx)
	return after - before, err
}

// replace deletes each of pods and at once creates another, and returns the seconds that those took to be bound.
// It keeps its pace however far the scheduler falls behind.
func (r *rig) replace(ctx context.Context, pods []*corev1.Pod) ([]float64, error) {
	stopProfiles, err := r.startProfiles(ctx, r.berth)
	if err != nil {
		return nil, err
	}
	var replacements []*corev1.Pod
	var requests errgroup.Group
	start := time.Now()
	for i := 0; i < len(pods) && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * churnInterval)))
		replacement := workload.Replacement(i)
		replacements = append(replacements, replacement)
		requests.Go(func() error {
			if err := r.delete(ctx, pods[i]); err != nil {
				return err
			}
			return r.create(ctx, replacement)
		})
	}
	if err := errors.Join(requests.Wait(), ctx.Err(), stopProfiles()); err != nil {
		return nil, err
	}
	return r.bindings.waitsOf(ctx, replacements)
}
