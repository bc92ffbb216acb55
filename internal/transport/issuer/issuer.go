// Package issuer is a small certificate authority for the service and its
// clients. It works on the data of Secrets, and changes only what is due.
//
// Secrets reach their pods at different times, so no renewal may depend on
// another having arrived. A new authority therefore joins every bundle about a
// year before it signs anything, and an old one leaves only once it has expired.
package issuer

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

const (
	// lifetime is that of a holder's certificate. An authority's is ten years.
	lifetime    = 365 * 24 * time.Hour
	renewBefore = lifetime / 3
	// clockSkew lets a node whose clock is behind accept a new certificate.
	clockSkew = time.Hour
)

// Data is the data of a Secret.
type Data = map[string][]byte

// Issuer signs certificates.
type Issuer struct {
	// signer is the oldest authority that will outlive what it signs.
	signer tls.Certificate
	bundle []byte
	roots  *x509.CertPool
}

// Open reads the authorities in stored, which may be empty, drops expired ones
// and adds one if it is time. Store the returned data before using the Issuer.
func Open(stored Data) (*Issuer, Data, error) {
	kept := Data{}
	var authorities []tls.Certificate
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		authority, err := readAuthority(stored[name])
		if err != nil {
			return nil, nil, fmt.Errorf("entry %q is not a CA certificate with its key: %w", name, err)
		}
		if outlives(authority, 0) {
			kept[name] = stored[name]
			authorities = append(authorities, authority)
		}
	}
	if !slices.ContainsFunc(authorities, func(a tls.Certificate) bool { return outlives(a, 2*lifetime) }) {
		name, entry, err := newAuthority()
		if err != nil {
			return nil, nil, err
		}
		kept[name] = entry
		return Open(kept)
	}

	slices.SortStableFunc(authorities, func(a, b tls.Certificate) int { return a.Leaf.NotAfter.Compare(b.Leaf.NotAfter) })
	issuer := &Issuer{roots: x509.NewCertPool()}
	var certificates []*x509.Certificate
	for _, authority := range authorities {
		issuer.roots.AddCert(authority.Leaf)
		certificates = append(certificates, authority.Leaf)
		if issuer.signer.Leaf == nil && outlives(authority, lifetime) {
			issuer.signer = authority
		}
	}
	var err error
	issuer.bundle, err = certutil.EncodeCertificates(certificates...)
	return issuer, kept, err
}

func outlives(certificate tls.Certificate, d time.Duration) bool {
	return time.Until(certificate.Leaf.NotAfter) > d
}

func readAuthority(entry []byte) (tls.Certificate, error) {
	authority, err := tls.X509KeyPair(entry, entry)
	if err == nil && !authority.Leaf.IsCA {
		err = errors.New("it may not sign certificates")
	}
	return authority, err
}

// newAuthority returns a Secret's entry that holds both certificate and key.
func newAuthority() (name string, entry []byte, err error) {
	key, keyPEM, err := newKey()
	if err != nil {
		return "", nil, err
	}
	name = "berth-ca-" + time.Now().UTC().Format("20060102-150405")
	config := certutil.Config{CommonName: name, NotBefore: time.Now().Add(-clockSkew)}
	certificate, err := certutil.NewSelfSignedCACert(config, key)
	if err != nil {
		return "", nil, err
	}
	certificatePEM, err := certutil.EncodeCertificates(certificate)
	return name + ".pem", append(certificatePEM, keyPEM...), err
}
