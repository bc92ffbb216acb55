package testbed

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
)

// startAPIServer runs one in this process, and connects to it.
func (c *Cluster) startAPIServer(ctx context.Context, etcd string, extraFlags []string) error {
	token := rand.Text()
	flags, err := c.apiServerFlags(token)
	if err != nil {
		return err
	}
	c.controlPlane.apiServerFlags = slices.Concat(flags, extraFlags)
	c.controlPlane.address, err = FreeAddress(ctx)
	if err != nil {
		return err
	}
	opts, err := c.prepareAPIServer(ctx, etcd)
	if err != nil {
		return err
	}

	c.certificate = opts.SecureServing.ServerCert.CertKey
	if err := c.connect(token); err != nil {
		return err
	}
	return c.runAPIServer(ctx, opts)
}

// connect sets the cluster's Config, Client and Kubeconfig.
func (c *Cluster) connect(token string) error {
	certificate, err := os.ReadFile(c.certificate.CertFile)
	if err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + c.controlPlane.address,
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS:             -1,
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Kubeconfig, err = c.WriteKubeconfig(c.Config)
	return err
}

// prepareAPIServer listens, and makes a certificate unless there is one.
func (c *Cluster) prepareAPIServer(ctx context.Context, etcd string) (options.CompletedOptions, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.controlPlane.address)
	if err != nil {
		return options.CompletedOptions{}, err
	}
	c.onStop(func() { _ = listener.Close() }) // The server closes it too, if it gets to run.
	return apiServerOptions(ctx, listener, append([]string{"--etcd-servers=" + etcd}, c.controlPlane.apiServerFlags...))
}

func (c *Cluster) runAPIServer(ctx context.Context, opts options.CompletedOptions) error {
	// The default name can be registered only once in a process.
	name, err := cache.NewInformerName("kube-apiserver-" + rand.Text())
	if err != nil {
		return err
	}
	opts.InformerName = name
	server := c.spawn(func(ctx context.Context) error { return app.Run(ctx, opts) })
	c.controlPlane.apiServer = server
	// Stopped while its start-up hooks run, the server exits the whole process.
	return server.awaitReady(context.WithoutCancel(ctx), c.apiServerReady)
}

func (c *Cluster) apiServerReady(ctx context.Context) error {
	if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return err
	}
	_, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	return err
}

// apiServerFlags also writes the credentials that the flags name.
func (c *Cluster) apiServerFlags(adminToken string) ([]string, error) {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	keyFile, err := c.writeFile("service-account-*.key", key)
	if err != nil {
		return nil, err
	}
	tokenFile, err := c.writeFile("tokens-*.csv", []byte(adminToken+",admin,admin,system:masters\n"))
	if err != nil {
		return nil, err
	}
	return []string{
		"--cert-dir=" + filepath.Join(c.Dir, "apiserver"),
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", // Endpoints may not hold a loopback address.
		"--service-cluster-ip-range=10.0.0.0/16",
		"--authorization-mode=RBAC",
		"--token-auth-file=" + tokenFile,
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + keyFile,
		"--service-account-signing-key-file=" + keyFile,
		// Without this an open watch holds up the shutdown for a minute.
		"--shutdown-send-retry-after",
	}, nil
}

func apiServerOptions(ctx context.Context, listener net.Listener, args []string) (options.CompletedOptions, error) {
	opts := options.NewServerRunOptions()
	flags := pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	for _, set := range opts.Flags().FlagSets {
		flags.AddFlagSet(set)
	}
	if err := flags.Parse(args); err != nil {
		return options.CompletedOptions{}, err
	}
	if err := opts.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return options.CompletedOptions{}, err
	}
	opts.SecureServing.Listener = listener
	completed, err := opts.Complete(ctx)
	if err != nil {
		return options.CompletedOptions{}, err
	}
	return completed, errors.Join(completed.Validate()...)
}

// WriteKubeconfig saves the host, CA data and bearer token of config in Dir and
// returns the file's path. To act as a service account, pass a copy of the
// cluster's Config with that account's token.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	const name = "berth"
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return "", err
	}
	return c.writeFile("kubeconfig-*", content)
}

// writeFile makes a new private file in Dir, named as by os.CreateTemp.
func (c *Cluster) writeFile(pattern string, content []byte) (string, error) {
	file, err := os.CreateTemp(c.Dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}
