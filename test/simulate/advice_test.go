package simulate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server"
	"github.com/berth-sched/berth/test/testbed"
)

const newImage = "web:2"

// TestAdviceGetsThePodBound makes each fix as a user would, and leaves the rest to the controllers and kube-scheduler.
func TestAdviceGetsThePodBound(t *testing.T) {
	c := startControlPlane(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	incidents := drawIncidents(*firstSeed)
	forEach := func(do func(*incident) error) {
		t.Helper()
		var group errgroup.Group
		for _, in := range incidents {
			group.Go(func() error {
				err := do(in)
				if err != nil {
					t.Errorf("seed %d, %s (%s, fix %d, a %s): %v", *firstSeed, in.name, in.cause, in.fix, in.kind, err)
				}
				return err
			})
		}
		if group.Wait() != nil {
			t.FailNow()
		}
	}
	forEach(func(in *incident) error { return c.provoke(ctx, in) })

	// A pod may be refused before its incident has taken shape, so the diagnosis is awaited.
	fixes := map[*incident]*berthv1.Suggestion{}
	err := testbed.Eventually(ctx, func(ctx context.Context) error {
		all := c.listAll(t.Context())
		var errs []error
		for _, in := range incidents {
			if fixes[in] == nil {
				fix, err := in.advice(ctx, all)
				fixes[in] = fix
				errs = append(errs, err)
			}
		}
		return errors.Join(errs...)
	})
	if err != nil {
		t.Fatal(err)
	}

	forEach(func(in *incident) error {
		t.Logf("%s: %s", in.name, fixes[in].GetText())
		for _, edit := range fixes[in].GetEdits() {
			if err := c.applyEdit(ctx, in, edit); err != nil {
				return fmt.Errorf("%v: %w", edit, err)
			}
		}
		return testbed.Eventually(ctx, func(context.Context) error {
			if in.rollout {
				return c.wantRunning(in, newImage, 1)
			}
			return c.wantRunning(in, "web:1", in.replicas)
		})
	})
}

func (c *controlPlane) resourceOf(kind, namespace string) dynamic.ResourceInterface {
	info, _ := kinds.Lookup(kinds.Kind(kind))
	return must(dynamic.NewForConfig(c.Config)).Resource(info.Resource).Namespace(namespace)
}

// provoke creates the incident.
func (c *controlPlane) provoke(ctx context.Context, in *incident) error {
	err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: in.name}}, in.nodes[0], in.nodes[1])
	if err != nil {
		return err
	}
	err = testbed.Eventually(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(in.name).Get(ctx, "default", metav1.GetOptions{})
		for _, node := range in.nodes {
			stored, nodeErr := c.Client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if nodeErr != nil || slices.ContainsFunc(stored.Spec.Taints, isNotReady) {
				return errors.Join(nodeErr, errors.New(node.Name+" is not ready"))
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := c.Create(ctx, append(in.others, in.workload())...); err != nil || !in.rollout {
		return err
	}
	err = testbed.Eventually(ctx, func(context.Context) error { return c.wantRunning(in, "web:1", in.replicas) })
	if err != nil {
		return err
	}
	patch := `{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "` + newImage + `"}]}}}}`
	_, err = c.resourceOf(in.kind, in.name).Patch(ctx, "web",
		types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

func isNotReady(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady }

func (c *controlPlane) wantRunning(in *incident, image string, want int32) error {
	var running int32
	var refusal string
	for _, pod := range must(c.informers.Core().V1().Pods().Lister().Pods(in.name).List(labels.Everything())) {
		if pod.Spec.Containers[0].Image == image && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			running++
		}
		refusal += testbed.Scheduled(pod).Message
	}
	if running < want {
		return fmt.Errorf("%d of %d pods run: %s", running, want, refusal)
	}
	return nil
}

// advice explains a pod that kube-scheduler has refused, among those of all that belong to the incident.
func (in *incident) advice(ctx context.Context, all []kinds.Object) (*berthv1.Suggestion, error) {
	own := slices.DeleteFunc(slices.Clone(all), func(o kinds.Object) bool {
		return !slices.Contains([]string{o.GetNamespace(), o.GetName(), o.GetLabels()[incidentLabel]}, in.name)
	})
	at := slices.IndexFunc(own, func(o kinds.Object) bool {
		pod, isPod := o.(*corev1.Pod)
		return isPod && testbed.Scheduled(pod).Reason == corev1.PodReasonUnschedulable
	})
	if at < 0 {
		return nil, fmt.Errorf("%s: no pod is refused", in.name)
	}
	service := must(server.New(server.Source{Objects: own}, server.Config{Log: slog.New(slog.DiscardHandler)}))
	ref := &berthv1.PodRef{Namespace: in.name, Name: own[at].GetName()}
	resp, err := service.Explain(ctx, &berthv1.ExplainRequest{Pod: &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: ref}}})
	diagnosis := resp.GetExplanation().GetDiagnosis()
	fixes := slices.DeleteFunc(slices.Clone(diagnosis.GetFixes()), func(fix *berthv1.Suggestion) bool {
		return len(fix.GetEdits()) == 0
	})
	if err != nil || diagnosis.GetCause() != in.cause || len(fixes) != in.fixes || !fixes[in.fix].GetChecked() {
		return nil, errors.Join(err, fmt.Errorf("%s: want %s and %d checked fixes, got %v", in.name, in.cause,
			in.fixes, diagnosis))
	}
	return fixes[in.fix], nil
}

func (c *controlPlane) applyEdit(ctx context.Context, in *incident, edit *berthv1.Edit) error {
	ref := edit.GetObject()
	client := c.resourceOf(ref.GetKind(), ref.GetNamespace())
	switch {
	case edit.GetDelete():
		return client.Delete(ctx, ref.GetName(), metav1.DeleteOptions{})
	case edit.GetCreate() != nil:
		created := &unstructured.Unstructured{Object: edit.GetCreate().AsMap()}
		created.SetGroupVersionKind(kinds.Kind(ref.GetKind()).GroupVersionKind())
		_, err := client.Create(ctx, created, metav1.CreateOptions{})
		return err
	}
	patch := must(edit.GetPatch().MarshalJSON())
	if edit.GetRecreate() {
		pod := &corev1.Pod{}
		manifest := must(strategicpatch.StrategicMergePatch(must(json.Marshal(in.workload())), patch, pod))
		if err := errors.Join(json.Unmarshal(manifest, pod),
			client.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))); err != nil {
			return err
		}
		return c.Create(ctx, pod)
	}
	var subresources []string
	if edit.GetPatch().GetFields()["status"] != nil {
		subresources = []string{"status"}
	}
	options := metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict}
	patched, err := client.Patch(ctx, ref.GetName(), types.StrategicMergePatchType, patch, options, subresources...)
	if err != nil || !strings.HasSuffix(ref.GetKind(), "Set") {
		return err
	}
	// A pod that is deleted before its controller has seen the patch comes back as it was.
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		stored, err := client.Get(ctx, ref.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if seen, _, _ := unstructured.NestedInt64(stored.Object, "status", "observedGeneration"); seen < patched.GetGeneration() {
			return errors.New("the controller has not seen the patch")
		}
		return nil
	})
}
