package deploy

import (
	"context"
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/test/testbed"
)

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// issueCertificates runs the Job's command, again if RBAC has not caught up yet.
func (c cluster) issueCertificates(t *testing.T) {
	t.Helper()
	jobs, err := c.Client.BatchV1().Jobs(namespace).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		return run(c.job(t, jobs.Items[0].Spec.Template))
	}))
}

// apply does what `kubectl apply --server-side` and GitOps tools do, until the test ends.
func (c cluster) apply(t *testing.T, objects manifests) {
	t.Helper()
	for _, object := range objects {
		manifest, err := object.MarshalJSON()
		must(t, err)
		options := metav1.PatchOptions{FieldManager: "gitops", FieldValidation: metav1.FieldValidationStrict}
		_, err = c.resource(t, object).Patch(t.Context(), object.GetName(), types.ApplyPatchType, manifest, options)
		if err != nil {
			t.Fatalf("%s %s: %v", object.GetKind(), object.GetName(), err)
		}
		t.Cleanup(func() {
			options := metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)}
			err := c.resource(t, object).Delete(context.WithoutCancel(t.Context()), object.GetName(), options)
			if !apierrors.IsNotFound(err) {
				must(t, err)
			}
		})
	}
}

func TestCertificatesWithoutHelmInTheCluster(t *testing.T) {
	c := useCluster(t)
	c.apply(t, render(t, ""))
	c.issueCertificates(t)
	issued := c.secrets(t)

	upgraded := render(t, "{image: {tag: next}, monitoring: {dashboard: true}, scheduler: {adopt: {enabled: true}}}")
	c.apply(t, upgraded)
	renewal := all[batchv1.CronJob](t, upgraded, "CronJob")["berth-certs"].Spec.JobTemplate.Spec.Template
	output, err := c.job(t, renewal).CombinedOutput()
	if err != nil || strings.Count(string(output), "unchanged") != len(issued) {
		t.Errorf("the renewal said %q, %v; want every Secret unchanged", output, err)
	}
	if !reflect.DeepEqual(issued, c.secrets(t)) {
		t.Error("an upgrade and a renewal changed the certificates")
	}

	// Emptying the CA's Secret replaces everything, even when runs overlap.
	_, err = c.Client.CoreV1().Secrets(namespace).
		Patch(t.Context(), "berth-ca-tls", types.MergePatchType, []byte(`{"data":null}`), metav1.PatchOptions{})
	must(t, err)
	var runs errgroup.Group
	for _, cmd := range []*exec.Cmd{c.job(t, renewal), c.job(t, renewal), c.job(t, renewal)} {
		runs.Go(func() error { return run(cmd) })
	}
	must(t, runs.Wait())
	for name, data := range c.secrets(t) {
		if reflect.DeepEqual(data, issued[name]) {
			t.Errorf("%s was not replaced", name)
		}
	}
	c.checkReader(t, c.startService(t))
}
