// Package deploy tests the Helm chart, the dashboard and the alerts against a real
// control plane and the real binaries. It needs Helm in bin/tools, where
// `make test` installs it.
package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	root  = "../.."
	chart = root + "/deploy/chart"
	// namespace is also the release's name, as in the manual.
	namespace = "berth"
)

// helm runs Helm apart from the user's own settings and clusters.
func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	path := filepath.Join(root, "bin", "tools", "helm")
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("run `make helm` first: %v", err)
	}
	cmd := exec.CommandContext(t.Context(), path, append([]string{"--namespace", namespace}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s%s", args[0], err, output, &stderr)
	}
	return string(output), nil
}

// template renders the chart with values, which are YAML.
func template(t *testing.T, values string) (string, error) {
	t.Helper()
	return helm(t, "template", namespace, chart, "--values", writeFile(t, t.TempDir(), "values.yaml", []byte(values)))
}

// manifests are the chart's objects, in the order that Helm gives them.
type manifests []*unstructured.Unstructured

func render(t *testing.T, values string) (objects manifests) {
	t.Helper()
	text, err := template(t, values)
	must(t, err)
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		if object.Object != nil {
			objects = append(objects, object)
		}
	}
}

// all returns the objects of a kind, by name.
func all[T any](t *testing.T, objects manifests, kind string) map[string]*T {
	t.Helper()
	found := map[string]*T{}
	for _, object := range objects {
		if object.GetKind() == kind {
			found[object.GetName()] = new(T)
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, found[object.GetName()]))
		}
	}
	return found
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
