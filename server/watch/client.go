package watch

import (
	"context"
	"fmt"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/kinds"
)

// unfinishedPods is kube-scheduler's own selector. With any other, a scheduler
// could wait for the version of an event that this watch never gets.
const unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"

// kindClient lists and watches one kind in all namespaces.
type kindClient struct {
	kinds.Info
	rest rest.Interface
}

// newClients returns a client for every watched kind, over one shared transport.
func newClients(config *rest.Config) ([]kindClient, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, storagev1.AddToScheme, resourcev1.AddToScheme,
		autoscalingv2.AddToScheme, batchv1.AddToScheme, nodev1.AddToScheme, schedulingv1.AddToScheme, policyv1.AddToScheme,
		schedulingv1beta1.AddToScheme,
	)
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
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return outageDetector{next} })
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("configuring the Kubernetes client: %w", err)
	}

	clients := make([]kindClient, len(kinds.All))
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
		clients[i] = kindClient{info, client}
	}
	return clients, nil
}

func (c kindClient) get(options metav1.ListOptions) *rest.Request {
	return c.rest.Get().Resource(c.Resource.Resource).VersionedParams(&options, metav1.ParameterCodec)
}

func (c kindClient) fieldSelector() string {
	if c.Kind == kinds.Pod {
		return unfinishedPods
	}
	return ""
}

// list never accepts version "0", which allows state of any age: a rebuild must
// not take the engine back in time.
func (c kindClient) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
	options.FieldSelector = c.fieldSelector()
	return c.get(options).Do(ctx).Get()
}

func (c kindClient) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	options.Watch = true
	options.FieldSelector = c.fieldSelector()
	return c.get(options).Watch(ctx)
}

// currentVersion reads the kind's resource version consistently. A list of one
// name in one namespace costs the API server one key, whether or not it exists.
func (c kindClient) currentVersion(ctx context.Context) (string, error) {
	options := metav1.ListOptions{FieldSelector: "metadata.name=berth-version-check"}
	list, err := c.get(options).NamespaceIfScoped(metav1.NamespaceDefault, c.Is(kinds.Namespaced)).Do(ctx).Get()
	if err != nil {
		return "", err
	}
	return meta.NewAccessor().ResourceVersion(list)
}

// resource is the name that RBAC and kubectl use, such as "csinodes.storage.k8s.io".
func (c kindClient) resource() string {
	return c.Resource.GroupResource().String()
}

// notServed reports whether err means that the cluster does without this kind.
func (c kindClient) notServed(err error) bool {
	return c.Is(kinds.Optional) && apierrors.IsNotFound(err)
}

// refused reports whether err means that Berth must do without knowing this kind's objects.
func (c kindClient) refused(err error) bool {
	return c.Is(kinds.Advisory|kinds.Devices) && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err))
}
