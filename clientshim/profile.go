package clientshim

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/clientshim/internal/binder"
	"github.com/berth-sched/berth/engine"
)

// profile is what the shim knows of one of the scheduler's frameworks.
type profile struct {
	framework framework.Framework
	binder    *binder.Binder
	ownRules  []engine.OwnRule
	check     nodeCheck
	// dryRun is nil unless the profile has DefaultPreemption.
	dryRun *dryRun
	// volumeScore is VolumeBinding, if it scores.
	volumeScore fwk.ScorePlugin

	// thirdPartyScorers keep the service from deciding any cycle.
	thirdPartyScorers bool
	// thirdPartyPostFilters may want every node's status.
	thirdPartyPostFilters bool
}

func newProfile(
	ctx context.Context, fw framework.Framework, spec config.KubeSchedulerProfile, rules *engine.Profile,
) *profile {
	var bindTimeout time.Duration
	if args, ok := argsOf(spec, names.VolumeBinding).(*config.VolumeBindingArgs); ok {
		bindTimeout = time.Duration(args.BindTimeoutSeconds) * time.Second
	}
	enabled := fw.ListPlugins()
	thirdParty := thirdPartyOf(spec)
	p := &profile{
		framework:             fw,
		binder:                binder.New(fw.ClientSet(), fw.SharedInformerFactory(), bindTimeout),
		ownRules:              rules.OwnRules(),
		check:                 newNodeCheck(fw, thirdParty),
		dryRun:                newDryRun(fw, thirdParty),
		thirdPartyPostFilters: len(thirdParty(enabled.PostFilter)) > 0,
	}
	if scorers := instancesOf[fwk.ScorePlugin](fw, enabled.Score, names.VolumeBinding); len(scorers) > 0 {
		p.volumeScore = scorers[0]
	}

	const bypassed = "kube-scheduler's own plugins will decide every pod of this profile, without the Berth service"
	logger := klog.FromContext(ctx).WithValues("profile", fw.ProfileName())
	if scorers := thirdParty(enabled.PreScore, enabled.Score); len(scorers) > 0 {
		p.thirdPartyScorers = true
		logger.Error(nil, bypassed, "cause", "third-party plugins score", "plugins", scorers)
	}
	return p
}

func argsOf(spec config.KubeSchedulerProfile, plugin string) runtime.Object {
	at := slices.IndexFunc(spec.PluginConfig, func(c config.PluginConfig) bool { return c.Name == plugin })
	if at < 0 {
		return nil
	}
	return spec.PluginConfig[at].Args
}

// thirdPartyFunc names the plugins at points that are neither kube-scheduler's nor Berth's.
type thirdPartyFunc func(points ...config.PluginSet) []string

// thirdPartyOf counts a plugin as kube-scheduler's only if spec enables it under an in-tree name.
// A wrapper that is registered under a name of its own may report the name of the plugin inside.
func thirdPartyOf(spec config.KubeSchedulerProfile) thirdPartyFunc {
	inTree := plugins.NewInTreeRegistry()
	configured := configuredPlugins(spec)
	return func(points ...config.PluginSet) []string {
		return slices.DeleteFunc(namesOf(points...), func(name string) bool {
			return name == Name || inTree[name] != nil && slices.Contains(configured, name)
		})
	}
}

// instancesOf returns the framework's own instances of the wanted plugins that are enabled at
// point, in its order. A framework shows them only as queue extensions, which every in-tree filter is.
func instancesOf[P fwk.Plugin](fw framework.Framework, point config.PluginSet, wanted ...string) (found []P) {
	for _, name := range namesOf(point) {
		for _, extension := range fw.EnqueueExtensions() {
			if plugin, ok := extension.(P); ok && plugin.Name() == name && slices.Contains(wanted, name) {
				found = append(found, plugin)
			}
		}
	}
	return found
}

func snapshotOf(fw framework.Framework) *cache.Snapshot {
	return fw.SnapshotSharedLister().(*cache.Snapshot)
}
