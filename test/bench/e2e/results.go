package main

import (
	"context"
	"fmt"

	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
)

// columns are all the contestants, in the order of the tables.
var columns = []contestant.Contestant{contestant.Default, contestant.Tuned, contestant.NoRules, contestant.Berth}

// results holds the outcomes of each contestant's runs.
type results[T any] map[contestant.Contestant][]T

// measure has the contestants take turns, so that a machine's slow minutes do not all fall to one.
// With an error it returns the runs so far.
func measure[T any](
	ctx context.Context, contestants []contestant.Contestant, common settings,
	run func(context.Context, settings) (T, error),
) (results[T], error) {
	all := results[T]{}
	for range *runs {
		for _, who := range contestants {
			common.Contestant = who
			outcome, err := run(ctx, common)
			if err != nil {
				return all, fmt.Errorf("%s: %w", who, err)
			}
			all[who] = append(all[who], outcome)
		}
	}
	return all, nil
}

// figures has one number for each contestant that ran.
type figures map[contestant.Contestant]float64

func (r results[T]) medians(figure func(T) float64) figures {
	medians := figures{}
	for who, outcomes := range r {
		var values []float64
		for _, outcome := range outcomes {
			values = append(values, figure(outcome))
		}
		medians[who] = report.Median(values)
	}
	return medians
}

func (f figures) cells(show func(float64) string, contestants ...contestant.Contestant) (cells []string) {
	for _, who := range contestants {
		cell := report.Absent
		if figure, ran := f[who]; ran {
			cell = show(figure)
		}
		cells = append(cells, cell)
	}
	return cells
}

// ratio is Berth's figure over the best of those baselines that ran.
func (f figures) ratio(best func([]float64) float64, baselines ...contestant.Contestant) ratio {
	var values []float64
	for _, who := range baselines {
		if figure, ran := f[who]; ran {
			values = append(values, figure)
		}
	}
	berth, ran := f[contestant.Berth]
	if !ran || len(values) == 0 || best(values) == 0 {
		return ratio{}
	}
	return ratio{value: berth / best(values), known: true}
}

type ratio struct {
	value float64
	known bool
}

func (r ratio) String() string {
	if !r.known {
		return report.Absent
	}
	return report.Times(r.value)
}
