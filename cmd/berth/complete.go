package main

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/files"
)

const completionTimeout = 3 * time.Second

func (f *clientFlags) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := f.state.kubeClientConfig().RawConfig() // a shell has nowhere to show an error
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func (f *questionFlags) completeNames(kind kinds.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return f.client.names(cmd, kind, metav1.NamespaceNone), cobra.ShellCompDirectiveNoFileComp
	}
}

// completePods offers the pods that have no node.
func (f *questionFlags) completePods(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 || len(f.filenames) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ref, err := f.podRef(cmd, typed+"x") // only the namespace is wanted, and the name may still be empty
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	names := f.client.names(cmd, kinds.Pod, ref.GetNamespace())
	for i := range names {
		names[i] = typed[:strings.Index(typed, "/")+1] + names[i]
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// names lists one kind from the cluster or the files. Any failure gives none.
func (f *clientFlags) names(cmd *cobra.Command, kind kinds.Kind, namespace string) (names []string) {
	if f.state.from == files.Stdin || cmd.Flags().Changed("server") {
		return nil
	}
	source, err := f.state.source(cmd, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil
	}
	for _, object := range source.Objects {
		pod, isPod := object.(*corev1.Pod)
		bound := isPod && pod.Spec.NodeName != ""
		objectKind, _ := kinds.Of(object)
		if objectKind == kind && object.GetNamespace() == namespace && !bound {
			names = append(names, manifest.Printable(object.GetName()))
		}
	}
	if source.Cluster == nil {
		return names
	}

	client, err := metadata.NewForConfig(source.Cluster)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	info, _ := kinds.Lookup(kind)
	options := metav1.ListOptions{ResourceVersion: "0"}
	if kind == kinds.Pod {
		options.FieldSelector = "spec.nodeName="
	}
	list, err := client.Resource(info.Resource).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}
