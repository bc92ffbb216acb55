package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/features"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/clusterversion"
	"github.com/berth-sched/berth/internal/schedulerconfig"
)

const (
	emulationFlag = "emulated-version"
	// askTimeout bounds each attempt to learn what the cluster is.
	askTimeout = 5 * time.Second
)

// emulateCluster sets --emulated-version to an older cluster's version, unless it is given.
// It leaves every failure to the steps that follow, which meet it again and report it.
func emulateCluster(ctx context.Context, flags *pflag.FlagSet, stock *options.Options) error {
	if flags.Changed(emulationFlag) || flags.Changed("version") {
		return nil
	}
	minor, exact := clusterMinor(ctx, stock)
	if !exact || minor == engine.KubernetesVersion {
		return nil
	}
	return flags.Set(emulationFlag, minor)
}

func clusterMinor(ctx context.Context, stock *options.Options) (minor string, exact bool) {
	config, err := earlyConfig(stock)
	if err != nil {
		return "", false
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	version, err := clusterversion.Read(ctx, config)
	if err != nil {
		return "", false
	}
	minor, exact, _ = engine.NearestVersion(version) // Read has parsed it
	return minor, exact
}

// earlyConfig finds the cluster without kube-scheduler's options, whose defaults depend on the emulated version.
func earlyConfig(stock *options.Options) (*rest.Config, error) {
	kubeconfig := stock.Deprecated.Kubeconfig
	if stock.ConfigFile != "" {
		file, err := os.ReadFile(stock.ConfigFile)
		if err != nil {
			return nil, err
		}
		written, err := schedulerconfig.Decode(file)
		if err != nil {
			return nil, err
		}
		kubeconfig = written.ClientConnection.Kubeconfig
	}
	if kubeconfig == "" && stock.Master == "" {
		return rest.InClusterConfig()
	}
	return clientcmd.BuildConfigFromFlags(stock.Master, kubeconfig)
}

// errUnsuitable is wrapped by the errors that asking again would not cure.
var errUnsuitable = errors.New("berth-scheduler cannot serve this cluster")

// requireSuitableCluster fails where kube-scheduler would wait for ever on a kind that is not served.
// If the API server does not answer yet, the check goes on in the background, and may end the process.
func requireSuitableCluster(ctx context.Context, config *rest.Config) error {
	logger := klog.FromContext(ctx)
	err := checkCluster(ctx, config)
	if err == nil || errors.Is(err, errUnsuitable) {
		return err
	}
	logger.Error(err, "Could not check the cluster's version and APIs, and will keep trying")
	go func() {
		_ = wait.PollUntilContextCancel(ctx, askTimeout, false, func(ctx context.Context) (bool, error) {
			err := checkCluster(ctx, config)
			if errors.Is(err, errUnsuitable) {
				logger.Error(err, "Exiting")
				klog.FlushAndExit(klog.ExitFlushTimeout, 1)
			}
			return err == nil, nil
		})
	}()
	return nil
}

// gatedResources are what kube-scheduler watches under a gate. Every cluster has the rest.
var gatedResources = []struct {
	gate                   featuregate.Feature
	groupVersion, resource string
}{
	{features.DynamicResourceAllocation, "resource.k8s.io/v1", "resourceclaims"},
	{features.DRADeviceTaintRules, "resource.k8s.io/v1", "devicetaintrules"},
	{features.GenericWorkload, "scheduling.k8s.io/v1beta1", "podgroups"},
	{features.CompositePodGroup, "scheduling.k8s.io/v1alpha3", "compositepodgroups"},
}

func checkCluster(ctx context.Context, config *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	version, err := clusterversion.Read(ctx, config)
	if err != nil {
		return err
	}
	cluster := utilversion.MustParse(version)
	emulated := utilfeature.DefaultMutableFeatureGate.EmulationVersion()
	switch {
	case cluster.LessThan(utilversion.MustParse(engine.OldestKubernetesVersion)):
		return fmt.Errorf("%w: it runs Kubernetes %s, and the oldest that can be emulated is %s",
			errUnsuitable, version, engine.OldestKubernetesVersion)
	case cluster.LessThan(emulated):
		return fmt.Errorf("%w as version %s: it runs Kubernetes %s, so pass --%s=%[3]s",
			errUnsuitable, emulated, version, emulationFlag)
	}
	for _, needed := range gatedResources {
		if !utilfeature.DefaultFeatureGate.Enabled(needed.gate) {
			continue
		}
		served, err := serves(ctx, config, needed.groupVersion, needed.resource)
		if err != nil {
			return err
		}
		if !served {
			return fmt.Errorf("%w: the feature gate %s needs %s of %s, which the API server does not serve; "+
				"turn that on there, or the gate off here", errUnsuitable, needed.gate, needed.resource, needed.groupVersion)
		}
	}
	klog.FromContext(ctx).Info("Checked the cluster", "kubernetes", version, "emulatedVersion", emulated.String())
	return nil
}

func serves(ctx context.Context, config *rest.Config, groupVersion, resource string) (bool, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return false, err
	}
	list, err := client.ServerResourcesForGroupVersionWithContext(ctx, groupVersion)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }), nil
}
