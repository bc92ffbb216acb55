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
	addNodes, like        []string
	drain, remove         []string
	replicas, selector    string
	drainEach, removeEach string
	pending, shrink       bool
}

func newSimulateCommand() *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate (-f FILE | --drain NODE | --remove NODE | --add-nodes N --like NODE | --shrink)",
		Short: "Try a release, a drain, or more or fewer nodes on a copy of the cluster",
		Long: `Apply manifests as kubectl apply would, roll them out, and drain, remove or add nodes, all on
a copy of the cluster. The questions combine. It needs only the right to list, and changes nothing.

A search makes many such simulations: --add-nodes auto, --replicas max, --drain-each, --remove-each
or --shrink. There may be one, and the other flags apply to each of its trials.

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
  berth simulate --add-nodes 3 --like n2

  # How few nodes would do, of two models?
  berth simulate --add-nodes auto --like n2 --like large-node.yaml

  # How many replicas fit?
  berth simulate -f statefulset.yaml --replicas max

  # Can I upgrade node by node? Do I survive any one zone?
  berth simulate --drain-each node
  berth simulate --remove-each zone

  # Which nodes can go?
  berth simulate --shrink`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.replicas, "replicas", "",
		"New total of pods for each workload in -f but DaemonSets, or max for the most that fit. Defaults to each one's own number.")
	flags.StringArrayVar(&f.drain, "drain", nil,
		"Nodes to drain: names, or one label selector such as zone=a. Repeatable.")
	flags.StringVarP(&f.selector, "selector", "l", "", "Drain the nodes that this label selector matches.")
	flags.StringArrayVar(&f.remove, "remove", nil,
		"Nodes that vanish with their pods, whatever the budgets say. Given as for --drain.")
	flags.StringArrayVar(&f.addNodes, "add-nodes", nil,
		"Number of empty nodes to add, or auto for the fewest that make everything fit. Repeatable, with --like.")
	flags.StringArrayVar(&f.like, "like", nil,
		"Node that the added ones copy, or a file that holds one. Repeatable: auto chooses among several.")
	flags.StringVar(&f.drainEach, "drain-each", "",
		"Drain the nodes with each value of this label in turn. Also takes node or zone.")
	flags.StringVar(&f.removeEach, "remove-each", "", "Like --drain-each, but remove them.")
	flags.BoolVar(&f.shrink, "shrink", false, "Find nodes that can all be drained together.")
	flags.BoolVar(&f.pending, "pending", false,
		"Place the cluster's pending pods too. On by default if nothing else is placed.")
	f.addTo(cmd, "markdown")
	cmd.MarkFlagsRequiredTogether("add-nodes", "like")
	completeWith(cmd, "add-nodes", "auto")
	completeWith(cmd, "replicas", "max")
	for _, name := range []string{"drain-each", "remove-each"} {
		completeWith(cmd, name, "node", "zone")
	}
	for _, name := range []string{"drain", "remove", "like"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, f.completeNames(kinds.Node)))
	}
	return cmd
}

func (f *simulateFlags) request(cmd *cobra.Command, c *console) (req *berthv1.SimulateRequest, err error) {
	given := cmd.Flags().Changed
	questions := []string{"filename", "drain", "remove", "selector", "add-nodes", "pending", "drain-each", "remove-each"}
	switch {
	case !slices.ContainsFunc(questions, given) && !f.shrink:
		return nil, errors.New("say what to try: -f FILE, --drain NODE, --remove NODE, --add-nodes N --like NODE, " +
			"--drain-each KEY, --remove-each KEY or --shrink")
	case given("drain-each") && f.drainEach == "", given("remove-each") && f.removeEach == "":
		return nil, errors.New("--drain-each and --remove-each need a label's key, or node or zone")
	case given("replicas") && !given("filename"):
		return nil, errors.New("--replicas needs -f")
	case given("ignore-kind") && !given("filename"):
		return nil, errors.New("--ignore-kind needs -f")
	case given("selector") && strings.TrimSpace(f.selector) == "":
		return nil, errors.New("--selector is empty")
	}
	req = &berthv1.SimulateRequest{Profile: f.profile, DrainEach: f.drainEach, RemoveEach: f.removeEach, Shrink: f.shrink}
	req.Copies, err = parseCopies(f.addNodes, f.like)
	if err != nil {
		return nil, err
	}
	req.DrainNodes, req.DrainSelector, err = splitTargets("drain", f.drain, f.selector)
	if err != nil {
		return nil, err
	}
	req.RemoveNodes, req.RemoveSelector, err = splitTargets("remove", f.remove, "")
	if err != nil {
		return nil, err
	}
	req.MaxReplicas = f.replicas == "max"
	if given("replicas") && !req.GetMaxReplicas() {
		replicas, err := parseCount("--replicas", f.replicas, "max")
		if err != nil {
			return nil, err
		}
		req.Replicas = &replicas
	}
	if err := checkOneSearch(req); err != nil {
		return nil, err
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
		case !strings.ContainsAny(target, "=!(<>"): // no node's name has these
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
				c.progress(report.Progress(progress))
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
