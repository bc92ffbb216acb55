package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// runAs makes root fit the name that it was started by. kubectl runs the plugin
// as kubectl-berth, and asks kubectl_complete-berth for its completions.
func runAs(root *cobra.Command, program string, args []string) {
	switch strings.TrimSuffix(filepath.Base(program), ".exe") {
	case "kubectl_complete-berth":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-berth":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl berth"}
		asPlugin := strings.NewReplacer("  berth ", "  kubectl berth ", "| berth ", "| kubectl berth ")
		for _, cmd := range root.Commands() {
			cmd.Example = asPlugin.Replace(cmd.Example)
		}
	}
	root.SetArgs(args)
}
