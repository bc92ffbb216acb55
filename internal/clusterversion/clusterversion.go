// Package clusterversion asks an API server which version of Kubernetes it is.
package clusterversion

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
)

// Read returns the API server's minor version, such as "1.37", or the one that it
// emulates. The discovery client would do, but links every API group in.
func Read(ctx context.Context, config *rest.Config) (string, error) {
	config = rest.CopyConfig(config)
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(runtime.NewScheme()).WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return "", err
	}
	body, err := client.Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return "", err
	}
	minor := info.Major + "." + info.Minor
	if info.EmulationMinor != "" {
		minor = info.EmulationMajor + "." + info.EmulationMinor
	}
	// Providers append to the minor, as in "37+".
	parsed, err := utilversion.ParseGeneric(minor)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor()), nil
}
