// Command berth answers Kubernetes scheduling questions as kube-scheduler would.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	root := newRootCommand()
	runAs(root, os.Args[0], os.Args[1:])
	os.Exit(exitStatus(root.Execute())) // cobra has printed the error
}

func exitStatus(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDoesNotFit):
		return 3 // Go exits with 2 on a crash
	case errors.Is(err, errNotJudged):
		return 4
	default:
		return 1
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "Answer Kubernetes scheduling questions as kube-scheduler would",
		Long: `Berth says why a pod is pending, whether a workload or a drain would fit, and serves the
same decisions to a scheduler. It reads a live cluster or files.`,
		Version:      buildVersion(),
		SilenceUsage: true,
	}
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())
	})
	root.AddCommand(newExplainCommand(), newSimulateCommand(), newUICommand(), newSnapshotCommand(),
		newObserveCommand(), newServeCommand(), newCertsCommand(), newVersionCommand())
	refuseRepeatedFlags(root)
	return root
}
