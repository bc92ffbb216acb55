package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/clusterversion"
	"github.com/berth-sched/berth/server/files"
	"github.com/berth-sched/berth/server/watch"
)

const (
	versionTimeout = 5 * time.Second
	// versionInterval is how soon an upgrade of the cluster is noticed. Failures are retried sooner at first.
	versionInterval = time.Minute
)

// matched is the kube-scheduler that unary calls answer as. It is immutable.
type matched struct {
	// stated is what the settings and the source say. Its version may be empty, or one that the engine lacks.
	stated files.Kubernetes
	// version and features are those that the profiles match.
	version  string
	features engine.Features
	profiles map[string]*engine.Profile
	// warnings go with any answer.
	warnings []string
}

// match builds the profiles for what a source says, as far as the configuration does not override it.
func (c *Config) match(source files.Kubernetes) (*matched, error) {
	m := &matched{version: engine.KubernetesVersion}
	m.stated.Version = cmp.Or(c.KubernetesVersion, source.Version)
	m.stated.FeatureGates = map[string]bool{}
	maps.Copy(m.stated.FeatureGates, source.FeatureGates)
	maps.Copy(m.stated.FeatureGates, c.FeatureGates)
	if m.stated.Version != "" {
		nearest, exact, err := engine.NearestVersion(m.stated.Version)
		if err != nil {
			return nil, err
		}
		m.version = nearest
		if !exact {
			m.warnings = []string{fmt.Sprintf(
				"the cluster runs Kubernetes %s and the nearest that Berth matches is %s, so its scheduler may decide differently",
				manifest.Printable(m.stated.Version), nearest)}
		}
	}
	var err error
	m.features, err = engine.NewFeatures(m.version, m.stated.FeatureGates)
	if err != nil {
		return nil, err
	}
	options := c.ProfileOptions
	options.Features = m.features
	m.profiles, err = engine.NewProfiles(c.Scheduler, options)
	if err != nil {
		return nil, fmt.Errorf("scheduler configuration, for Kubernetes %s: %w", m.version, err)
	}
	return m, nil
}

// profiles returns those for unary calls, by scheduler name. They change when the cluster's version does.
func (s *Service) profiles() map[string]*engine.Profile { return s.matched.Load().profiles }

// kubernetesVersion is the version that profiles match.
func (s *Service) kubernetesVersion() string { return s.matched.Load().version }

// warnings returns those that any answer carries. It leaves the call paused.
func (s *Service) warnings(c *call) []string {
	c.pause()
	return slices.Clone(s.matched.Load().warnings)
}

// Load fills a service that has no Source from one listing of a cluster, for a
// caller that asks a question and leaves. Call it before Serve.
func (s *Service) Load(ctx context.Context, config *rest.Config) error {
	if err := watch.Load(ctx, config, s.engine); err != nil {
		return err
	}
	_, err := s.matchCluster(ctx, config)
	return err
}

// ProfilesFor builds the profiles for a cluster's version, as a Service would for its unary calls.
func (c *Config) ProfilesFor(
	ctx context.Context, cluster *rest.Config,
) (profiles map[string]*engine.Profile, warnings []string, err error) {
	m, err := c.match(files.Kubernetes{})
	if err == nil {
		m, _, err = c.rematch(ctx, cluster, m)
	}
	if err != nil {
		return nil, nil, err
	}
	return m.profiles, m.warnings, nil
}

// rematch asks for the cluster's version, and reports whether that is now settled. The error says
// that the configuration does not suit it. After either failure, next is current with a warning.
func (c *Config) rematch(
	ctx context.Context, cluster *rest.Config, current *matched,
) (next *matched, known bool, err error) {
	if c.KubernetesVersion != "" {
		return current, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	version, unread := clusterversion.Read(ctx, cluster)
	kept := *current
	switch {
	case unread != nil && current.stated.Version == "":
		kept.warnings = []string{fmt.Sprintf(
			"Berth answers as Kubernetes %s, since it could not read the cluster's version: %v", kept.version, unread)}
		return &kept, false, nil
	case unread != nil || version == current.stated.Version:
		return current, unread == nil, nil
	}
	next, err = c.match(files.Kubernetes{Version: version})
	if err != nil {
		kept.stated.Version = version
		kept.warnings = []string{fmt.Sprintf(
			"the cluster runs Kubernetes %s, but Berth answers as %s: %v", version, kept.version, err)}
		next = &kept
	}
	return next, true, err
}

// matchCluster is rematch for the service's own answers.
func (s *Service) matchCluster(ctx context.Context, cluster *rest.Config) (known bool, err error) {
	current := s.matched.Load()
	next, known, err := s.config.rematch(ctx, cluster, current)
	s.matched.Store(next)
	if next.stated.Version != current.stated.Version {
		s.logMatch()
	}
	return known, err
}

func (s *Service) logMatch() {
	m := s.matched.Load()
	s.log.Info("Answering as kube-scheduler", "kubernetes", m.version)
	for _, warning := range m.warnings {
		s.log.Warn(warning)
	}
}

// runFeed keeps the engine and the version up to date until ctx ends.
func (s *Service) runFeed(ctx context.Context) {
	if s.cluster == nil || s.config.KubernetesVersion != "" {
		s.logMatch()
		s.feed.Run(ctx)
		return
	}
	// The version comes first, so that no call is answered as the wrong one.
	known, _ := s.matchCluster(ctx, s.cluster) // answers and the log carry the error
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.feed.Run(ctx) })
	for delay := time.Second; ; delay = min(2*delay, versionInterval) {
		if known {
			delay = versionInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
			known, _ = s.matchCluster(ctx, s.cluster)
		}
	}
}

// settle waits for the kinds that only simulations read, which a service that has just
// become ready may still be listing.
func (s *Service) settle(c *call) error {
	c.pause()
	s.feed.Settle(c.ctx)
	return c.resume()
}
