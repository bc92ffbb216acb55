package testbed

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/go-logr/logr"
	"google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/transport"
	"github.com/berth-sched/berth/server"
)

// ServiceOptions configures a Berth service. The zero value watches the cluster
// as its administrator and listens on a free port.
type ServiceOptions struct {
	// Address is where to listen. Give a stopped service's Address to restart it.
	Address string
	// Kubeconfig replaces the cluster's, for instance with a Proxy's.
	Kubeconfig string
	// Flags are added to "berth serve". Only ExecService reads them.
	Flags []string
}

// Service is a running Berth service, in plaintext on loopback.
type Service struct {
	Component
	// Address is the HOST:PORT of its gRPC API.
	Address string
	// Engine is its state. It is nil for a binary.
	Engine *engine.Engine
}

// StartService runs the service in this process and returns once it has synced.
func (c *Cluster) StartService(ctx context.Context, opts ServiceOptions) (*Service, error) {
	config, err := clientcmd.BuildConfigFromFlags("", cmp.Or(opts.Kubeconfig, c.Kubeconfig))
	if err != nil {
		return nil, err
	}
	log := slog.New(logr.ToSlogHandler(klog.Background().WithName("berth")))
	berth, err := server.New(server.Source{Cluster: config}, server.Config{Log: log})
	if err != nil {
		return nil, err
	}
	address, err := orFreeAddress(ctx, opts.Address)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	service := &Service{Address: listener.Addr().String(), Engine: berth.Engine()}
	service.task = c.spawn(func(ctx context.Context) error { return berth.Serve(ctx, listener) })
	if err := service.task.awaitReady(ctx, service.serving); err != nil {
		return nil, fmt.Errorf("service: %w", err)
	}
	return service, nil
}

// ExecService runs "berth serve" and returns once it has synced.
func (c *Cluster) ExecService(ctx context.Context, opts ServiceOptions) (*Service, error) {
	address, err := orFreeAddress(ctx, opts.Address)
	if err != nil {
		return nil, err
	}
	service := &Service{Address: address}
	kubeconfig := cmp.Or(opts.Kubeconfig, c.Kubeconfig)
	args := append([]string{"serve", "--listen", service.Address, "--kubeconfig", kubeconfig}, opts.Flags...)
	service.Component, err = c.Exec(ctx, "berth", args, service.serving)
	if err != nil {
		return nil, err
	}
	return service, nil
}

// serving dials afresh each time, since a connection would back off for seconds.
func (s *Service) serving(ctx context.Context) error {
	conn, err := new(transport.ClientOptions).Dial(s.Address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	health, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	if err != nil {
		return err
	}
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return fmt.Errorf("its health is %s", health.GetStatus())
	}
	return nil
}
