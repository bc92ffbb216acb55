// Package stock serves kube-scheduler's own plugins to test/parity. It compiles
// against whichever version of Kubernetes the importing module requires, so it
// names no type that moved between them.
package stock

import (
	"flag"
	"io"
	"log"
	"net/rpc"
	"os"
	"sync"

	"github.com/go-logr/logr"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/component-base/version"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/berth-sched/berth/test/oracles/wire"
)

// Nominees holds nominated pods by node.
type Nominees map[string][]fwk.PodInfo

// Options returns those of a framework's options whose types depend on the version.
type Options func(Nominees, storagelisters.CSINodeLister) []frameworkruntime.Option

// Serve answers calls on standard input and output until the input ends.
func Serve(options Options) {
	flag.Func("feature-gates", "As kube-scheduler's.", utilfeature.DefaultMutableFeatureGate.Set)
	flag.Parse()
	klog.SetLogger(logr.Discard())
	metrics.Register()
	server := rpc.NewServer()
	if err := server.Register(&Oracle{options: options, sessions: map[int]*session{}}); err != nil {
		log.Fatal(err)
	}
	server.ServeConn(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout})
}

// Oracle has a method for each call. Sessions may run side by side, each with one call at a time.
type Oracle struct {
	options Options

	mu       sync.Mutex
	sessions map[int]*session
	opened   int
}

// Identify says which kube-scheduler this is.
func (*Oracle) Identify(_ wire.None, reply *wire.Identity) error {
	reply.Version = version.DefaultKubeBinaryVersion
	reply.Gates = map[string]bool{}
	for name := range utilfeature.DefaultMutableFeatureGate.GetAll() {
		reply.Gates[string(name)] = utilfeature.DefaultFeatureGate.Enabled(name)
	}
	return nil
}

// Open starts a session.
func (o *Oracle) Open(request wire.Open, number *int) error {
	s, err := newSession(request, o.options)
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.opened++
	o.sessions[o.opened] = s
	*number = o.opened
	return nil
}

// Close ends a session.
func (o *Oracle) Close(number int, _ *wire.None) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sessions[number].stop()
	delete(o.sessions, number)
	return nil
}

func (o *Oracle) session(number int) *session {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sessions[number]
}

// must is for calls that only a fault in the test itself can fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
