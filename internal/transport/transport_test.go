package transport

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/internal/transport/testca"
)

func serve(t *testing.T, options ServerOptions) string {
	t.Helper()
	listener, err := options.Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, err := options.NewServer(listener.Addr(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func dial(t *testing.T, options ClientOptions, address string) *grpc.ClientConn {
	t.Helper()
	conn, err := options.Dial(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func expect(t *testing.T, what string, conn *grpc.ClientConn, want codes.Code, options ...grpc.CallOption) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, options...)
	if status.Code(err) != want {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func client(t *testing.T, trusted, issuer *testca.Authority) ClientOptions {
	cert, key := issuer.Issue("client")
	return ClientOptions{CAFile: copyOf(t, trusted.File), CertFile: cert, KeyFile: key}
}

func service(t *testing.T, ca *testca.Authority) ServerOptions {
	cert, key := ca.Issue("service", "berth.example")
	return ServerOptions{CAFile: copyOf(t, ca.File), CertFile: cert, KeyFile: key}
}

func copyOf(t *testing.T, source string) string {
	path := t.TempDir() + "/copy.pem"
	overwrite(t, path, source)
	return path
}

func overwrite(t *testing.T, path, source string) {
	t.Helper()
	data, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// Nothing here binds or connects: both sides decide by the address alone.
func TestPlaintextOnlyOnLoopback(t *testing.T) {
	for address, loopback := range map[string]bool{
		"127.0.0.1:7070": true, "[::1]:7070": true, "localhost:7070": true,
		":7070": false, "0.0.0.0:7070": false, "[::]:7070": false, "192.0.2.1:7070": false, "localhost.example:7070": false,
	} {
		for _, insecure := range []bool{false, true} {
			serverErr := (&ServerOptions{Insecure: insecure}).permit(address)
			_, clientErr := (&ClientOptions{Insecure: insecure}).credentials(address)
			var want error
			if !loopback && !insecure {
				want = ErrPlaintext
			}
			if !errors.Is(serverErr, want) || !errors.Is(clientErr, want) {
				t.Errorf("%s, insecure %t: server %v, client %v, want %v", address, insecure, serverErr, clientErr, want)
			}
		}
	}
	if _, err := new(ServerOptions).NewServer(&net.TCPAddr{IP: net.IPv4zero}, nil); !errors.Is(err, ErrPlaintext) {
		t.Errorf("NewServer: got %v, want %v", err, ErrPlaintext)
	}
}

func TestBadFilesAreRefusedAtStart(t *testing.T) {
	ca := testca.New(t)
	cert, key := ca.Issue("one")
	_, otherKey := ca.Issue("another")
	for want, args := range map[string][]string{
		"needs all of --berth-tls-ca-file": {"--berth-tls-cert-file", cert, "--berth-tls-key-file", key, "--berth-insecure"},
		"missing.pem":                      {"--berth-tls-cert-file", cert, "--berth-tls-key-file", key, "--berth-tls-ca-file", "missing.pem"},
		"does not match":                   {"--berth-tls-cert-file", cert, "--berth-tls-key-file", otherKey, "--berth-tls-ca-file", ca.File},
	} {
		var options ClientOptions
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		options.AddFlags(flags, "berth-")
		if err := flags.Parse(args); err != nil {
			t.Fatal(err)
		}
		if _, err := options.credentials(DefaultAddress); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestBothSidesAreVerified(t *testing.T) {
	ca, stranger := testca.New(t), testca.New(t)
	address := serve(t, service(t, ca))
	named := func(name string) ClientOptions {
		options := client(t, ca, ca)
		options.ServerName = name
		return options
	}
	expect(t, "trusted", dial(t, client(t, ca, ca), address), codes.OK)
	expect(t, "right server name", dial(t, named("berth.example"), address), codes.OK)
	expect(t, "wrong server name", dial(t, named("other.example"), address), codes.Unavailable)
	expect(t, "untrusted client", dial(t, client(t, ca, stranger), address), codes.Unavailable)
	expect(t, "untrusted service", dial(t, client(t, stranger, ca), address), codes.Unavailable)
	expect(t, "plaintext client", dial(t, ClientOptions{}, address), codes.Unavailable)
}

func TestServiceReloadsItsFiles(t *testing.T) {
	before, after := testca.New(t), testca.New(t)
	live, next := service(t, before), service(t, after)
	address := serve(t, live)
	expect(t, "new authority, before rotation", dial(t, client(t, after, after), address), codes.Unavailable)

	overwrite(t, live.CertFile, next.CertFile)
	expect(t, "old authority, while the key does not match", dial(t, client(t, before, before), address), codes.OK)

	overwrite(t, live.KeyFile, next.KeyFile)
	overwrite(t, live.CAFile, next.CAFile)
	expect(t, "new authority", dial(t, client(t, after, after), address), codes.OK)
	expect(t, "retired authority", dial(t, client(t, after, before), address), codes.Unavailable)
}

func TestClientReloadsItsFiles(t *testing.T) {
	before, after := testca.New(t), testca.New(t)
	live, next := client(t, before, before), client(t, after, after)
	conn := dial(t, live, serve(t, service(t, after)))
	expect(t, "before rotation", conn, codes.Unavailable)

	overwrite(t, live.CAFile, next.CAFile)
	overwrite(t, live.CertFile, next.CertFile)
	overwrite(t, live.KeyFile, next.KeyFile)
	expect(t, "after rotation", conn, codes.OK, grpc.WaitForReady(true))
}
