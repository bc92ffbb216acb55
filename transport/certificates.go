package transport

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"

	certutil "k8s.io/client-go/util/cert"
)

// certificateFiles name one side's certificate and the authorities that it trusts.
type certificateFiles struct{ ca, cert, key string }

func (f certificateFiles) given() bool { return f != certificateFiles{} }

// read returns a configuration that suits either side of a connection.
func (f certificateFiles) read() (*tls.Config, error) {
	authorities, err := certutil.NewPool(f.ca)
	if err != nil {
		return nil, fmt.Errorf("CA bundle: %w", err)
	}
	own, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return nil, fmt.Errorf("certificate %s with key %s: %w", f.cert, f.key, err)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{own},
		RootCAs:      authorities,
		ClientCAs:    authorities,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		// Every connection proves itself against the bundle as it is now.
		SessionTicketsDisabled: true,
	}, nil
}

// certificates reads its files again for each handshake. Connections are few
// and long-lived, so that is cheap, and unlike a watch it cannot miss a change.
type certificates struct {
	files certificateFiles
	log   *slog.Logger

	mu       sync.Mutex
	lastGood *tls.Config
}

func loadCertificates(files certificateFiles, flagPrefix string, log *slog.Logger) (*certificates, error) {
	if files.ca == "" || files.cert == "" || files.key == "" {
		return nil, fmt.Errorf("mutual TLS needs all of %s", fileFlags(flagPrefix))
	}
	config, err := files.read()
	if err != nil {
		return nil, err
	}
	return &certificates{files: files, log: log, lastGood: config}, nil
}

// current keeps the last good files in use while a rotation is half written.
func (c *certificates) current() *tls.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	config, err := c.files.read()
	if err != nil {
		c.log.Warn("Cannot reload the TLS files; keeping the previous ones", "error", err)
		return c.lastGood
	}
	c.lastGood = config
	return config
}
