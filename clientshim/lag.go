package clientshim

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const (
	// maxLag is how long a cycle waits for the scheduler's watch to catch up with the service's.
	maxLag          = 500 * time.Millisecond
	lagPollInterval = 2 * time.Millisecond
)

// acceptsAfterLag repeats a check of the service's answer that has just failed, each time on a new snapshot.
// The usual cause is that the service saw a pod leave first. The standby would search the whole cluster
// without that room, and then refuse the pod or evict for it.
func (c *cycle) acceptsAfterLag(ctx context.Context, accepts func() bool) bool {
	s := c.shim
	switch {
	case c.inTrial(): // a new snapshot would drop the group's other members
		return false
	case len(c.profile.check.thirdParty) > 0, s.devices.MayDeallocate(c.pod): // the service cannot know of these
		return false
	case time.Since(s.lagTimedOut) < pauseAfterTimeout:
		return false
	}
	timeout := min(maxLag, s.service.WatchTimeout())
	err := wait.PollUntilContextTimeout(ctx, lagPollInterval, timeout, true, func(context.Context) (bool, error) {
		err := s.cache.UpdateSnapshot(klog.FromContext(ctx), snapshotOf(c.profile.framework))
		return err == nil && accepts(), err
	})
	if err != nil {
		s.lagTimedOut = time.Now()
	}
	return err == nil
}
