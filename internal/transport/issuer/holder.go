package issuer

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// BundleKey is the entry with the trusted authorities, beside tls.crt and tls.key.
const BundleKey = "ca.crt"

// Holder is whom a certificate is for. It suits one side of a connection only,
// so that a reader cannot pose as the service.
type Holder struct {
	name  string
	usage x509.ExtKeyUsage
}

// Server is a service that clients reach under a DNS name.
func Server(dnsName string) Holder { return Holder{dnsName, x509.ExtKeyUsageServerAuth} }

// Client is a caller with a common name.
func Client(commonName string) Holder { return Holder{commonName, x509.ExtKeyUsageClientAuth} }

// Renew returns stored with the current bundle, and with a new certificate and
// key unless those that it has are sound and far from expiry.
func (i *Issuer) Renew(stored Data, holder Holder) (Data, error) {
	renewed := Data{}
	maps.Copy(renewed, stored)
	renewed[BundleKey] = i.bundle
	if i.stillGood(stored, holder) {
		return renewed, nil
	}

	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		NotBefore:   time.Now().Add(-clockSkew),
		NotAfter:    time.Now().Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{holder.usage},
	}
	if holder.usage == x509.ExtKeyUsageServerAuth {
		template.DNSNames = []string{holder.name}
	} else {
		template.Subject = pkix.Name{CommonName: holder.name}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, i.signer.Leaf, key.Public(), i.signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	renewed[corev1.TLSCertKey] = pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
	renewed[corev1.TLSPrivateKeyKey] = keyPEM
	return renewed, nil
}

func (i *Issuer) stillGood(stored Data, holder Holder) bool {
	pair, err := tls.X509KeyPair(stored[corev1.TLSCertKey], stored[corev1.TLSPrivateKeyKey])
	if err != nil || !outlives(pair, renewBefore) {
		return false
	}
	options := x509.VerifyOptions{Roots: i.roots, KeyUsages: []x509.ExtKeyUsage{holder.usage}}
	if _, err := pair.Leaf.Verify(options); err != nil {
		return false
	}
	if holder.usage == x509.ExtKeyUsageServerAuth {
		return pair.Leaf.VerifyHostname(holder.name) == nil
	}
	return pair.Leaf.Subject.CommonName == holder.name
}

func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return key, keyPEM, err
}
