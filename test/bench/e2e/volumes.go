package main

import (
	"context"
	"errors"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/workload"
)

// localVolumes returns the pods bound a second, each with a claim that the PersistentVolume controller must bind first.
var localVolumes = child.Role[settings, float64]{Name: "local-volumes", Do: runLocalVolumes}

func runLocalVolumes(ctx context.Context, s settings) (rate float64, err error) {
	w, err := workload.Named("local-pv")
	if err != nil {
		return 0, err
	}
	w.Nodes = 1000
	w.Pending = 1000
	cluster := w.Scaled(s.Scale).Build()
	err = withRig(ctx, s, cluster, func(ctx context.Context, r *rig) error {
		stopProfiles, err := s.startProfiles(ctx, r.berth)
		if err != nil {
			return err
		}
		if err := forEach(ctx, cluster.Pending, r.create); err != nil {
			return err
		}
		rate, err = r.bindings.rate(ctx, len(cluster.Pending), s.Limit)
		return errors.Join(err, stopProfiles(), r.checkDecider(ctx, len(cluster.Pending)))
	})
	return rate, err
}
