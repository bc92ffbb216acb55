package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/test/testbed"
)

// Each image is unpacked, and its entry point runs there as its user, with nothing but what a kubelet would mount.
func TestImagesRunWithTheChartsArguments(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("Changing the root folder and the user needs root")
	}
	c := useCluster(t)
	binary, err := c.Binary(t.Context(), "berth")
	must(t, err)
	_, err = c.Binary(t.Context(), "berth-scheduler")
	must(t, err)
	archives := t.TempDir()
	must(t, run(exec.CommandContext(t.Context(), "go", "-C", root+"/deploy/images", "run", ".",
		"-binaries", filepath.Dir(binary), "-out", archives)))

	must(t, c.Create(t.Context(), testbed.StaticClass("local", storagev1.VolumeBindingWaitForFirstConsumer)))
	c.helm(t, "install", namespace, chart, "--set", patient, "--set", "scheduler.mode=enforce")
	c.issueCertificates(t)
	service := c.runImage(t, archives, "berth-service")
	scheduler := c.runImage(t, archives, "berth-scheduler", "--berth-endpoint="+service.addresses["grpc"],
		"--berth-tls-server-name="+serviceHost, "--bind-address=127.0.0.1")
	scheduler.scrapeToken = c.account(t, scraperAccount(t)).BearerToken
	scheduler.awaitMetric(t, connectedMetric)

	must(t, c.Create(t.Context(), testbed.LocalVolume("db", "local", "n2")))
	c.createPodWithClaim(t, "db")
	c.awaitOnVolume(t, "db", "n2")
	requireServiceDecided(t, scheduler)
	c.helm(t, "uninstall", namespace)
}

// imageConfig is the part of an image's configuration that says how to run it.
type imageConfig struct {
	Entrypoint, Env []string
	User            string
}

// unpack extracts an archive as docker save writes it into a new folder, and checks the image's name.
func unpack(t *testing.T, archive, name string) (rootFS string, config imageConfig) {
	t.Helper()
	saved, rootFS := t.TempDir(), t.TempDir()
	must(t, run(exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", saved)))
	var manifests []struct {
		Config           string
		RepoTags, Layers []string
	}
	must(t, json.Unmarshal(readFile(t, saved+"/manifest.json"), &manifests))
	if got := manifests[0].RepoTags; len(got) != 1 || got[0] != name {
		t.Errorf("the archive has %q, and the chart asks for %s", got, name)
	}
	for _, layer := range manifests[0].Layers {
		must(t, run(exec.CommandContext(t.Context(), "tar", "-xzf", filepath.Join(saved, layer), "-C", rootFS)))
	}
	var file struct{ Config imageConfig }
	must(t, json.Unmarshal(readFile(t, filepath.Join(saved, manifests[0].Config)), &file))
	must(t, os.Chmod(rootFS, 0o755))
	return rootFS, file.Config
}

// runImage returns once the probes of a replica of deployment pass.
func (c cluster) runImage(t *testing.T, archives, deployment string, extraArgs ...string) *pod {
	t.Helper()
	p := c.replica(t, deployment)
	rootFS, config := unpack(t, filepath.Join(archives, p.binary+".tar"), p.container.Image)

	found, err := c.Client.AppsV1().Deployments(namespace).Get(t.Context(), deployment, metav1.GetOptions{})
	must(t, err)
	account := c.account(t, found.Spec.Template.Spec.ServiceAccountName)
	must(t, rest.LoadTLSFiles(account))
	var toMountPaths []string
	for _, mount := range p.container.VolumeMounts {
		source := p.mounts[mount.Name]
		if strings.HasSuffix(mount.MountPath, "/serviceaccount") {
			writeFile(t, source, "token", []byte(account.BearerToken))
			writeFile(t, source, "ca.crt", account.CAData)
			writeFile(t, source, "namespace", []byte(namespace))
		}
		must(t, os.CopyFS(filepath.Join(rootFS, mount.MountPath), os.DirFS(source)))
		toMountPaths = append(toMountPaths, source+"/", mount.MountPath+"/")
	}
	args := config.Entrypoint[1:]
	for _, arg := range p.args {
		if !strings.HasPrefix(arg, "--berth-endpoint=") {
			args = append(args, strings.NewReplacer(toMountPaths...).Replace(arg))
		}
	}

	var user syscall.Credential
	_, err = fmt.Sscanf(config.User, "%d:%d", &user.Uid, &user.Gid)
	if err != nil || user.Uid == 0 {
		t.Fatalf("the image's user is %q", config.User)
	}
	apiServer, err := url.Parse(account.Host)
	must(t, err)
	host, port, err := net.SplitHostPort(apiServer.Host)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), config.Entrypoint[0], append(args, extraArgs...)...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: rootFS, Credential: &user, Pdeathsig: syscall.SIGKILL}
	cmd.Env = append(cmd.Env, config.Env...)
	cmd.Env = append(cmd.Env, "KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	for _, variable := range p.container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	var output strings.Builder
	cmd.Stderr = &output
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if t.Failed() {
			t.Logf("%s wrote:\n%s", p.binary, cmp.Or(output.String(), "nothing"))
		}
	})
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		return errors.Join(p.probe(ctx, p.container.LivenessProbe), p.probe(ctx, p.container.ReadinessProbe))
	}))
	return p
}
