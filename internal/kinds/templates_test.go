package kinds_test

import (
	"encoding/json"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// deployment returns a defaulted Deployment, after edit.
func deployment(edit func(*corev1.PodTemplateSpec)) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	d.Spec.Template = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{"app": "web"},
			Annotations: map[string]string{"checksum": "hidden"},
		},
		Spec: corev1.PodSpec{
			HostNetwork: true,
			Containers: []corev1.Container{{
				Name:    "app",
				Image:   "app:1",
				Command: []string{"hidden"},
				Env:     []corev1.EnvVar{{Name: "TOKEN", Value: "hidden"}},
				Ports:   []corev1.ContainerPort{{ContainerPort: 80, HostIP: "hidden"}},
			}},
			Volumes: []corev1.Volume{
				{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "hidden"}}},
			},
		},
	}
	edit(&d.Spec.Template)
	manifest.Default(d)
	return d
}

func unedited(*corev1.PodTemplateSpec) {}

// throughSnapshot returns what a reader of a snapshot holds of object.
func throughSnapshot[T kinds.Object](t *testing.T, object T) T {
	t.Helper()
	trimmed := kinds.Trim(object)
	manifest.Default(trimmed)
	data, err := json.Marshal(kinds.Trim(trimmed))
	if err != nil || strings.Contains(string(data), "hidden") {
		t.Fatalf("%v in %s", err, data)
	}
	read := trimmed.DeepCopyObject().(T)
	if err := json.Unmarshal(data, read); err != nil {
		t.Fatal(err)
	}
	manifest.Default(read)
	return kinds.Trim(read)
}

func TestATrimmedTemplateTellsEveryChange(t *testing.T) {
	stored := deployment(func(p *corev1.PodTemplateSpec) { p.Annotations["kubectl.kubernetes.io/restartedAt"] = "then" })
	old := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Template: *stored.Spec.Template.DeepCopy()}}
	old.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "abc"
	templates := []*corev1.PodTemplateSpec{
		&stored.Spec.Template, &throughSnapshot(t, stored).Spec.Template, &throughSnapshot(t, old).Spec.Template,
	}
	for name, c := range map[string]struct {
		edit func(*corev1.PodTemplateSpec)
		same bool
	}{
		"nothing":           {unedited, true},
		"a default written": {func(p *corev1.PodTemplateSpec) { p.Spec.DNSPolicy = corev1.DNSClusterFirst }, true},
		"a variable":        {func(p *corev1.PodTemplateSpec) { p.Spec.Containers[0].Env[0].Value = "new" }, false},
		"an annotation":     {func(p *corev1.PodTemplateSpec) { p.Annotations["checksum"] = "new" }, false},
		"a restart":         {func(p *corev1.PodTemplateSpec) { p.Annotations["kubectl.kubernetes.io/restartedAt"] = "now" }, false},
		"the image":         {func(p *corev1.PodTemplateSpec) { p.Spec.Containers[0].Image = "app:2" }, false},
	} {
		for i, template := range templates {
			if got := kinds.SameTemplate(&deployment(c.edit).Spec.Template, template); got != c.same {
				t.Errorf("changing %s leaves template %d the same: %v", name, i, got)
			}
		}
	}
}

func TestATemplateThatWasEditedInASnapshotHasChanged(t *testing.T) {
	stored := deployment(unedited)
	edited := throughSnapshot(t, stored)
	edited.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("9")}
	if kinds.SameTemplate(&edited.Spec.Template, &stored.Spec.Template) {
		t.Error("the old digest still counts")
	}
}

func TestAnOldReplicaSetKeepsOnlyItsDigest(t *testing.T) {
	set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(1)), Template: deployment(unedited).Spec.Template}}
	scaledDown := set.DeepCopy()
	scaledDown.Spec.Replicas = new(int32(0))
	if len(kinds.Trim(set).Spec.Template.Spec.Containers) != 1 || kinds.Trim(scaledDown).Spec.Template.Spec.Containers != nil {
		t.Error("want containers only while there are replicas")
	}
	if kinds.Changed(set, scaledDown) {
		t.Error("scaling counts as a change to decisions")
	}
}
