package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
)

// flagSyntax is what decides how a flag may be written, and what it means when left out.
type flagSyntax struct {
	Type, Shorthand, Default, WithoutValue, Deprecated string
	Annotations                                        map[string][]string
}

func flagsOf(command *cobra.Command) map[string]flagSyntax {
	flags := map[string]flagSyntax{}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "berth-") {
			return
		}
		flags[flag.Name] = flagSyntax{
			Type:         flag.Value.Type(),
			Shorthand:    flag.Shorthand,
			Default:      flag.DefValue,
			WithoutValue: flag.NoOptDefVal,
			Deprecated:   flag.Deprecated,
			Annotations:  flag.Annotations,
		}
	})
	return flags
}

func TestFlagsAreKubeSchedulers(t *testing.T) {
	if diff := cmp.Diff(flagsOf(app.NewSchedulerCommand()), flagsOf(newCommand())); diff != "" {
		t.Errorf("(-kube-scheduler +berth-scheduler):\n%s", diff)
	}
}

func TestArgumentsAreKubeSchedulers(t *testing.T) {
	stock := app.NewSchedulerCommand()
	berth := newCommand()
	for _, args := range [][]string{nil, {""}, {"", ""}, {"serve"}, {"", "false"}} {
		want := stock.ValidateArgs(args)
		got := berth.ValidateArgs(args)
		if (got == nil) != (want == nil) {
			t.Errorf("%q: got %v, where kube-scheduler gives %v", args, got, want)
		}
	}
}
