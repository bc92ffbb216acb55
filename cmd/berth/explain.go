package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-sched/berth/cmd/berth/report"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// allCauses is the most that the service returns.
const allCauses = 1000

type explainFlags struct {
	questionFlags
	allNamespaces bool
	selector      string
	nodes         []string
	limit         int32
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain ([NAMESPACE/]POD | KIND/NAME | [-A] [-l SELECTOR] | -f FILE [WORKLOAD])",
		Short: "Say why pods are pending, and the smallest change that would make them fit",
		Long: `Without a name, group the pending pods by cause, with their workloads and one fix for each.
For a workload, do the same for its pods, including those that were never created.

For one pod, try every rule on every node. Name what is responsible for each refusal, lead
with the nearest misses and the smallest change, and show how the best nodes score.

It needs only the right to list, and changes nothing.`,
		Example: `  # Every pending pod of the current cluster, by cause
  berth explain -A

  # One workload, or one pod
  berth explain deploy/web -n shop
  berth explain shop/ledger

  # The next pod of a Deployment that does not exist yet
  berth explain -f deployment.yaml

  # Why not this node?
  berth explain ledger -n shop --node n2

  # Files, with no cluster
  berth explain -A --from examples/cluster.yaml`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: f.completePods,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Cover the pending pods of every namespace.")
	flags.StringVarP(&f.selector, "selector", "l", "", "Cover only the pending pods that this label selector matches.")
	flags.StringSliceVar(&f.nodes, "node", nil, "Consider only this node, for one pod. Repeatable.")
	flags.Int32Var(&f.limit, "limit", 3,
		"How many of a pod's best nodes and nearest misses to show, up to 100. For many pods, how many causes.")
	f.addTo(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("node", f.completeNames(kinds.Node)))
	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command, args []string) error {
	c := newConsole(cmd)
	name := strings.Join(args, "/")
	kind, workload := parseWorkload(name)
	switch {
	case len(args) == 2 && kind == "":
		return fmt.Errorf("%q is not KIND NAME; to cover several pods, give -l or no name", strings.Join(args, " "))
	case len(args) == 1 && name == "":
		return errors.New("the name is empty; name a pod, or give no argument to cover all")
	case (f.allNamespaces || cmd.Flags().Changed("selector")) && (name != "" || len(f.filenames) > 0):
		return errors.New("-A and -l cover many pods, so they take no name and no -f")
	}

	var ask question
	var err error
	switch {
	case len(f.filenames) > 0:
		ask, err = f.aboutManifests(cmd, c, workload)
	case name == "":
		ask, err = f.aboutPending(cmd, c, "")
	case kind != "" && kind != kinds.Pod:
		ask, err = f.aboutWorkload(cmd, c, name, workload)
	default:
		ask, err = f.aboutPod(cmd, c, name)
	}
	if err != nil {
		return err
	}
	return f.client.ask(cmd, c, ask)
}

// parseWorkload returns the kind in KIND/NAME, and the text with that kind spelt out.
// Any other text has no kind, and stays as it is.
func parseWorkload(text string) (kinds.Kind, string) {
	spelt, name, _ := strings.Cut(text, "/")
	kind, known := kinds.ParseWorkloadKind(spelt)
	if !known || name == "" || strings.Contains(name, "/") {
		return "", text
	}
	return kind, strings.ToLower(string(kind)) + "/" + name
}

func (f *explainFlags) aboutManifests(cmd *cobra.Command, c *console, workload string) (question, error) {
	manifests, err := f.manifests(cmd, c)
	return f.explain(cmd, c, &berthv1.ExplainRequest{Manifests: manifests, Workload: workload}), err
}

func (f *explainFlags) aboutPod(cmd *cobra.Command, c *console, name string) (question, error) {
	ref, err := f.podRef(cmd, name)
	return f.explain(cmd, c, &berthv1.ExplainRequest{Pod: &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: ref}}}), err
}

// aboutWorkload first tries typed as NAMESPACE/POD, since a namespace may be called "jobs".
func (f *explainFlags) aboutWorkload(cmd *cobra.Command, c *console, typed, workload string) (question, error) {
	aboutPending, errPending := f.aboutPending(cmd, c, workload)
	aboutPod, errPod := f.aboutPod(cmd, c, typed)
	namespace, _, _ := strings.Cut(typed, "/")
	if errPod != nil || len(validation.IsDNS1123Label(namespace)) > 0 {
		return aboutPending, errPending
	}
	return func(ctx context.Context, client berthv1.DecisionServiceClient) error {
		if err := aboutPod(ctx, client); status.Code(err) != codes.NotFound {
			return err
		}
		if errPending != nil {
			return errPending
		}
		return aboutPending(ctx, client)
	}, nil
}

func (f *explainFlags) explain(cmd *cobra.Command, c *console, req *berthv1.ExplainRequest) question {
	req.Nodes = f.nodes
	req.Profile = f.profile
	req.Limit = f.limit
	return func(ctx context.Context, client berthv1.DecisionServiceClient) error {
		resp, err := client.Explain(ctx, req)
		if err != nil {
			return err
		}
		c.warn(resp.GetWarnings()...)
		return f.output.print(cmd.OutOrStdout(), resp.GetExplanation(), func(options report.Options) string {
			options.Wide = options.Wide || len(f.nodes) > 0
			options.Hypothetical = req.GetManifests() != nil
			return report.Explanation(resp.GetExplanation(), options)
		})
	}
}

// aboutPending covers the pods of a workload or, without one, those that the flags choose.
func (f *explainFlags) aboutPending(cmd *cobra.Command, c *console, workload string) (question, error) {
	if len(f.nodes) > 0 {
		return nil, errors.New("--node is for one pod; name a pod, or give -f FILE")
	}
	if _, err := labels.Parse(f.selector); err != nil {
		return nil, fmt.Errorf("-l: %w", err)
	}
	req := &berthv1.ListPendingRequest{LabelSelector: f.selector, Workload: workload, Profile: f.profile, Limit: allCauses}
	if !f.allNamespaces {
		req.Namespace = f.client.namespace(cmd, f.namespace)
	}
	if cmd.Flags().Changed("limit") {
		req.Limit = f.limit
	}
	return func(ctx context.Context, client berthv1.DecisionServiceClient) error {
		resp, err := client.ListPending(ctx, req)
		if err != nil {
			return err
		}
		c.warn(resp.GetWarnings()...)
		return f.output.print(cmd.OutOrStdout(), resp, func(options report.Options) string {
			options.Wide = options.Wide || cmd.Flags().Changed("limit")
			return report.Pending(req, resp, time.Now(), options)
		})
	}, nil
}

// podRef reads POD, NAMESPACE/POD, or pod/POD as kubectl prints it.
func (f *questionFlags) podRef(cmd *cobra.Command, arg string) (*berthv1.PodRef, error) {
	namespace, name, qualified := strings.Cut(arg, "/")
	switch kind, _ := kinds.ParseWorkloadKind(namespace); {
	case !qualified:
		namespace = f.client.namespace(cmd, f.namespace)
		name = arg
	case namespace == "" || name == "" || strings.Contains(name, "/"):
		return nil, fmt.Errorf("%q is not POD or NAMESPACE/POD, nor KIND/NAME", arg)
	case kind == kinds.Pod:
		namespace = f.client.namespace(cmd, f.namespace)
	case f.namespace != "" && f.namespace != namespace:
		return nil, fmt.Errorf("%q names another namespace than --namespace %q", arg, f.namespace)
	}
	return &berthv1.PodRef{Namespace: namespace, Name: name}, nil
}
