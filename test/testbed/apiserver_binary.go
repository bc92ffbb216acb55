package testbed

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"slices"

	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/util/cert"
)

// execAPIServer is startAPIServer for a kube-apiserver binary, which may be of another version.
func (c *Cluster) execAPIServer(ctx context.Context, path, etcd string, extraFlags []string) error {
	token := rand.Text()
	flags, err := c.apiServerFlags(token)
	if err != nil {
		return err
	}
	c.controlPlane.address, err = FreeAddress(ctx)
	if err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(c.controlPlane.address)
	if err != nil {
		return err
	}
	if err := c.writeServingCertificate(host); err != nil {
		return err
	}
	if err := c.connect(token); err != nil {
		return err
	}
	serving := []string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + host,
		"--secure-port=" + port,
		"--tls-cert-file=" + c.certificate.CertFile,
		"--tls-private-key-file=" + c.certificate.KeyFile,
	}
	_, err = c.execPath(ctx, path, slices.Concat(flags, serving, extraFlags), c.apiServerReady)
	return err
}

func (c *Cluster) writeServingCertificate(host string) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	if err != nil {
		return err
	}
	c.certificate = serveroptions.CertKey{
		CertFile: filepath.Join(c.Dir, "apiserver.crt"),
		KeyFile:  filepath.Join(c.Dir, "apiserver.key"),
	}
	if err := os.WriteFile(c.certificate.CertFile, certificate, 0o600); err != nil {
		return err
	}
	return os.WriteFile(c.certificate.KeyFile, key, 0o600)
}
