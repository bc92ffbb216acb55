// Package testca issues short-lived certificates for tests.
package testca

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Authority is a self-signed certificate authority.
type Authority struct {
	// File holds the authority's certificate.
	File string

	t    testing.TB
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

// New creates an authority whose files last as long as the test.
func New(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{t: t}
	a.cert = &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	a.key = a.newKey()
	a.File = a.sign(a.cert, a.key)
	return a
}

// Issue writes a certificate and key for a client or for a server on
// 127.0.0.1. Each alternative name is a URI or a DNS name.
func (a *Authority) Issue(commonName string, alternativeNames ...string) (certFile, keyFile string) {
	a.t.Helper()
	cert := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	for _, name := range alternativeNames {
		if uri, err := url.Parse(name); err == nil && uri.IsAbs() {
			cert.URIs = append(cert.URIs, uri)
		} else {
			cert.DNSNames = append(cert.DNSNames, name)
		}
	}
	key := a.newKey()
	der, err := x509.MarshalPKCS8PrivateKey(key)
	a.check(err)
	return a.sign(cert, key), a.write("PRIVATE KEY", der)
}

func (a *Authority) newKey() ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	a.check(err)
	return key
}

func (a *Authority) sign(cert *x509.Certificate, key ed25519.PrivateKey) string {
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Minute), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), a.key)
	a.check(err)
	return a.write("CERTIFICATE", der)
}

func (a *Authority) write(blockType string, der []byte) string {
	path := filepath.Join(a.t.TempDir(), "tls.pem")
	a.check(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}), 0o600))
	return path
}

func (a *Authority) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}
