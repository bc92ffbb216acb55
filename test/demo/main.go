// Demo schedules a small workload with Berth on a control plane of its own, all
// on loopback. It needs no cluster and leaves nothing behind.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/berth-sched/berth/test/testbed"
)

type options struct {
	bin, examples string
	stay          bool
}

func main() {
	var opts options
	flags := pflag.NewFlagSet("demo", pflag.ExitOnError)
	flags.StringVar(&opts.bin, "bin", "bin", "Directory that holds berth and berth-scheduler.")
	flags.StringVar(&opts.examples, "examples", "examples/demo",
		"Directory that holds the demo's manifests: cluster.yaml, workload.yaml and the rest.")
	flags.BoolVar(&opts.stay, "stay", false, "Keep running for the page, kubectl and grpcurl, until Ctrl-C.")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if flags.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "demo: unexpected argument %q\n", flags.Arg(0))
		os.Exit(2)
	}

	signal.Ignore(syscall.SIGPIPE) // so that "demo | head" still cleans up
	ctx, stopSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, opts, os.Stdout)
	stopSignals()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// run keeps the components' logs only if something went wrong.
func run(ctx context.Context, opts options, out io.Writer) error {
	d := &demo{out: out}
	var err error
	d.manifests, err = readManifests(opts.examples)
	if err != nil {
		return fmt.Errorf("--examples: %w", err)
	}
	d.say("Starting etcd and kube-apiserver...")
	d.cluster, err = testbed.Start(ctx, testbed.Options{Bin: opts.bin})
	if err != nil {
		return err
	}

	err = d.play(ctx)
	if err == nil && opts.stay {
		err = d.invite(ctx)
	}
	switch {
	case err == nil && opts.stay:
		<-ctx.Done()
		d.say("\nStopping...")
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		d.cluster.Stop()
		return fmt.Errorf("%w\nLogs are in %s", err, d.cluster.Dir)
	}
	return errors.Join(err, d.cluster.Remove())
}
