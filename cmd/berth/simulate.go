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

// These are answers, which the command has printed, and not failures.
var (
	errDoesNotFit = errors.New("it does not fit")
	errNotJudged  = errors.New("it could not all be judged")
)

type simulateFlags struct {
	questionFlags
	replicas, addNodes int32
	drain, remove      []string
	selector, like     string
	pending            bool
}

func newSimulateCommand() *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate (-f FILE | --drain NODE | --remove NODE | --add-nodes N --like NODE)",
		Short: "Try a release, a drain, or more or fewer nodes on a copy of the cluster",
		Long: `Apply manifests as kubectl apply would, roll them out, and drain, remove or add nodes, all on
a copy of the cluster. The questions combine. It needs only the right to list, and changes nothing.

Exit status:
  0  it fits
  3  it does not fit, or a rollout or drain would get stuck
  4  it fits as far as could be judged; the report lists what could not
  1  the command failed`,
		Example: `  # Does this release roll out? If not, where does it stick, and why?
  helm template shop ./chart | berth simulate -f - -n shop
  berth simulate -f statefulset.yaml --replicas 40

  # Does the drain finish?
  berth simulate --drain n1

  # What survives the loss of a zone?
  berth simulate --remove topology.kubernetes.io/zone=zone-c

  # Do the pending pods fit with three more nodes?
  berth simulate --add-nodes 3 --like n2`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Int32Var(&f.replicas, "replicas", 0,
		"New total of pods for each workload in -f but DaemonSets. Defaults to each one's own number.")
	flags.StringArrayVar(&f.drain, "drain", nil,
		"Nodes to drain: names, or one label selector such as zone=a. Repeatable.")
	flags.StringVarP(&f.selector, "selector", "l", "", "Drain the nodes that this label selector matches.")
	flags.StringArrayVar(&f.remove, "remove", nil,
		"Nodes that vanish with their pods, whatever the budgets say. Given as for --drain.")
	flags.Int32Var(&f.addNodes, "add-nodes", 0, "Number of empty nodes to add.")
	flags.StringVar(&f.like, "like", "", "Node that the added ones copy.")
	flags.BoolVar(&f.pending, "pending", false,
		"Place the cluster's pending pods too. On by default if nothing else is placed.")
	f.addTo(cmd, "markdown")
	cmd.MarkFlagsRequiredTogether("add-nodes", "like")
	for _, name := range []string{"drain", "remove", "like"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, f.completeNames(kinds.Node)))
	}
	return cmd
}

func (f *simulateFlags) request(cmd *cobra.Command, c *console) (req *berthv1.SimulateRequest, err error) {
	given := cmd.Flags().Changed
	switch {
	case !slices.ContainsFunc([]string{"filename", "drain", "remove", "selector", "add-nodes", "pending"}, given):
		return nil, errors.New("say what to try: -f FILE, --drain NODE, --remove NODE, or --add-nodes N --like NODE")
	case given("replicas") && !given("filename"):
		return nil, errors.New("--replicas needs -f")
	case given("ignore-kind") && !given("filename"):
		return nil, errors.New("--ignore-kind needs -f")
	case given("selector") && strings.TrimSpace(f.selector) == "":
		return nil, errors.New("--selector is empty")
	}
	req = &berthv1.SimulateRequest{AddNodes: f.addNodes, Like: f.like, Profile: f.profile}
	req.DrainNodes, req.DrainSelector, err = splitTargets("drain", f.drain, f.selector)
	if err != nil {
		return nil, err
	}
	req.RemoveNodes, req.RemoveSelector, err = splitTargets("remove", f.remove, "")
	if err != nil {
		return nil, err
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

// splitTargets sorts the values of --drain or --remove into names and one selector.
func splitTargets(verb string, targets []string, selector string) (names []string, _ string, err error) {
	for _, target := range targets {
		switch {
		case !strings.ContainsAny(target, "=!("): // no node's name has these
			for name := range strings.SplitSeq(target, ",") {
				names = append(names, strings.TrimPrefix(name, "node/"))
			}
		case selector != "":
			return nil, "", fmt.Errorf("give one selector to %s; for several values, write 'KEY in (A,B)'", verb)
		default:
			selector = target
		}
	}
	return names, selector, nil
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
	// An older service would have passed over parts of the question, and answered the rest differently.
	if result.GetVerdict() == berthv1.Simulation_VERDICT_UNSPECIFIED {
		return errors.New("the service gave no verdict, so it is older than this command: upgrade it, or leave out --server")
	}
	c.warn(result.GetWarnings()...)
	err = f.output.print(cmd.OutOrStdout(), result, func(options report.Options) string {
		if f.output.name == "markdown" {
			return report.SimulationMarkdown(result)
		}
		return report.Simulation(result, options)
	})
	if err != nil || result.GetVerdict() == berthv1.Simulation_VERDICT_FITS {
		return err
	}
	cmd.SilenceErrors = true
	if result.GetVerdict() == berthv1.Simulation_VERDICT_DOES_NOT_FIT {
		return errDoesNotFit
	}
	return errNotJudged
}
