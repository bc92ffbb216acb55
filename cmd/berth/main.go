// Command berth answers Kubernetes scheduling questions as kube-scheduler would.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	if err := newRootCommand().Execute(); err != nil {
		os.Exit(1) // cobra has printed it
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "Answer Kubernetes scheduling questions as kube-scheduler would",
		Long: `Berth says which nodes can take a pod, which of them is best, and whether a change
to the cluster makes a refused pod worth another try. It reads a live cluster or files.`,
		Version:      buildVersion(),
		SilenceUsage: true,
	}
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())
	})
	root.AddCommand(newServeCommand(), newCertsCommand(), newVersionCommand())
	return root
}
