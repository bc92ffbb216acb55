package main

import (
	"context"
	"errors"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/service"
)

// startProfiles starts those that the flags ask for. berth may be nil.
func (s settings) startProfiles(ctx context.Context, berth *service.Process) (stop func() error, err error) {
	stopOwn, err := child.ProfileCPU(s.CPUProfile)
	if err != nil || berth == nil {
		return stopOwn, err
	}
	awaitService := berth.Profile(ctx, s.ServiceProfile)
	return func() error { return errors.Join(stopOwn(), awaitService()) }, nil
}
