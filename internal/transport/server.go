package transport

import (
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
)

// handshakeTimeout also bounds how long a silent connection can delay shutdown.
const handshakeTimeout = 10 * time.Second

// ServerOptions say how the service accepts connections. The zero value speaks
// plaintext, on loopback only.
type ServerOptions struct {
	// CAFile, CertFile and KeyFile turn on mutual TLS. Give all three or none.
	CAFile, CertFile, KeyFile string
	// Insecure allows plaintext off loopback. It never weakens TLS.
	Insecure bool
}

// AddFlags registers the options.
func (o *ServerOptions) AddFlags(fs *pflag.FlagSet) {
	addFileFlags(fs, "", "clients' certificates", &o.CAFile, &o.CertFile, &o.KeyFile)
	fs.BoolVar(&o.Insecure, "insecure", o.Insecure,
		"Allow plaintext off loopback. Whoever can connect can then read the cluster's state and act as a scheduler.")
}

// TLS reports whether clients must present a certificate.
func (o ServerOptions) TLS() bool { return o.files().given() }

func (o ServerOptions) files() certificateFiles {
	return certificateFiles{ca: o.CAFile, cert: o.CertFile, key: o.KeyFile}
}

// Listen binds address, a HOST:PORT, if the options allow serving on it.
func (o ServerOptions) Listen(ctx context.Context, address string) (net.Listener, error) {
	if err := o.permit(address); err != nil {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

func (o ServerOptions) permit(address string) error {
	if o.TLS() {
		return nil
	}
	return allowPlaintext(address, o.Insecure, "")
}

// NewServer returns a gRPC server that may serve on address.
func (o ServerOptions) NewServer(address net.Addr, log *slog.Logger, extra ...grpc.ServerOption) (*grpc.Server, error) {
	if err := o.permit(address.String()); err != nil {
		return nil, err
	}
	options := []grpc.ServerOption{
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(MaxRequestBytes),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 3, PermitWithoutStream: true}),
	}
	if o.TLS() {
		creds, err := newReloadingTLS(o.files(), "", log)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.Creds(creds))
	}
	return grpc.NewServer(append(options, extra...)...), nil
}

// PeerNames returns the common name and the DNS and URI alternative names in
// the caller's verified certificate. A plaintext caller has none.
func PeerNames(ctx context.Context) []string {
	caller, ok := peer.FromContext(ctx)
	if !ok {
		return nil
	}
	info, ok := caller.AuthInfo.(credentials.TLSInfo)
	if !ok || len(info.State.VerifiedChains) == 0 {
		return nil
	}
	leaf := info.State.VerifiedChains[0][0]
	var names []string
	if leaf.Subject.CommonName != "" {
		names = append(names, leaf.Subject.CommonName)
	}
	names = append(names, leaf.DNSNames...)
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	return names
}
