package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/cmd/berth/ui"
	"github.com/berth-sched/berth/server/files"
)

// defaultUIAddress is the same for everyone, so that the address of a view opens on a colleague's own berth ui.
const defaultUIAddress = "127.0.0.1:7080"

type uiFlags struct {
	client clientFlags
	listen string
}

func newUICommand() *cobra.Command {
	f := uiFlags{client: clientFlags{staysUp: true}}
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Show pending pods, a map of the nodes and simulations in a browser",
		Long: `Serve a read-only page on loopback, and print its address. The token in that address gives
access to the pods of every namespace, until the command ends.

It needs only the right to list and watch, and changes nothing.`,
		Example: `  # The cluster of the current kubeconfig context
  berth ui

  # Files, with no cluster
  berth ui --from examples/cluster.yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.listen, "listen", defaultUIAddress,
		"HOST:PORT of the page, on loopback. Port 0 picks a free one, as does the default if it is taken.")
	f.client.addTo(cmd)
	return cmd
}

func (f *uiFlags) run(cmd *cobra.Command) error {
	// Bind before loading, so that a bad address fails at once.
	listener, err := f.bind(cmd)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer func() { _ = listener.Close() }()
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	conn, err := f.client.connect(ctx, cmd, newConsole(cmd))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	token := rand.Text()
	source := f.source(cmd)
	handler := ui.NewHandler(ui.Options{
		Token:    token,
		Service:  conn,
		Timeout:  f.client.timeout,
		Source:   source,
		ReadForm: func(form ui.Form) (ui.Question, error) { return readForm(form, source.Namespace) },
	})
	httpServer := &http.Server{Handler: handler, ReadHeaderTimeout: httpReadTimeout, IdleTimeout: httpIdleTimeout}
	interrupted, stopSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	context.AfterFunc(interrupted, func() { _ = httpServer.Close() })

	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "Open this address, and keep its token to yourself. Ctrl-C stops the page.")
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "http://%s/#token=%s\n", listener.Addr(), token); err != nil {
		return err
	}
	if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (f *uiFlags) bind(cmd *cobra.Command) (net.Listener, error) {
	listener, err := ui.Listen(cmd.Context(), f.listen)
	if err != nil && !cmd.Flags().Changed("listen") {
		return ui.Listen(cmd.Context(), "127.0.0.1:0")
	}
	return listener, err
}

func (f *uiFlags) source(cmd *cobra.Command) ui.Source {
	source := ui.Source{Kind: "files", Name: f.client.state.from, Namespace: f.client.namespace(cmd, "")}
	switch {
	case cmd.Flags().Changed("server"):
		source.Kind = "service"
		source.Name = f.client.server
	case readsCluster(cmd):
		source.Kind = "cluster"
		source.Name = f.client.state.contextName()
	case source.Name == files.Stdin:
		source.Name = "standard input"
	}
	return source
}

// contextName names the cluster for a person. A kubeconfig that cannot be read has been reported already.
func (f *stateFlags) contextName() string {
	config, _ := f.kubeClientConfig().RawConfig()
	return cmp.Or(f.overrides.Context.Cluster, f.context, config.CurrentContext, "this pod's")
}
