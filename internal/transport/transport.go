// Package transport holds what the service and its clients must agree on about
// a connection: mutual TLS, when plaintext is allowed, and HTTP/2 settings.
package transport

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/spf13/pflag"
)

// DefaultAddress is where the service listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7070"

const (
	// MaxRequestBytes is the largest message that the service accepts.
	MaxRequestBytes = 16 << 20

	// maxResponseBytes leaves room for a score breakdown of 100,000 nodes.
	maxResponseBytes = 64 << 20

	// Fixed windows spare each round trip the ping with which gRPC would
	// otherwise estimate the bandwidth.
	streamWindowBytes     = 1 << 20
	connectionWindowBytes = 16 << 20

	// A peer that is silent for pingAfter, and then ignores a ping for
	// pingTimeout, is gone. That ends its streams, and with them its assumptions.
	pingAfter   = 15 * time.Second
	pingTimeout = 15 * time.Second
)

// ErrPlaintext reports an attempt to do without TLS off loopback.
var ErrPlaintext = errors.New("plaintext is refused off loopback")

// allowPlaintext decides by the address as written, without resolving it, so
// that the answer cannot change between the check and the connection.
func allowPlaintext(address string, insecure bool, flagPrefix string) error {
	if insecure {
		return nil
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("want HOST:PORT: %w", err)
	}
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return fmt.Errorf("%q: %w: give %s, or --%sinsecure", address, ErrPlaintext, fileFlags(flagPrefix), flagPrefix)
}

func addFileFlags(fs *pflag.FlagSet, prefix, peer string, ca, cert, key *string) {
	fs.StringVar(ca, prefix+"tls-ca-file", *ca, "PEM bundle of the authorities that sign "+peer+". Reloaded on change.")
	fs.StringVar(cert, prefix+"tls-cert-file", *cert, "PEM certificate to present. Reloaded on change.")
	fs.StringVar(key, prefix+"tls-key-file", *key, "PEM private key of that certificate. Reloaded on change.")
}

func fileFlags(prefix string) string {
	return fmt.Sprintf("--%[1]stls-ca-file, --%[1]stls-cert-file and --%[1]stls-key-file", prefix)
}
