package transport

import (
	"log/slog"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// ClientOptions say how to reach the service. The zero value speaks plaintext,
// to loopback only.
type ClientOptions struct {
	// CAFile, CertFile and KeyFile turn on mutual TLS. Give all three or none.
	CAFile, CertFile, KeyFile string
	// ServerName is the name that the service's certificate must hold. Empty
	// means the endpoint's host.
	ServerName string
	// Insecure allows plaintext off loopback. It never weakens TLS.
	Insecure bool

	flagPrefix string // so that errors name the flags as the user knows them
}

// AddFlags registers the options, each flag's name starting with prefix, such
// as "" or "berth-".
func (o *ClientOptions) AddFlags(fs *pflag.FlagSet, prefix string) {
	o.flagPrefix = prefix
	addFileFlags(fs, prefix, "the Berth service's certificate", &o.CAFile, &o.CertFile, &o.KeyFile)
	fs.StringVar(&o.ServerName, prefix+"tls-server-name", o.ServerName,
		"Name to expect in the Berth service's certificate, if not the endpoint's host.")
	fs.BoolVar(&o.Insecure, prefix+"insecure", o.Insecure, "Allow plaintext to a Berth service that is not on loopback.")
}

// Dial prepares a connection to endpoint, a HOST:PORT. Like grpc.NewClient, it
// does not wait for the service. Extra options override its own.
func (o ClientOptions) Dial(endpoint string, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	creds, err := o.credentials(endpoint)
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(creds),
		grpc.WithStaticStreamWindowSize(streamWindowBytes),
		grpc.WithStaticConnWindowSize(connectionWindowBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseBytes)),
		// Otherwise connecting waits for a DNS TXT record that nobody publishes.
		grpc.WithDisableServiceConfig(),
	}
	if o.ServerName != "" {
		options = append(options, grpc.WithAuthority(o.ServerName))
	}
	return grpc.NewClient(endpoint, append(options, extra...)...)
}

func (o ClientOptions) credentials(endpoint string) (credentials.TransportCredentials, error) {
	files := certificateFiles{ca: o.CAFile, cert: o.CertFile, key: o.KeyFile}
	if !files.given() {
		if err := allowPlaintext(endpoint, o.Insecure, o.flagPrefix); err != nil {
			return nil, err
		}
		return insecure.NewCredentials(), nil
	}
	return newReloadingTLS(files, o.flagPrefix, slog.Default())
}
