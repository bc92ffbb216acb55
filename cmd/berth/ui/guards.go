package ui

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Listen binds address, a HOST:PORT, which must be on loopback.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("want HOST:PORT: %w", err)
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%q is not on loopback, and the page names the pods of every namespace; "+
			"to reach it from elsewhere, forward its port with ssh -L", address)
	}
	if host == "localhost" {
		host = "127.0.0.1" // whatever a resolver would say
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// contentSecurityPolicy lets the page load only its own files, and turn no text into markup or code.
var contentSecurityPolicy = strings.Join([]string{
	"default-src 'none'",
	"script-src 'self'",
	"style-src 'self'",
	"img-src 'self'",
	"connect-src 'self'",
	"base-uri 'none'",
	"form-action 'none'",
	"frame-ancestors 'none'",
	"require-trusted-types-for 'script'",
	"trusted-types 'none'",
}, "; ")

func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// requireLoopbackHost stops a site that has pointed its own name at loopback. Any port will do, as after ssh -L.
func requireLoopbackHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := url.URL{Host: r.Host}
		if !isLoopback(address.Hostname()) {
			http.Error(w, "The Host must be localhost or a loopback address.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// requireSameOrigin stops other pages, even those on another port of this host.
func requireSameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		if origin != "" && origin != "http://"+r.Host {
			http.Error(w, "The Origin must be the page's own.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// requireToken stops the machine's other users. The token comes in a header, since a
// cookie would also go to every other port.
func requireToken(token string, next http.Handler) http.Handler {
	want := []byte("Bearer " + token)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := []byte(r.Header.Get("Authorization"))
		if token == "" || subtle.ConstantTimeCompare(got, want) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			newAnswer(w).fail(status.Error(codes.Unauthenticated, "open the address that berth ui printed, with its token"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
