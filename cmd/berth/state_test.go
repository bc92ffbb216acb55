package main

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/berth-sched/berth/internal/kinds"
)

// idToken is an unsigned JWT. A client reads only its expiry.
func idToken(expiry time.Time) string {
	claims := fmt.Appendf(nil, `{"exp": %d}`, expiry.Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".unsigned"
}

// listAt answers for a cluster that holds only the namespace "shop".
func listAt(urlPath string) string {
	for _, info := range kinds.All {
		if info.Resource.Resource != path.Base(urlPath) {
			continue
		}
		items := ""
		if info.Kind == kinds.Namespace {
			items = `{"metadata": {"name": "shop"}}`
		}
		return fmt.Sprintf(`{"apiVersion": %q, "kind": "%sList", "metadata": {"resourceVersion": "1"}, "items": [%s]}`,
			info.Resource.GroupVersion(), info.Kind, items)
	}
	return "{}"
}

func TestAKubeconfigWithAnOIDCProvider(t *testing.T) {
	expired := idToken(time.Now().Add(-time.Hour))
	fresh := idToken(time.Now().Add(time.Hour))

	// One server is both the identity provider and the API server.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var body string
		switch {
		case r.URL.Path == "/.well-known/openid-configuration":
			body = fmt.Sprintf(`{"token_endpoint": "https://%s/token"}`, r.Host)
		case r.URL.Path == "/token":
			body = fmt.Sprintf(`{"access_token": "unused", "id_token": %q}`, fresh)
		case r.Header.Get("Authorization") != "Bearer "+fresh:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			body = listAt(r.URL.Path)
		}
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	kubeconfig := writeFile(t, fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %[1]q, certificate-authority-data: %[2]q}}]
users:
- name: test
  user:
    auth-provider:
      name: oidc
      config:
        idp-issuer-url: %[1]q
        idp-certificate-authority-data: %[2]q
        client-id: berth
        id-token: %[3]q
        refresh-token: refresh
`, server.URL, base64.StdEncoding.EncodeToString(ca), expired))

	got := berth(t, "", "snapshot", "--kubeconfig", kubeconfig, "--request-timeout", "30s")
	if got.status != 0 || !strings.Contains(got.stdout, "name: shop") {
		t.Fatalf("got %+v", got)
	}
	if !strings.Contains(readFile(t, kubeconfig), fresh) {
		t.Error("the refreshed token was not saved in the kubeconfig")
	}
}
