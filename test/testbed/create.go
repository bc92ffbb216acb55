package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
)

// Create adds objects of any built-in kind, in order, and leaves its arguments
// as they are. The namespace defaults to "default". A node keeps its status, and
// has lost the not-ready taint when Create returns. The API server drops the status
// of other kinds.
func (c *Cluster) Create(ctx context.Context, objects ...runtime.Object) error {
	for _, object := range objects {
		var manifest unstructured.Unstructured
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return err
		}
		manifest.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
		if err != nil {
			return err
		}
		manifest.SetGroupVersionKind(kinds[0])
		if err := c.create(ctx, &manifest); err != nil {
			return fmt.Errorf("creating %s %s: %w", manifest.GetKind(), manifest.GetName(), err)
		}
	}
	return nil
}

// CreateYAML is Create for a stream of YAML documents.
func (c *Cluster) CreateYAML(ctx context.Context, documents io.Reader) error {
	decoder := yaml.NewYAMLToJSONDecoder(documents)
	for {
		var manifest unstructured.Unstructured
		if err := decoder.Decode(&manifest.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if manifest.Object == nil {
			continue // only comments
		}
		if err := c.Create(ctx, &manifest); err != nil {
			return err
		}
	}
}

func (c *Cluster) create(ctx context.Context, manifest *unstructured.Unstructured) error {
	kind := manifest.GroupVersionKind()
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	var namespace string
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(manifest.GetNamespace(), metav1.NamespaceDefault)
	}
	created, err := c.dynamic.Resource(mapping.Resource).Namespace(namespace).
		Create(ctx, manifest, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return err
	}
	if kind.Kind == "Node" {
		return liftNotReadyTaint(ctx, c.Client, created.GetName())
	}
	return nil
}
