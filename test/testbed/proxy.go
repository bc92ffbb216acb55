package testbed

import (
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
	// Stop cuts every connection and closes the proxy.
	Stop func()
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

	server := httptest.NewUnstartedServer(intercept(forward))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = forward.ErrorLog
	server.StartTLS()
	proxy := &Proxy{Stop: c.onStop(func() {
		_ = server.Config.Close() // Close alone would wait for watches to end.
		server.Close()
	})}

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
