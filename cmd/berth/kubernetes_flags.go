package main

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/engine"
)

// kubernetesFlags say which kube-scheduler to answer as.
type kubernetesFlags struct {
	version versionFlag
	gates   gatesFlag
}

func (f *kubernetesFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&f.version, "kubernetes-version", fmt.Sprintf(
		"Answer as this version, from %s to %s. Defaults to the cluster's or the snapshot's, and for plain files to %[2]s.",
		engine.OldestKubernetesVersion, engine.KubernetesVersion))
	flags.Var(&f.gates, "feature-gates",
		"kube-scheduler's feature gates, as NAME=true or NAME=false, where they are not its defaults. Repeatable.")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("kubernetes-version",
		cobra.FixedCompletions(engine.KubernetesVersions(), cobra.ShellCompDirectiveNoFileComp)))
}

// warnOfUnreadGates is all that can be done about a misspelt gate, since the engine knows only those that it reads.
func (f *kubernetesFlags) warnOfUnreadGates(log *slog.Logger) {
	unread := slices.DeleteFunc(slices.Sorted(maps.Keys(f.gates)), func(name string) bool {
		return slices.Contains(engine.FeatureGates(), name)
	})
	if len(unread) > 0 {
		log.Warn("no rule reads these feature gates, so they change nothing", "gates", strings.Join(unread, ", "))
	}
}

type versionFlag string

func (v *versionFlag) String() string { return string(*v) }
func (*versionFlag) Type() string     { return "version" }

func (v *versionFlag) Set(text string) error {
	if _, _, err := engine.NearestVersion(text); err != nil {
		return err
	}
	*v = versionFlag(text)
	return nil
}

// gatesFlag takes what kube-scheduler's --feature-gates does.
type gatesFlag map[string]bool

func (*gatesFlag) Type() string { return "mapStringBool" }

func (g *gatesFlag) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(*g)) {
		pairs = append(pairs, name+"="+strconv.FormatBool((*g)[name]))
	}
	return strings.Join(pairs, ",")
}

func (g *gatesFlag) Set(text string) error {
	if *g == nil {
		*g = gatesFlag{}
	}
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name = strings.TrimPrefix(strings.TrimSpace(name), "kube:")
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		if err != nil || name == "" || strings.ContainsFunc(name, unicode.IsSpace) || strings.Contains(name, ":") {
			return fmt.Errorf("%q is not NAME=true or NAME=false", pair)
		}
		if name == "AllAlpha" || name == "AllBeta" {
			return fmt.Errorf("%s is not supported: name the gates", name)
		}
		if earlier, given := (*g)[name]; given && earlier != on {
			return fmt.Errorf("%s was already given as %t, and takes only one value", name, earlier)
		}
		(*g)[name] = on
	}
	return nil
}
