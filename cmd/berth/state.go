package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth-providers that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-sched/berth/server"
	"github.com/berth-sched/berth/server/files"
)

// clusterFlags are those that addClusterTo adds.
var clusterFlags = []string{"kubeconfig", "context", "cluster", "as", "as-group", "as-uid"}

// stateFlags choose the cluster and the profiles that a command decides on.
type stateFlags struct {
	from, kubeconfig, context, config string
	// overrides hold the other flags that kubectl has too.
	overrides  clientcmd.ConfigOverrides
	kubernetes kubernetesFlags
}

func (f *stateFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.from, "from", "",
		"Read the cluster from a YAML or JSON file, a folder such as an unpacked dump or bundle, or - for standard input.")
	f.addClusterTo(cmd)
	f.addProfilesTo(cmd)
	for _, other := range clusterFlags {
		cmd.MarkFlagsMutuallyExclusive("from", other)
	}
}

// addProfilesTo adds only the flags that serviceConfig reads.
func (f *stateFlags) addProfilesTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.config, "config", "",
		"KubeSchedulerConfiguration file with the profiles. Defaults to kube-scheduler's own.")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml", "json"))
	f.kubernetes.addTo(cmd)
}

// addClusterTo adds only the flags that restConfig reads.
func (f *stateFlags) addClusterTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "",
		"Kubeconfig of the cluster. Defaults to $KUBECONFIG, ~/.kube/config, then the pod's service account.")
	flags.StringVar(&f.context, "context", "", "Kubeconfig context to use.")
	flags.StringVar(&f.overrides.Context.Cluster, "cluster", "", "Kubeconfig cluster to use.")
	user := &f.overrides.AuthInfo
	flags.StringVar(&user.Impersonate, "as", "", "User or service account to impersonate.")
	flags.StringArrayVar(&user.ImpersonateGroups, "as-group", nil, "Group to impersonate. Repeatable.")
	flags.StringVar(&user.ImpersonateUID, "as-uid", "", "UID to impersonate.")
}

// serviceConfig returns a server.Config with the profiles filled in.
func (f *stateFlags) serviceConfig(log *slog.Logger) (server.Config, error) {
	options, err := server.ProfileOptionsFromEnv()
	if err != nil {
		log.Warn("Ignoring an environment variable", "error", err)
	}
	f.kubernetes.warnOfUnreadGates(log)
	config := server.Config{
		ProfileOptions:    options,
		KubernetesVersion: string(f.kubernetes.version),
		FeatureGates:      f.kubernetes.gates,
		Log:               log,
	}
	if f.config != "" {
		config.Scheduler, err = server.ReadConfiguration(f.config)
		if err != nil {
			return server.Config{}, fmt.Errorf("--config: %w", err)
		}
	}
	return config, nil
}

func (f *stateFlags) source(cmd *cobra.Command, log *slog.Logger) (server.Source, error) {
	// An empty --from, as from an unset shell variable, must not reach for a live cluster.
	if cmd.Flags().Changed("from") {
		return f.load(cmd.InOrStdin(), log)
	}
	config, err := f.restConfig()
	if err != nil {
		return server.Source{}, err
	}
	log.Info("Watching the cluster", "host", config.Host)
	return server.Source{Cluster: config}, nil
}

func (f *stateFlags) load(stdin io.Reader, log *slog.Logger) (server.Source, error) {
	if f.from == "" {
		return server.Source{}, errors.New("--from is empty; want a file, a folder or -")
	}
	contents, err := files.LoadCompact(f.from, stdin)
	if err != nil {
		return server.Source{}, err
	}
	for _, warning := range contents.Warnings {
		log.Warn(warning)
	}
	if len(contents.Skipped) > 0 {
		var kinds []string
		for _, kind := range slices.Sorted(maps.Keys(contents.Skipped)) {
			kinds = append(kinds, fmt.Sprintf("%s (%d)", kind, contents.Skipped[kind]))
		}
		// A misspelt kind looks just like these.
		log.Warn("skipped objects of kinds that Berth does not read", "kinds", strings.Join(kinds, ", "))
	}
	log.Info("Loaded the cluster", "from", f.from, "objects", len(contents.Objects)+len(contents.BoundPods))
	return server.Source{
		Objects: contents.Objects, Records: contents.BoundPods, Unlisted: contents.Unlisted, FromFiles: true,
		Kubernetes: contents.Kubernetes,
	}, nil
}

func (f *stateFlags) kubeClientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	overrides := f.overrides
	overrides.CurrentContext = f.context
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides)
}

func (f *stateFlags) restConfig() (*rest.Config, error) {
	config, err := f.kubeClientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: give --kubeconfig, or --from to read files")
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config.UserAgent = "berth/" + buildVersion()
	return config, nil
}
