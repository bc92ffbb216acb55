package ui

import (
	"net/http"
	"net/netip"
	"regexp"
	"testing"
)

// FuzzGuards checks that a call reaches the service only with the token, a loopback host and the page's own origin.
func FuzzGuards(f *testing.F) {
	for _, host := range []string{"127.0.0.1:7080", "[::1]:1", "localhost", "localhost.example.test", "example.test:localhost"} {
		f.Add(host, "http://"+host, "Bearer "+testToken)
		f.Add(host, "", "Bearer ")
	}
	hostname := regexp.MustCompile(`^(?:\[(.*)\]|(.*?))(?::\d*)?$`)
	f.Fuzz(func(t *testing.T, host, origin, authorization string) {
		request := pageRequest("/api/rpc/ListPending", "{}")
		request.Host = host
		request.Header.Set("Origin", origin)
		request.Header.Set("Authorization", authorization)
		response, calls := serve(request)
		if calls == 0 {
			if response.Code != http.StatusForbidden && response.Code != http.StatusUnauthorized {
				t.Errorf("refused with status %d", response.Code)
			}
			return
		}
		name := hostname.ReplaceAllString(host, "$1$2")
		address, _ := netip.ParseAddr(name)
		onLoopback := name == "localhost" || address.Unmap().IsLoopback()
		if !onLoopback || origin != "" && origin != "http://"+host || authorization != "Bearer "+testToken {
			t.Errorf("host %q, origin %q and authorization %q are let in", host, origin, authorization)
		}
	})
}
