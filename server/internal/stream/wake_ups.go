package stream

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const (
	// maxWakeUpSize bounds the pods in one message.
	maxWakeUpSize = 10_000
	// checkInterval spaces out the checks of parked pods. One check then answers for all the changes since the last.
	checkInterval = time.Millisecond
)

func (s *session) pushWakeUps(ctx context.Context) error {
	for wakeUp := range s.scheduler.WakeUps(ctx) {
		err := cmp.Or(
			s.pushWakeUp(ctx, wakeUp.Pods, string(wakeUp.Cause), string(wakeUp.Kind), wakeUp.Version),
			s.pushWakeUp(ctx, wakeUp.Outdated, berthv1.WakeUpOutdated, "", ""),
		)
		if err != nil {
			return err
		}
		time.Sleep(time.Duration(wakeUp.Checks) * checkInterval)
	}
	return ctx.Err()
}

func (s *session) pushWakeUp(ctx context.Context, uids []types.UID, cause, kind, version string) error {
	for pods := range slices.Chunk(uids, maxWakeUpSize) {
		message := &berthv1.WakeUp{Cause: cause, Kind: kind, ResourceVersion: version}
		for _, uid := range pods {
			message.Uids = append(message.Uids, string(uid))
		}
		resp := &berthv1.ScheduleResponse{Answer: &berthv1.ScheduleResponse_WakeUp{WakeUp: message}}
		if err := s.send(ctx, resp); err != nil {
			return err
		}
	}
	return nil
}
