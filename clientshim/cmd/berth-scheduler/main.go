// Command berth-scheduler is kube-scheduler with the Berth plugin. It takes
// kube-scheduler's flags and an unchanged configuration file.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/server"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // a kubeconfig's auth-provider, as in kubectl
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // the API client's metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // kubernetes_build_info
	"k8s.io/component-base/term"
	kubeversion "k8s.io/component-base/version"
	"k8s.io/component-base/version/verflag"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/internal/transport"
)

// version is set when a release is linked.
var version = "development"

func main() { os.Exit(cli.Run(newCommand())) }

func newCommand() *cobra.Command {
	stock := options.NewOptions()
	var shim clientshim.Options
	command := &cobra.Command{
		Use: "berth-scheduler",
		Long: "berth-scheduler is kube-scheduler, but hands each scheduling cycle to a Berth service.\n" +
			"kube-scheduler's own plugins decide whenever the service cannot.",
		Args: noArguments,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := emulateCluster(command.Context(), command.Flags(), stock); err != nil {
				return err
			}
			return stock.ComponentGlobalsRegistry.Set()
		},
		RunE: func(command *cobra.Command, _ []string) error {
			// A bare --version names both programs. Its other forms are kube-scheduler's.
			if command.Flag("version").Value.String() == string(verflag.VersionTrue) {
				_, err := fmt.Fprintf(command.OutOrStdout(), "berth-scheduler %s, built on kube-scheduler %s\n",
					version, kubeversion.DefaultKubeBinaryVersion)
				return err
			}
			verflag.PrintAndExitIfRequested()

			ctx, stop := context.WithCancel(server.SetupSignalContext())
			defer stop()
			return run(ctx, command.Flags(), stock, shim)
		},
	}

	addShimFlags(stock.Flags.FlagSet("berth"), &shim)
	global := stock.Flags.FlagSet("global")
	verflag.AddFlags(global)
	globalflag.AddGlobalFlags(global, command.Name(), logs.SkipLoggingConfigurationFlags())
	for _, flags := range stock.Flags.FlagSets {
		command.Flags().AddFlagSet(flags)
	}
	utilruntime.Must(command.MarkFlagFilename("config", "yaml", "yml", "json"))
	width, _, _ := term.TerminalSize(command.OutOrStdout())
	cliflag.SetUsageAndHelpFunc(command, *stock.Flags, width)
	return command
}

// noArguments allows empty ones, as kube-scheduler does. A templated manifest
// leaves them where a flag is turned off.
func noArguments(command *cobra.Command, args []string) error {
	for _, arg := range args {
		if arg != "" {
			return fmt.Errorf("%s takes only flags, and got the argument %q", command.Name(), arg)
		}
	}
	return nil
}

func addShimFlags(flags *pflag.FlagSet, shim *clientshim.Options) {
	flags.StringSliceVar(&shim.Endpoints, "berth-endpoint", []string{transport.DefaultAddress},
		"HOST:PORT of the Berth service. Give several to fail over between replicas.")
	flags.StringVar((*string)(&shim.Mode), "berth-mode", string(clientshim.Enforce),
		"enforce lets the service decide. shadow lets kube-scheduler decide, and counts where the service disagrees.")
	flags.DurationVar(&shim.Timeout, "berth-timeout", clientshim.DefaultTimeout,
		"How long a call may take before the service counts as down. "+
			"Half of it may go to waiting for the service's watch.")
	shim.Transport.AddFlags(flags, "berth-")
}
