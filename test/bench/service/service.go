// Package service runs berth serve as a separate process on loopback.
package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-sched/berth/internal/transport"
)

const (
	pollInterval = 20 * time.Millisecond
	startTimeout = 10 * time.Minute
	// profileSeconds outlasts a run. An idle service adds no samples.
	profileSeconds = 5
)

// Process is one berth serve.
type Process struct {
	// Address is where it serves gRPC, known before it starts.
	Address string
	// Conn leads there once Start has returned.
	Conn *grpc.ClientConn

	binary      string
	httpAddress string
	cmd         *exec.Cmd
	log         bytes.Buffer
	exited      chan struct{}
}

// New picks free ports for the berth in directory bin.
func New(ctx context.Context, bin string) (*Process, error) {
	binary, err := filepath.Abs(filepath.Join(bin, "berth"))
	if err != nil {
		return nil, err
	}
	var addresses [2]string
	for i := range addresses {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addresses[i] = listener.Addr().String()
	}
	return &Process{Address: addresses[0], httpAddress: addresses[1], binary: binary, exited: make(chan struct{})}, nil
}

// Start runs the service with more arguments and waits for SERVING. Unless it
// fails, the caller must Stop the process.
func (p *Process) Start(ctx context.Context, args ...string) (err error) {
	p.Conn, err = transport.ClientOptions{}.Dial(p.Address,
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: pollInterval, Multiplier: 1, MaxDelay: pollInterval},
			MinConnectTimeout: startTimeout,
		}))
	if err != nil {
		return err
	}
	args = append([]string{"serve", "--listen", p.Address, "--metrics-listen", p.httpAddress, "--pprof"}, args...)
	p.cmd = exec.CommandContext(ctx, p.binary, args...)
	p.cmd.Stdout, p.cmd.Stderr = &p.log, &p.log
	if err := p.cmd.Start(); err != nil {
		return errors.Join(err, p.Conn.Close())
	}
	go func() {
		_ = p.cmd.Wait() // Its log says more than its status.
		close(p.exited)
	}()
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, p.serving); err != nil {
		p.Stop()
		return fmt.Errorf("starting berth: %w\n%s", err, &p.log)
	}
	return nil
}

// Watch is Start with an API server as the source of state.
func (p *Process) Watch(ctx context.Context, api *rest.Config) error {
	dir, err := os.MkdirTemp("", "berth-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	const name = "bench"
	kubeconfig := filepath.Join(dir, "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: api.Host, CertificateAuthorityData: api.CAData, TLSServerName: api.ServerName},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: api.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, kubeconfig)
	if err != nil {
		return err
	}
	return p.Start(ctx, "--kubeconfig", kubeconfig)
}

func (p *Process) serving(ctx context.Context) (bool, error) {
	select {
	case <-p.exited:
		return false, errors.New(p.cmd.ProcessState.String())
	default:
	}
	// Errors are expected until it listens.
	health, _ := healthv1.NewHealthClient(p.Conn).Check(ctx, &healthv1.HealthCheckRequest{})
	return health.GetStatus() == healthv1.HealthCheckResponse_SERVING, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop kills the process, which stores nothing, and waits for it.
func (p *Process) Stop() {
	_ = p.Conn.Close()
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// CollectGarbage has the service collect what its start left behind.
func (p *Process) CollectGarbage(ctx context.Context) error {
	_, err := p.pprof(ctx, "heap?gc=1")
	return err
}

// Profile starts a CPU profile. The function returned waits for it to be saved
// to path. With an empty path it does nothing.
func (p *Process) Profile(ctx context.Context, path string) (await func() error) {
	if path == "" {
		return func() error { return nil }
	}
	done := make(chan error, 1)
	go func() {
		profile, err := p.pprof(ctx, fmt.Sprintf("profile?seconds=%d", profileSeconds))
		if err == nil {
			err = os.WriteFile(path, profile, 0o600)
		}
		done <- err
	}()
	// The endpoint gives no sign that it has begun.
	time.Sleep(200 * time.Millisecond)
	return func() error { return <-done }
}

func (p *Process) pprof(ctx context.Context, page string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.httpAddress+"/debug/pprof/"+page, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	return io.ReadAll(response.Body)
}
