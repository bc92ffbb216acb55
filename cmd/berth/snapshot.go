package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/berth-sched/berth/internal/yamltext"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

type snapshotFlags struct {
	client clientFlags
	output format
}

func newSnapshotCommand() *cobra.Command {
	f := snapshotFlags{output: format{name: "yaml"}}
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Write the cluster's scheduling state, for a bug report or to ask later",
		Long: `Write a List of ordinary Kubernetes objects, which --from reads back with the same answers.

It holds only what decisions read: no env values, args, secret references or unrelated
annotations. Host IPs, storage addresses and volume IDs are replaced by digests. Names,
labels and image names remain.`,
		Example: `  berth snapshot > cluster.yaml
  berth explain shop/ledger --from cluster.yaml

  # JSON is much quicker to read back, for a large cluster
  berth snapshot -o json > cluster.json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.Flags().SortFlags = false
	f.output.addTo(cmd, "yaml", "json")
	f.client.addTo(cmd)
	cobra.CheckErr(cmd.Flags().MarkHidden("config")) // profiles are no part of the state
	return cmd
}

// run writes nothing until it has everything, so that a broken stream cannot
// leave a file that reads as a smaller cluster.
func (f *snapshotFlags) run(cmd *cobra.Command) error {
	c := newConsole(cmd)
	var items [][]byte
	err := f.client.ask(cmd, c, func(ctx context.Context, client berthv1.DecisionServiceClient) error {
		items = nil // of an earlier try
		stream, err := client.Snapshot(ctx, &berthv1.SnapshotRequest{})
		for err == nil {
			var batch *berthv1.SnapshotResponse
			batch, err = stream.Recv()
			c.warn(batch.GetWarnings()...)
			for _, object := range batch.GetObjects() {
				items = append(items, []byte(object))
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	layout := listLayouts[f.output.name]
	if err := convertAll(items, layout.item); err != nil {
		return err
	}

	out := bufio.NewWriter(cmd.OutOrStdout()) // it keeps its first error for Flush
	_, _ = out.WriteString(layout.head)
	for i, item := range items {
		if i > 0 {
			_, _ = out.WriteString(layout.separator)
		}
		_, _ = out.Write(item)
	}
	_, _ = out.WriteString(layout.tail)
	return out.Flush()
}

// listLayout writes a List item by item, so that items can be converted in parallel.
type listLayout struct {
	head, separator, tail string
	item                  func(json []byte) ([]byte, error)
}

var listLayouts = map[string]listLayout{
	"yaml": {
		head: "apiVersion: v1\nitems:\n",
		// The kind must come last: its absence is how --from tells a file that was cut short.
		tail: "kind: List\n",
		item: func(json []byte) ([]byte, error) { return yamltext.FromJSON(fmt.Appendf(nil, "[%s]", json)) },
	},
	"json": {
		head:      "{\n  \"apiVersion\": \"v1\",\n  \"items\": [\n    ",
		separator: ",\n    ",
		tail:      "\n  ],\n  \"kind\": \"List\"\n}\n",
		item:      func(json []byte) ([]byte, error) { return indent(json, "    ") },
	},
}

func convertAll(items [][]byte, convert func([]byte) ([]byte, error)) error {
	const batchSize = 1000
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(items, batchSize) {
		workers.Go(func() (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				batch[i], err = convert(batch[i])
			}
			return err
		})
	}
	return workers.Wait()
}
