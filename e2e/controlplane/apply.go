package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Apply applies each object of a YAML stream as an admin, server-side, refusing unknown fields. An
// object that needs a namespace and names none goes into default.
func (cp *ControlPlane) Apply(ctx context.Context, manifests string) error {
	return cp.eachObject(manifests, "default", func(object *unstructured.Unstructured) error {
		return cp.apply(ctx, object, "admin")
	})
}

// Delete deletes each object of a YAML stream, if it exists. It does not wait for finalizers.
func (cp *ControlPlane) Delete(ctx context.Context, manifests string) error {
	return cp.eachObject(manifests, "default", func(object *unstructured.Unstructured) error {
		return client.IgnoreNotFound(cp.Client.Delete(ctx, object))
	})
}

func (cp *ControlPlane) apply(ctx context.Context, object *unstructured.Unstructured, manager string, options ...client.PatchOption) error {
	data, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return cp.Client.Patch(ctx, object.DeepCopy(), client.RawPatch("application/apply-patch+yaml", data),
		append(options, client.FieldOwner(manager), client.ForceOwnership, client.FieldValidation("Strict"))...)
}

func (cp *ControlPlane) eachObject(manifests, namespace string, do func(*unstructured.Unstructured) error) error {
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading a manifest: %w", err)
		}
		if object == nil {
			continue
		}
		namespaced, err := cp.Client.IsObjectNamespaced(object)
		if err == nil {
			if namespaced && object.GetNamespace() == "" {
				object.SetNamespace(namespace)
			}
			err = do(object)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}
