package unsealer

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/wrap"
)

// Orders returns an Options.Order that asks the API server. Orders are rare, so it keeps no client.
func Orders(config *rest.Config) func(ctx context.Context, namespace, name string) (string, error) {
	return func(ctx context.Context, namespace, name string) (string, error) {
		scheme := runtime.NewScheme()
		metav1.AddToGroupVersion(scheme, metav1.Unversioned)
		config := rest.CopyConfig(config)
		config.APIPath, config.GroupVersion, config.Timeout = "/apis", &v1alpha1.GroupVersion, 10*time.Second
		config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		client, err := rest.RESTClientFor(config)
		if err != nil {
			return "", err
		}
		body, err := client.Get().Namespace(namespace).Resource("vaultunseals").Name(name).DoRaw(ctx)
		if err != nil {
			return "", err
		}
		var vault metav1.PartialObjectMetadata
		if err := json.Unmarshal(body, &vault); err != nil {
			return "", fmt.Errorf("decoding the VaultUnseal: %w", err)
		}
		// The library leaves out a part of the path that is empty.
		if vault.Namespace != namespace || vault.Name != name {
			return "", fmt.Errorf("%q in %q is not a VaultUnseal", name, namespace)
		}
		return vault.Annotations[wrap.OrderAnnotation], nil
	}
}
