package testbed_test

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/berth-sched/berth/test/testbed"
)

func TestRestoreGoesBackInTime(t *testing.T) {
	ctx := t.Context()
	c, err := testbed.Start(ctx, testbed.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, c.Remove()) })
	nodes := c.Client.CoreV1().Nodes()
	must(t, c.Create(ctx, testbed.Node("kept")))
	backup, err := c.Backup()
	must(t, err)
	// The API server makes a few writes of its own as it starts.
	for range 25 {
		must(t, nodes.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		must(t, c.Create(ctx, testbed.Node("lost")))
	}
	before, err := nodes.List(ctx, metav1.ListOptions{})
	must(t, err)

	must(t, c.Restore(ctx, backup))
	_, err = nodes.Get(ctx, "kept", metav1.GetOptions{})
	must(t, err)
	if _, err := nodes.Get(ctx, "lost", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("getting a node from after the backup: %v", err)
	}
	after, err := nodes.List(ctx, metav1.ListOptions{})
	must(t, err)
	order, err := resourceversion.CompareResourceVersion(after.ResourceVersion, before.ResourceVersion)
	must(t, err)
	if order >= 0 {
		t.Errorf("the version went from %s to %s", before.ResourceVersion, after.ResourceVersion)
	}
	podDeletionsFinish(t, c)
}
