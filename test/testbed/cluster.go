// Package testbed runs a real Kubernetes control plane in this process, on
// loopback, and Berth's service and scheduler against it.
//
// A Cluster is etcd, kube-apiserver with RBAC and its default admission plugins,
// and the controllers for service accounts, PersistentVolumes, storage protection and
// ResourceClaims. Three stand-ins complete it: one provisions volumes, one lifts the
// not-ready taint, and one finishes deleting pods. No other controller runs and no
// container starts.
//
// Starting a Cluster costs seconds, so share it and Reset it between tests:
//
//	cluster, err := testbed.Start(ctx, testbed.Options{})
//	service, err := cluster.StartService(ctx, testbed.ServiceOptions{})
//	scheduler, err := cluster.StartScheduler(ctx, testbed.SchedulerOptions{Endpoints: []string{service.Address}})
//	err = cluster.Create(ctx, testbed.Node("n1"), testbed.Pod("web"))
//	pod, err := cluster.AwaitBound(ctx, "default", "web")
//	cycles, err := scheduler.Cycles(ctx)
//
// ExecService and ExecScheduler run the real binaries instead. A context bounds
// only the call that it is passed to: what a call starts runs until its Stop, or
// the cluster's.
package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

// Options configures a Cluster. The zero value suits most tests.
type Options struct {
	// ControllerResync is how often the PersistentVolume controller revisits every
	// claim and volume, which is how it recovers from a write conflict. Default 5s.
	ControllerResync time.Duration
	// NoControllers runs only the service account controller: no claim is bound or
	// provisioned, and a terminating pod stays. It also turns off the two admission
	// plugins that add a taint or a finalizer for a controller to remove.
	NoControllers bool
	// APIServerFlags are added to kube-apiserver's command line.
	APIServerFlags []string
	// APIServer is the path of a kube-apiserver to run in place of the one in this
	// process, such as an older one. Restore does not work with it.
	APIServer string
	// Bin is the directory that holds berth and berth-scheduler. It defaults to
	// $BERTH_BIN; without either, each is built when first needed.
	Bin string
}

// Cluster is a running control plane. Its methods are safe for concurrent use,
// except for Backup and Restore.
type Cluster struct {
	// Client, Config and the file Kubeconfig act as an administrator, without a rate limit.
	Client     kubernetes.Interface
	Config     *rest.Config
	Kubeconfig string
	// Dir is a temporary directory with every component's log. Stop keeps it and
	// Remove deletes it.
	Dir string

	certificate  serveroptions.CertKey // the API server's
	dynamic      dynamic.Interface
	mapper       meta.RESTMapper
	provisioner  *provisioner
	binaries     *binaries
	controlPlane controlPlane

	mu    sync.Mutex
	stops []func()
}

// Start returns once the control plane is ready. It sends this process's klog
// output to a file in the cluster's Dir.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "berth-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, binaries: newBinaries(cmp.Or(opts.Bin, os.Getenv("BERTH_BIN")), dir)}
	if err := c.start(ctx, opts); err != nil {
		if ctx.Err() != nil { // Nothing went wrong that logs would explain.
			return nil, errors.Join(context.Cause(ctx), c.Remove())
		}
		c.Stop()
		return nil, fmt.Errorf("starting the control plane (logs are in %s): %w", dir, err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) error {
	// The file stays open, because klog is global and goroutines outlive Stop.
	log, err := os.Create(filepath.Join(c.Dir, "control-plane.log"))
	if err != nil {
		return err
	}
	klog.SetLogger(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(log))))

	etcd, err := c.startEtcd(ctx)
	if err != nil {
		return fmt.Errorf("etcd: %w", err)
	}
	if opts.NoControllers {
		opts.APIServerFlags = append(slices.Clip(opts.APIServerFlags),
			"--disable-admission-plugins=StorageObjectInUseProtection,TaintNodesByCondition")
	}
	if opts.APIServer != "" {
		err = c.execAPIServer(ctx, opts.APIServer, etcd, opts.APIServerFlags)
	} else {
		err = c.startAPIServer(ctx, etcd, opts.APIServerFlags)
	}
	if err != nil {
		return fmt.Errorf("kube-apiserver: %w", err)
	}
	if c.dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.Client.Discovery()))
	c.provisioner = newProvisioner(c.Client)
	c.controlPlane.options = opts
	return c.startControllers(ctx, opts)
}

// Stop ends everything that the cluster started, newest first.
func (c *Cluster) Stop() {
	c.mu.Lock()
	stops := c.stops
	c.stops = nil
	c.mu.Unlock()
	for _, stop := range slices.Backward(stops) {
		stop()
	}
}

// Remove stops the cluster and deletes its Dir.
func (c *Cluster) Remove() error {
	c.Stop()
	return os.RemoveAll(c.Dir)
}

// onStop has the cluster's Stop call stop. The result calls it sooner; either
// way it runs once.
func (c *Cluster) onStop(stop func()) func() {
	stop = sync.OnceFunc(stop)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stops = append(c.stops, stop)
	return stop
}
