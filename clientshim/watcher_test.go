package clientshim

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/berth-sched/berth/clientshim/internal/link"
	"github.com/berth-sched/berth/clientshim/internal/wake"
)

func TestBarrierCoversAPodThatTheHandlersHaveYetToSee(t *testing.T) {
	pod := func(name, version string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, ResourceVersion: version}}
	}
	service, err := link.New(link.Options{Endpoints: []string{"127.0.0.1:1"}}) // which never runs
	if err != nil {
		t.Fatal(err)
	}
	factory := informers.NewSharedInformerFactory(fake.NewClientset(pod("old", "9"), pod("seen", "10")), 0)
	w, err := newWatcher(factory, service, wake.New(wake.Options{}), func(*corev1.Pod) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	factory.Start(t.Context().Done())

	for _, c := range []struct {
		pod  *corev1.Pod
		want string
	}{{pod("old", "9"), ""}, {pod("seen", "10"), ""}, {pod("unseen", "12"), "12"}} {
		w.await(t.Context(), c.pod)
		if barrier, _ := service.Barrier(); barrier["Pod"] != c.want {
			t.Errorf("For the pod %s the barrier is %v, want pods at %q", c.pod.Name, barrier, c.want)
		}
	}
}
