package watch

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/internal/kinds"
)

// unfinishedPods is kube-scheduler's own selector. With any other, a scheduler
// could wait for the version of an event that this watch never gets.
const unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"

// source lists and watches one kind in all namespaces.
type source struct {
	kinds.Info
	api cache.ListerWatcherWithContext
}

// sourcesFor returns a source for every watched kind, over one shared transport.
func sourcesFor(config *rest.Config) ([]source, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, storagev1.AddToScheme, resourcev1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	// As in kube-scheduler: compressing each event would double a watch's cost to the API server.
	config.DisableCompression = true
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	if config.QPS == 0 {
		// Each kind has one request open at a time. The default of five a second
		// would only stretch a paged list of 150,000 pods to a minute.
		config.QPS = -1
	}
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("configuring the Kubernetes client: %w", err)
	}

	sources := make([]source, len(kinds.All))
	for i, info := range kinds.All {
		config.GroupVersion = new(info.Resource.GroupVersion())
		config.APIPath = "/apis"
		if info.Resource.Group == corev1.GroupName {
			config.APIPath = "/api"
		}
		client, err := rest.RESTClientForConfigAndClient(config, transport)
		if err != nil {
			return nil, fmt.Errorf("configuring the Kubernetes client: %w", err)
		}
		sources[i] = source{info, cache.NewFilteredListWatchFromClient(client, info.Resource.Resource, metav1.NamespaceAll, func(options *metav1.ListOptions) {
			if info.Kind == kinds.Pod {
				options.FieldSelector = unfinishedPods
			}
		})}
	}
	return sources, nil
}

// list never accepts version "0", which allows state of any age: a rebuild must
// not take the engine back in time.
func (s source) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
	return s.api.ListWithContext(ctx, options)
}

// resource is the name that RBAC and kubectl use, such as "csinodes.storage.k8s.io".
func (s source) resource() string {
	return s.Resource.GroupResource().String()
}

// notServed reports whether err means that the cluster does without this kind.
func (s source) notServed(err error) bool {
	return s.Is(kinds.Optional) && apierrors.IsNotFound(err)
}
