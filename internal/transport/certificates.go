package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"
	certutil "k8s.io/client-go/util/cert"
)

const warningInterval = 5 * time.Second

// certificateFiles name one side's certificate and the authorities that it trusts.
type certificateFiles struct{ ca, cert, key string }

func (f certificateFiles) given() bool { return f != certificateFiles{} }

// read returns credentials that suit either side of a connection.
func (f certificateFiles) read() (credentials.TransportCredentials, error) {
	authorities, err := certutil.NewPool(f.ca)
	if err != nil {
		return nil, fmt.Errorf("CA bundle: %w", err)
	}
	own, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return nil, fmt.Errorf("certificate %s with key %s: %w", f.cert, f.key, err)
	}
	return credentials.NewTLS(&tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{own},
		RootCAs:      authorities,
		ClientCAs:    authorities,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		// Every connection proves itself against the bundle as it is now.
		SessionTicketsDisabled: true,
	}), nil
}

// reloadingTLS reads its files again for each handshake. Connections are few
// and long-lived, so that is cheap, and unlike a watch it cannot miss a change.
type reloadingTLS struct {
	files certificateFiles
	log   *slog.Logger
	// Anyone who can connect can cause a warning, so each sort is spaced out.
	reloadWarning, handshakeWarning rate.Sometimes

	mu       sync.Mutex
	lastGood credentials.TransportCredentials
}

func newReloadingTLS(
	files certificateFiles, flagPrefix string, log *slog.Logger,
) (credentials.TransportCredentials, error) {
	if files.ca == "" || files.cert == "" || files.key == "" {
		return nil, fmt.Errorf("mutual TLS needs all of %s", fileFlags(flagPrefix))
	}
	creds, err := files.read()
	if err != nil {
		return nil, err
	}
	return &reloadingTLS{
		files:            files,
		log:              log,
		reloadWarning:    rate.Sometimes{Interval: warningInterval},
		handshakeWarning: rate.Sometimes{Interval: warningInterval},
		lastGood:         creds,
	}, nil
}

// current keeps the last good files in use while a rotation is half written.
func (r *reloadingTLS) current() credentials.TransportCredentials {
	r.mu.Lock()
	defer r.mu.Unlock()
	if creds, err := r.files.read(); err == nil {
		r.lastGood = creds
	} else {
		r.reloadWarning.Do(func() { r.log.Warn("Cannot reload the TLS files; keeping the previous ones", "error", err) })
	}
	return r.lastGood
}

func (r *reloadingTLS) ClientHandshake(
	ctx context.Context, authority string, conn net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	return r.current().ClientHandshake(ctx, authority, conn)
}

// ServerHandshake logs a refusal, since the client often sees only a reset connection.
func (r *reloadingTLS) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := r.current().ServerHandshake(conn)
	if err != nil && !errors.Is(err, io.EOF) { // EOF is a probe of the port
		r.handshakeWarning.Do(func() {
			r.log.Warn("TLS handshake failed", "peer", conn.RemoteAddr().String(), "error", err)
		})
	}
	return secured, info, err
}

func (r *reloadingTLS) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (r *reloadingTLS) Clone() credentials.TransportCredentials { return r }

func (r *reloadingTLS) OverrideServerName(string) error { return errors.ErrUnsupported }
