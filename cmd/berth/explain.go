package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/cmd/berth/report"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

type explainFlags struct {
	questionFlags
	nodes []string
	limit int32
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain ([NAMESPACE/]POD | -f FILE [WORKLOAD])",
		Short: "Say why a pod is pending, and the smallest change that would make it fit",
		Long: `Try every rule on every node for one pod. Name what is responsible for each refusal,
lead with the nearest misses and the smallest change, and show how the best nodes score.

It needs only the right to list, and changes nothing.`,
		Example: `  # A pending pod of the current cluster
  berth explain shop/ledger

  # The next pod of a Deployment that does not exist yet
  berth explain -f deployment.yaml

  # Why not this node?
  berth explain ledger -n shop --node n2

  # Files, with no cluster
  berth explain ledger --from examples/cluster.yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: f.completePods,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.nodes, "node", nil, "Consider only this node. Repeatable.")
	flags.Int32Var(&f.limit, "limit", 3, "How many of the best nodes and nearest misses to show, up to 100.")
	f.addTo(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("node", f.completeNames(kinds.Node)))
	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command, args []string) (err error) {
	c := newConsole(cmd)
	name := strings.Join(args, "") // there is at most one
	req := &berthv1.ExplainRequest{Nodes: f.nodes, Profile: f.profile, Limit: f.limit}
	req.Manifests, err = f.manifests(cmd, c)
	if err != nil {
		return err
	}
	if req.GetManifests() != nil {
		req.Workload = name
	} else {
		ref, err := f.podRef(cmd, name)
		if err != nil {
			return err
		}
		req.Pod = &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: ref}}
	}
	return f.client.ask(cmd, c, func(ctx context.Context, client berthv1.DecisionServiceClient) error {
		resp, err := client.Explain(ctx, req)
		if err != nil {
			return err
		}
		c.warn(resp.GetWarnings()...)
		return f.output.print(cmd.OutOrStdout(), resp.GetExplanation(), func(options report.Options) string {
			options.Wide = options.Wide || len(f.nodes) > 0
			return report.Explanation(resp.GetExplanation(), options)
		})
	})
}

// podRef reads POD, NAMESPACE/POD, or pod/POD as kubectl prints it.
func (f *questionFlags) podRef(cmd *cobra.Command, arg string) (*berthv1.PodRef, error) {
	namespace, name, qualified := strings.Cut(arg, "/")
	switch {
	case arg == "":
		return nil, errors.New("name a pod, as POD or NAMESPACE/POD, or give -f FILE")
	case !qualified:
		namespace = f.client.namespace(cmd, f.namespace)
		name = arg
	case namespace == "" || name == "" || strings.Contains(name, "/"):
		return nil, fmt.Errorf("%q is not POD or NAMESPACE/POD", arg)
	case slices.Contains([]string{"pod", "pods", "po"}, namespace):
		namespace = f.client.namespace(cmd, f.namespace)
	case f.namespace != "" && f.namespace != namespace:
		return nil, fmt.Errorf("%q names another namespace than --namespace %q", arg, f.namespace)
	}
	return &berthv1.PodRef{Namespace: namespace, Name: name}, nil
}
