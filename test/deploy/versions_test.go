package deploy

import (
	"context"
	"errors"
	"flag"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/clusterversion"
	"github.com/berth-sched/berth/test/testbed"
)

var apiServerFlag = flag.String("deploy.apiserver", "", "run this kube-apiserver binary, of an older version")

func TestOlderClusterSchedulesAPodWithAVolume(t *testing.T) {
	if *apiServerFlag == "" {
		t.Skip("`make test-older` runs this on an older API server")
	}
	c := useCluster(t)
	version, err := clusterversion.Read(t.Context(), c.Config)
	must(t, err)
	if version == engine.KubernetesVersion {
		t.Fatalf("%s is of version %s, which is not an older one", *apiServerFlag, version)
	}
	must(t, c.Create(t.Context(), testbed.StaticClass("local", storagev1.VolumeBindingWaitForFirstConsumer)))
	c.helm(t, "install", namespace, chart, "--set", patient, "--set", "scheduler.mode=enforce")
	c.issueCertificates(t)
	service := c.startService(t)
	scheduler := c.startScheduler(t, service)
	if !slices.Contains(scheduler.args, "--emulated-version="+version) {
		t.Errorf("the chart does not have the scheduler emulate %s: %q", version, scheduler.args)
	}

	must(t, c.Create(t.Context(), testbed.LocalVolume("data", "local", "n2")))
	c.createPodWithClaim(t, "data")
	c.awaitOnVolume(t, "data", "n2")
	requireServiceDecided(t, scheduler)

	berth, err := c.Binary(t.Context(), "berth")
	must(t, err)
	output, err := exec.CommandContext(t.Context(), berth, "explain", "data", "--kubeconfig", c.Kubeconfig).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "Kubernetes "+version) || strings.Contains(string(output), "Warning") {
		t.Errorf("explain does not simply answer as %s: %v\n%s", version, err, output)
	}
	scheduler.Stop()
	service.Stop()
	c.helm(t, "uninstall", namespace)
}

func TestChartFollowsTheClustersVersion(t *testing.T) {
	const betaPolicies = "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy"
	for _, c := range []struct {
		args []string
		// want is in the manifests or in the error, and emulations counts the flags.
		want       string
		emulations int
	}{
		{[]string{"v1.34.3"}, "--emulated-version=1.34", 1},
		{[]string{"v1.36.1-eks-4f2d"}, "--emulated-version=1.36", 1},
		{[]string{"v1.37.0"}, "--berth-mode", 0},
		{[]string{"v1.38.0"}, "--berth-mode", 0},
		{[]string{"v1.36.0", "--set=scheduler.extraArgs={--emulated-version=1.35}"}, "--emulated-version=1.35", 1},
		{[]string{"v1.33.5"}, "runs Kubernetes 1.33, and berth-scheduler needs 1.34", 0},
		{[]string{"v1.33.5", "--set=scheduler.enabled=false"}, "--listen", 0},
		{[]string{"v1.35.0", "--set=scheduler.adopt.enabled=true"}, "needs MutatingAdmissionPolicy", 0},
		{[]string{"v1.35.0", "--set=scheduler.adopt.enabled=true", betaPolicies}, "admissionregistration.k8s.io/v1beta1", 1},
	} {
		got, err := helm(t, append([]string{"template", namespace, chart, "--kube-version"}, c.args...)...)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || strings.Count(got, "--emulated-version") != c.emulations {
			t.Errorf("%q: want %q, and %d emulated versions:\n%s", c.args, c.want, c.emulations, got)
		}
	}
}

// posingAs returns the kubeconfig of a proxy that reports another version, and lacks some paths.
func (c cluster) posingAs(t *testing.T, minor string, missing ...string) string {
	t.Helper()
	proxy, err := c.StartProxy(func(apiServer http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch {
			case request.URL.Path == "/version":
				_, _ = io.WriteString(w, `{"major": "1", "minor": "`+minor+`"}`)
			case slices.ContainsFunc(missing, func(part string) bool { return strings.Contains(request.URL.Path, part) }):
				http.NotFound(w, request)
			default:
				apiServer.ServeHTTP(w, request)
			}
		})
	})
	must(t, err)
	t.Cleanup(proxy.Stop)
	return proxy.Kubeconfig
}

func TestSchedulerEmulatesAnOlderClusterUnasked(t *testing.T) {
	c := useCluster(t)
	service, err := c.StartService(t.Context(), testbed.ServiceOptions{})
	must(t, err)
	t.Cleanup(service.Stop)
	scheduler, err := c.ExecScheduler(t.Context(), testbed.SchedulerOptions{
		Endpoints:  []string{service.Address},
		Kubeconfig: c.posingAs(t, "35+", "devicetaintrules"),
	})
	must(t, err)
	t.Cleanup(scheduler.Stop)

	must(t, c.Create(t.Context(), testbed.Pod("web")))
	_, err = c.AwaitBound(t.Context(), "default", "web")
	must(t, err)
	cycles, err := scheduler.Cycles(t.Context())
	must(t, err)
	if cycles.Service == 0 || len(cycles.Standby) > 0 {
		t.Errorf("want the service to decide, and got %+v", cycles)
	}
}

func TestSchedulerRefusesAClusterThatItCannotServe(t *testing.T) {
	c := useCluster(t)
	binary, err := c.Binary(t.Context(), "berth-scheduler")
	must(t, err)
	for want, args := range map[string][]string{
		"runs Kubernetes 1.33, and the oldest":          {c.posingAs(t, "33")},
		"so pass --emulated-version=1.35":               {c.posingAs(t, "35"), "--emulated-version=1.36"},
		"needs resourceclaims of resource.k8s.io/v1":    {c.posingAs(t, "34", "resource.k8s.io")},
		"GenericWorkload needs podgroups of scheduling": {c.Kubeconfig, "--feature-gates=GenericWorkload=true"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		args = append([]string{"--secure-port=0", "--leader-elect=false", "--kubeconfig"}, args...)
		output, err := exec.CommandContext(ctx, binary, args...).CombinedOutput()
		cancel()
		exit, exited := errors.AsType[*exec.ExitError](err)
		if !exited || exit.ExitCode() != 1 || !strings.Contains(string(output), want) {
			t.Errorf("%q: got %v, want a refusal that says %q:\n%s", args, err, want, output)
		}
	}
}
