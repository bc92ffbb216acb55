package server

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/server/watch"
)

const (
	versionTimeout  = 2 * time.Second
	versionLifetime = 5 * time.Minute
)

// origin is the live cluster behind the state, if there is one.
type origin struct {
	config *rest.Config

	mu       sync.Mutex
	checked  time.Time
	mismatch []string
}

// Load fills a service that has no Source from one listing of a cluster, for a
// caller that asks a question and leaves. Call it before Serve.
func (s *Service) Load(ctx context.Context, config *rest.Config) error {
	s.origin.config = config
	return watch.Load(ctx, config, s.engine)
}

// settle waits for the kinds that only simulations read, which a service that has just
// become ready may still be listing.
func (s *Service) settle(c *call) error {
	c.pause()
	s.feed.Settle(c.ctx)
	return c.resume()
}

// warnings returns those that any answer carries. It may have to wait for the API
// server, so it leaves the call paused.
func (s *Service) warnings(c *call) []string {
	c.pause()
	return slices.Clone(s.origin.warnings(c.ctx))
}

// warnings says if the cluster's scheduler may not answer as the engine does.
func (o *origin) warnings(ctx context.Context) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.config == nil || time.Since(o.checked) < versionLifetime {
		return o.mismatch
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), versionTimeout)
	defer cancel()
	version, err := watch.Version(ctx, o.config)
	o.checked = time.Now()
	o.mismatch = nil
	if err != nil {
		o.mismatch = []string{fmt.Sprintf(
			"Berth matches Kubernetes %s, and could not read the cluster's version: %v", engine.KubernetesVersion, err)}
	} else if version != engine.KubernetesVersion {
		o.mismatch = []string{fmt.Sprintf(
			"the cluster runs Kubernetes %s and Berth matches %s, so its scheduler may decide differently",
			version, engine.KubernetesVersion)}
	}
	return o.mismatch
}
