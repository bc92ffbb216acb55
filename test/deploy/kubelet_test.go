package deploy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/test/testbed"
)

// pod is one of the chart's pods, run as a process. Its mounts are temporary
// folders, its ports are on loopback, and its account's token is in a kubeconfig.
type pod struct {
	testbed.Component
	container  corev1.Container
	binary     string
	args       []string
	kubeconfig string
	mounts     map[string]string // folders, by volume name
	addresses  map[string]string // by port name
	// scrapeToken is what a scraper of this pod sends, if anything.
	scrapeToken string
}

// prepare has the API server admit a pod of the template, and sets up what a kubelet would.
func (c cluster) prepare(t *testing.T, template corev1.PodTemplateSpec) *pod {
	t.Helper()
	template.GenerateName = "replica-"
	admitted, err := c.admit(t.Context(), namespace, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	must(t, err)
	if admitted.Spec.SchedulerName != c.scheduledBy {
		t.Errorf("one of Berth's own pods would wait for the scheduler %q", admitted.Spec.SchedulerName)
	}

	p := &pod{container: admitted.Spec.Containers[0], mounts: map[string]string{}, addresses: map[string]string{}}
	p.binary, _, _ = strings.Cut(path.Base(p.container.Image), ":")
	p.kubeconfig, err = c.WriteKubeconfig(c.account(t, admitted.Spec.ServiceAccountName))
	must(t, err)
	for _, volume := range admitted.Spec.Volumes {
		p.mounts[volume.Name] = t.TempDir()
		c.project(t, volume.VolumeSource, p.mounts[volume.Name])
	}
	var replacements []string
	for _, mount := range p.container.VolumeMounts {
		replacements = append(replacements, "="+mount.MountPath+"/", "="+p.mounts[mount.Name]+"/")
	}
	for _, port := range p.container.Ports {
		address, err := testbed.FreeAddress(t.Context())
		must(t, err)
		_, free, err := net.SplitHostPort(address)
		must(t, err)
		p.addresses[port.Name] = address
		number := strconv.Itoa(int(port.ContainerPort))
		replacements = append(replacements, "listen=:"+number, "listen="+address, "port="+number, "port="+free)
	}
	for _, arg := range p.container.Args {
		p.args = append(p.args, strings.NewReplacer(replacements...).Replace(arg))
	}
	return p
}

// admit returns the pod as the API server would store it.
func (c cluster) admit(ctx context.Context, namespace string, pod *corev1.Pod) (*corev1.Pod, error) {
	pod.Namespace = namespace
	return c.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (c cluster) account(t *testing.T, name string) *rest.Config {
	t.Helper()
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).
		CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)
	config := rest.CopyConfig(c.Config)
	config.BearerToken = token.Status.Token
	return config
}

func (c cluster) project(t *testing.T, source corev1.VolumeSource, dir string) {
	t.Helper()
	if source.Projected != nil { // The account's token, which the pod gets in a kubeconfig instead.
		return
	}
	if source.ConfigMap != nil {
		configMap, err := c.Client.CoreV1().ConfigMaps(namespace).
			Get(t.Context(), source.ConfigMap.Name, metav1.GetOptions{})
		must(t, err)
		for name, content := range configMap.Data {
			writeFile(t, dir, name, []byte(content))
		}
		return
	}
	data := c.secrets(t)[source.Secret.SecretName]
	for _, item := range source.Secret.Items {
		if data[item.Key] == nil {
			t.Fatalf("the Secret %s has no %s", source.Secret.SecretName, item.Key)
		}
		writeFile(t, dir, item.Path, data[item.Key])
	}
}

// job returns the command of a Job's pod.
func (c cluster) job(t *testing.T, template corev1.PodTemplateSpec) *exec.Cmd {
	t.Helper()
	p := c.prepare(t, template)
	binary, err := c.Binary(t.Context(), p.binary)
	must(t, err)
	return exec.CommandContext(t.Context(), binary, append(p.args, "--kubeconfig="+p.kubeconfig)...)
}

func (c cluster) replica(t *testing.T, deployment string) *pod {
	t.Helper()
	found, err := c.Client.AppsV1().Deployments(namespace).Get(t.Context(), deployment, metav1.GetOptions{})
	must(t, err)
	return c.prepare(t, found.Spec.Template)
}

func (c cluster) startService(t *testing.T) *pod {
	t.Helper()
	p := c.replica(t, "berth-service")
	c.start(t, p, "--kubeconfig="+p.kubeconfig)
	return p
}

// startScheduler returns once the scheduler has a stream to service.
func (c cluster) startScheduler(t *testing.T, service *pod) *pod {
	t.Helper()
	p := c.replica(t, "berth-scheduler")
	p.scrapeToken = c.account(t, scraperAccount(t)).BearerToken

	// The chart's endpoint leads where the Service would send it, and its host is still what TLS verifies.
	front, err := c.Client.CoreV1().Services(namespace).Get(t.Context(), "berth", metav1.GetOptions{})
	must(t, err)
	port := front.Spec.Ports[0]
	endpoint := slices.Index(p.args, fmt.Sprintf("--berth-endpoint=%s:%d", serviceHost, port.Port))
	if endpoint < 0 {
		t.Fatalf("none of %q names the Service", p.args)
	}
	p.args[endpoint] = "--berth-endpoint=" + service.addresses[port.TargetPort.StrVal]

	// Beside a configuration file, kube-scheduler takes its kubeconfig only from there.
	var config configv1.KubeSchedulerConfiguration
	must(t, yaml.UnmarshalStrict(readFile(t, p.mounts["config"]+"/config.yaml"), &config))
	config.ClientConnection.Kubeconfig = p.kubeconfig
	content, err := yaml.Marshal(config)
	must(t, err)
	writeFile(t, p.mounts["config"], "config.yaml", content)

	c.start(t, p, "--berth-tls-server-name="+serviceHost, "--bind-address=127.0.0.1",
		"--authentication-kubeconfig="+p.kubeconfig, "--authorization-kubeconfig="+p.kubeconfig)
	p.awaitMetric(t, connectedMetric)
	return p
}

// start returns once the pod's own probes pass. The pod must never be refused by RBAC.
func (c cluster) start(t *testing.T, p *pod, extraArgs ...string) {
	t.Helper()
	for _, variable := range p.container.Env {
		t.Setenv(variable.Name, variable.Value)
	}
	var err error
	p.Component, err = c.Exec(t.Context(), p.binary, append(p.args, extraArgs...), func(ctx context.Context) error {
		return errors.Join(p.probe(ctx, p.container.LivenessProbe), p.probe(ctx, p.container.ReadinessProbe))
	})
	must(t, err)
	t.Cleanup(func() {
		p.Stop()
		for line := range strings.Lines(string(readFile(t, p.Log))) {
			if strings.Contains(line, "forbidden") {
				t.Errorf("%s: %s", p.binary, line)
			}
		}
	})
}

// httpClient verifies no certificate, like a kubelet's probe and the chart's PodMonitor.
var httpClient = &http.Client{Transport: &http.Transport{
	TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
	DisableKeepAlives: true,
}}

// probe sends no credentials, as a kubelet does not.
func (p *pod) probe(ctx context.Context, probe *corev1.Probe) error {
	status, body, err := send(ctx, http.MethodGet, p.url(probe.HTTPGet), "")
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("%s: status %d: %s", probe.HTTPGet.Path, status, body)
	}
	return err
}

func (p *pod) url(action *corev1.HTTPGetAction) string {
	return strings.ToLower(string(action.Scheme)) + "://" + p.addresses[action.Port.StrVal] + action.Path
}

// send makes a request, which is anonymous if token is empty.
func send(ctx context.Context, method, url, token string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return 0, nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
