package deploy

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/component-base/version"

	"github.com/berth-sched/berth/test/testbed"
)

func TestSchedulerTakesEveryFormOfVersion(t *testing.T) {
	binary, err := controlPlane.Binary(t.Context(), "berth-scheduler")
	must(t, err)
	output := func(args ...string) string {
		t.Helper()
		text, err := exec.CommandContext(t.Context(), binary, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v\n%s", args, err, text)
		}
		return string(text)
	}

	for _, flag := range []string{"--version", "--version=true"} {
		if got := output(flag); !strings.HasPrefix(got, "berth-scheduler ") {
			t.Errorf("%s prints %q", flag, got)
		}
	}

	raw := output("--version=raw")
	found := regexp.MustCompile(`GitVersion:"(v` + version.DefaultKubeBinaryVersion + `\.\d+)"`).FindStringSubmatch(raw)
	if found == nil {
		t.Fatalf("--version=raw lacks Kubernetes' version: %s", raw)
	}

	custom := found[1] + "-custom.1"
	if got := output("--version="+custom, "--version=raw"); !strings.Contains(got, custom) {
		t.Errorf("--version=%s does not change the reported version: %s", custom, got)
	}
}

// checkReportedFlags looks for --config, which berth-scheduler hides from kube-scheduler as it starts.
func (c cluster) checkReportedFlags(t *testing.T, scheduler *pod) {
	t.Helper()
	action := *scheduler.container.ReadinessProbe.HTTPGet
	action.Path = "/flagz"
	status, flags, err := send(t.Context(), http.MethodGet, scheduler.url(&action), c.Config.BearerToken)
	must(t, err)
	if status != http.StatusOK || !strings.Contains(string(flags), scheduler.mounts["config"]+"/config.yaml") {
		t.Errorf("/flagz has status %d, and lacks the configuration file:\n%s", status, flags)
	}
}

func TestSchedulerTakesAnOIDCKubeconfig(t *testing.T) {
	c := useCluster(t)
	service, err := c.StartService(t.Context(), testbed.ServiceOptions{})
	must(t, err)
	t.Cleanup(service.Stop)
	scheduler, err := c.ExecScheduler(t.Context(), testbed.SchedulerOptions{
		Endpoints:  []string{service.Address},
		Kubeconfig: c.oidcKubeconfig(t),
	})
	must(t, err)
	t.Cleanup(scheduler.Stop)

	must(t, c.Create(t.Context(), testbed.Pod("web")))
	_, err = c.AwaitBound(t.Context(), metav1.NamespaceDefault, "web")
	must(t, err)
	cycles, err := scheduler.Cycles(t.Context())
	must(t, err)
	if cycles.Service == 0 || len(cycles.Standby) > 0 {
		t.Errorf("want the service to decide, and got %+v", cycles)
	}
}

// oidcKubeconfig leads to a proxy that admits only the kubeconfig's ID token. The
// token outlasts the test, so the client never calls its issuer.
func (c cluster) oidcKubeconfig(t *testing.T) string {
	t.Helper()
	claims := fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(time.Hour).Unix())
	idToken := "header." + base64.RawURLEncoding.EncodeToString(claims) + ".signature"

	proxy, err := c.StartProxy(func(apiServer http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.Header.Get("Authorization") != "Bearer "+idToken {
				http.Error(w, "want the ID token", http.StatusUnauthorized)
				return
			}
			request.Header.Set("Authorization", "Bearer "+c.Config.BearerToken)
			apiServer.ServeHTTP(w, request)
		})
	})
	must(t, err)
	t.Cleanup(proxy.Stop)

	config, err := clientcmd.LoadFromFile(proxy.Kubeconfig)
	must(t, err)
	current := config.Contexts[config.CurrentContext]
	config.AuthInfos[current.AuthInfo] = &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
		Name: "oidc",
		Config: map[string]string{
			"idp-issuer-url": config.Clusters[current.Cluster].Server,
			"client-id":      "berth",
			"id-token":       idToken,
		},
	}}
	must(t, clientcmd.WriteToFile(*config, proxy.Kubeconfig))
	return proxy.Kubeconfig
}
