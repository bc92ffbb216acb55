package testbed

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

// Proxy stands between the API server and a component that is given its
// Kubeconfig, so that a test can delay, fail or race that component's requests.
type Proxy struct {
	Kubeconfig string

	cluster *Cluster
	handler http.Handler
	address string
	stop    func()
}

// Stop cuts every connection, and refuses new ones as a stopped API server does.
func (p *Proxy) Stop() { p.stop() }

// Restart serves again after Stop, at the same address.
func (p *Proxy) Restart(ctx context.Context) error {
	_, err := p.listen(ctx)
	return err
}

func (p *Proxy) listen(ctx context.Context) (*httptest.Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	server := &httptest.Server{
		Listener:    listener,
		EnableHTTP2: true,
		Config: &http.Server{
			Handler:           p.handler,
			ErrorLog:          klog.NewStandardLogger("WARNING"),
			ReadHeaderTimeout: patience,
		},
	}
	server.StartTLS()
	p.stop = p.cluster.onStop(func() {
		_ = server.Config.Close() // Close alone would wait for watches to end.
		server.Close()
	})
	return server, nil
}

// StartProxy sends each request through intercept's handler, which is given the
// one that forwards to the API server.
func (c *Cluster) StartProxy(intercept func(apiServer http.Handler) http.Handler) (*Proxy, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = klog.NewStandardLogger("WARNING")
	// The proxy lends no credentials: callers bring their own.
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return nil, err
	}

	address, err := FreeAddress(context.Background())
	if err != nil {
		return nil, err
	}
	proxy := &Proxy{cluster: c, handler: intercept(forward), address: address}
	server, err := proxy.listen(context.Background())
	if err != nil {
		return nil, err
	}

	config := rest.CopyConfig(c.Config)
	config.Host = server.URL
	config.CAData, err = cert.EncodeCertificates(server.Certificate())
	if err != nil {
		return nil, err
	}
	proxy.Kubeconfig, err = c.WriteKubeconfig(config)
	if err != nil {
		return nil, err
	}
	return proxy, nil
}
