package watch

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

// Version returns the API server's minor version, such as "1.37". The discovery
// client would do, but links every API group in.
func Version(ctx context.Context, config *rest.Config) (string, error) {
	config = rest.CopyConfig(config)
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
	// Providers append to the minor, as in "37+".
	parsed, err := utilversion.ParseGeneric(info.Major + "." + info.Minor)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d.%d", parsed.Major(), parsed.Minor()), nil
}
