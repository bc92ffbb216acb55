package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server"
)

// clientFlags choose who answers a question: a running service or, for a
// cluster or files, one in this process. Either way it goes through the API.
type clientFlags struct {
	state     stateFlags
	server    string
	transport transport.ClientOptions
	timeout   time.Duration
	// staysUp is for a command that asks many questions. A service in this process then watches its cluster.
	staysUp bool
}

func (f *clientFlags) addTo(cmd *cobra.Command) {
	f.state.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.server, "server", "",
		"Ask the Berth service at this HOST:PORT, with its profiles, instead of reading a cluster.")
	f.transport.AddFlags(flags, "")
	flags.DurationVar(&f.timeout, "request-timeout", 0,
		"Give up after this long, such as 30s. Zero means never or, with --server, at the service's own limit.")
	for _, other := range append([]string{"from", "config", "kubernetes-version", "feature-gates"}, clusterFlags...) {
		cmd.MarkFlagsMutuallyExclusive("server", other)
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", f.completeContexts))
}

// readsCluster is false even for an empty --from or --server, as from an unset shell variable.
func readsCluster(cmd *cobra.Command) bool {
	return !cmd.Flags().Changed("from") && !cmd.Flags().Changed("server")
}

// namespace is the flag's value or, for a cluster, that of the kubeconfig's context.
func (f *clientFlags) namespace(cmd *cobra.Command, flag string) string {
	if flag == "" && readsCluster(cmd) {
		flag, _, _ = f.state.kubeClientConfig().Namespace() // reading the cluster reports a bad kubeconfig
	}
	return cmp.Or(flag, metav1.NamespaceDefault)
}

// question makes calls to a service.
type question func(context.Context, berthv1.DecisionServiceClient) error

// ask runs question against the chosen service.
func (f *clientFlags) ask(cmd *cobra.Command, c *console, question question) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	if f.timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	conn, err := f.connect(ctx, cmd, c)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	if cmd.Flags().Changed("server") {
		question = question.whileBusy(c, cmp.Or(f.timeout, defaultPatience))
	}
	err = question(ctx, berthv1.NewDecisionServiceClient(conn))
	c.clearProgress()
	answer, ok := status.FromError(err)
	switch {
	case err == nil || !ok:
		return err
	case answer.Code() == codes.DeadlineExceeded:
		return fmt.Errorf("no answer within --request-timeout %s", f.timeout)
	case answer.Code() == codes.Unavailable:
		return fmt.Errorf("the service at %s is unavailable: %s", f.server, manifest.Printable(answer.Message()))
	default:
		return errors.New(manifest.Printable(answer.Message()))
	}
}

func (f *clientFlags) connect(ctx context.Context, cmd *cobra.Command, c *console) (*grpc.ClientConn, error) {
	if cmd.Flags().Changed("server") {
		conn, err := f.transport.Dial(f.server)
		if err != nil {
			return nil, fmt.Errorf("--server: %w", err)
		}
		return conn, nil
	}
	slow := time.AfterFunc(2*time.Second, func() { c.progress("Reading the cluster...") })
	service, err := f.localService(ctx, cmd, c.logger())
	slow.Stop()
	c.clearProgress()
	if err != nil {
		return nil, err
	}
	// The connection is in memory: no port opens, so no other user can ask.
	listener := memoryListener{bufconn.Listen(1 << 20)}
	go func() { _ = service.Serve(ctx, listener) }() // its failure closes the listener, and so fails the call
	return transport.ClientOptions{Insecure: true}.Dial("passthrough:///berth",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
}

// memoryListener passes for loopback, where a service takes plaintext without a warning.
type memoryListener struct{ *bufconn.Listener }

func (memoryListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6loopback} }

func (f *clientFlags) localService(ctx context.Context, cmd *cobra.Command, log *slog.Logger) (*server.Service, error) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go logs the errors that it also returns
	config, err := f.state.serviceConfig(log)
	if err != nil {
		return nil, err
	}
	if config.Scheduler == nil {
		config.Scheduler = stockConfiguration()
	}
	config.OneShot = !f.staysUp
	level := slog.LevelError
	if f.staysUp {
		level = slog.LevelWarn // such as why the cluster cannot be watched
	}
	config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	source, err := f.state.source(cmd, log)
	if err != nil {
		return nil, err
	}
	if source.Cluster == nil || f.staysUp {
		return server.New(source, config)
	}
	service, err := server.New(server.Source{}, config)
	if err != nil {
		return nil, err
	}
	return service, service.Load(ctx, source.Cluster)
}
