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

// errDoesNotFit is an answer, which the command has printed, and not a failure.
var errDoesNotFit = errors.New("some pods do not fit")

type simulateFlags struct {
	questionFlags
	replicas, addNodes int32
	drain              []string
	selector, like     string
	pending            bool
}

func newSimulateCommand() *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate (-f FILE | --drain NODE | --add-nodes N --like NODE)",
		Short: "Try a workload, a drain or more nodes on a copy of the cluster",
		Long: `Place pods on a copy of the cluster, each counting against the later ones, volumes included.
The three questions combine. It needs only the right to list, and changes nothing.

The exit status is 0 if every pod fits, 3 if some do not, and 1 on a failure.`,
		Example: `  # How many fit, where, and what stops the next?
  berth simulate -f statefulset.yaml --replicas 40
  helm template shop ./chart | berth simulate -f - -n shop

  # Do the displaced pods fit elsewhere?
  berth simulate --drain n1
  berth simulate --drain topology.kubernetes.io/zone=zone-c

  # Do the pending pods fit with three more nodes?
  berth simulate --add-nodes 3 --like n2`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Int32Var(&f.replicas, "replicas", 0,
		"Pods to place for each workload in -f but DaemonSets. Defaults to each one's own number.")
	flags.StringArrayVar(&f.drain, "drain", nil,
		"Nodes to drain: names, or one label selector such as zone=a. Repeatable.")
	flags.StringVarP(&f.selector, "selector", "l", "", "Drain the nodes that this label selector matches.")
	flags.Int32Var(&f.addNodes, "add-nodes", 0, "Number of empty nodes to add.")
	flags.StringVar(&f.like, "like", "", "Node that the added ones copy.")
	flags.BoolVar(&f.pending, "pending", false,
		"Place the cluster's pending pods too. On by default if nothing else is placed.")
	f.addTo(cmd)
	cmd.MarkFlagsRequiredTogether("add-nodes", "like")
	for _, name := range []string{"drain", "like"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, f.completeNames(kinds.Node)))
	}
	return cmd
}

func (f *simulateFlags) request(cmd *cobra.Command, c *console) (req *berthv1.SimulateRequest, err error) {
	given := cmd.Flags().Changed
	switch {
	case !slices.ContainsFunc([]string{"filename", "drain", "selector", "add-nodes", "pending"}, given):
		return nil, errors.New("say what to try: -f FILE, --drain NODE, or --add-nodes N --like NODE")
	case given("replicas") && !given("filename"):
		return nil, errors.New("--replicas needs -f")
	case given("selector") && strings.TrimSpace(f.selector) == "":
		return nil, errors.New("--selector is empty")
	}
	req = &berthv1.SimulateRequest{DrainSelector: f.selector, AddNodes: f.addNodes, Like: f.like, Profile: f.profile}
	for _, target := range f.drain {
		switch {
		case !strings.ContainsAny(target, "=!("): // no node's name has these
			req.DrainNodes = append(req.DrainNodes, strings.Split(strings.TrimPrefix(target, "node/"), ",")...)
		case req.GetDrainSelector() != "":
			return nil, errors.New("give one selector to drain; for several values, write 'KEY in (A,B)'")
		default:
			req.DrainSelector = target
		}
	}
	if given("replicas") {
		req.Replicas = &f.replicas
	}
	if given("pending") {
		req.Pending = &f.pending
	}
	req.Manifests, err = f.manifests(cmd, c)
	return req, err
}

func (f *simulateFlags) run(cmd *cobra.Command) error {
	c := newConsole(cmd)
	req, err := f.request(cmd, c)
	if err != nil {
		return err
	}
	var result *berthv1.Simulation
	err = f.client.ask(cmd, c, func(ctx context.Context, client berthv1.DecisionServiceClient) error {
		stream, err := client.Simulate(ctx, req)
		for err == nil && result == nil {
			var resp *berthv1.SimulateResponse
			resp, err = stream.Recv()
			result = resp.GetResult()
			if progress := resp.GetProgress(); progress != nil {
				c.progress(fmt.Sprintf("Placed %d of %d pods...", progress.GetPlaced(), progress.GetTotal()))
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	c.warn(result.GetWarnings()...)
	err = f.output.print(cmd.OutOrStdout(), result, func(options report.Options) string {
		return report.Simulation(result, options)
	})
	if err == nil && result.GetUnplaced() > 0 {
		cmd.SilenceErrors = true
		return errDoesNotFit
	}
	return err
}
