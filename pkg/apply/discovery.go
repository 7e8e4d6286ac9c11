package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// ErrNotServed says that the cluster has no such kind.
var ErrNotServed = errors.New("the cluster does not serve this kind; install its CustomResourceDefinition")

// Resource is how a cluster serves a kind.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

// Resource asks the cluster how it serves a kind: in the version given, or else in the one it prefers.
// The error is ErrNotServed only if the cluster said so.
func (c *Cluster) Resource(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	versions := []metav1.GroupVersionForDiscovery{{Version: gvk.Version}}
	if gvk.Version == "" && gvk.Group == "" {
		versions[0].Version = "v1"
	} else if gvk.Version == "" {
		var group metav1.APIGroup
		if err := c.discover(ctx, &group, "apis", gvk.Group); err != nil {
			return Resource{}, err
		}
		versions = group.Versions
	}
	for _, version := range versions {
		gv := schema.GroupVersion{Group: gvk.Group, Version: version.Version}
		var list metav1.APIResourceList
		if err := c.discover(ctx, &list, apiPath(gv)...); err != nil {
			return Resource{}, err
		}
		for _, resource := range list.APIResources {
			if resource.Kind == gvk.Kind && !strings.Contains(resource.Name, "/") {
				return Resource{gv.WithResource(resource.Name), resource.Namespaced}, nil
			}
		}
	}
	return Resource{}, ErrNotServed
}

func (c *Cluster) discover(ctx context.Context, into any, path ...string) error {
	for _, segment := range path {
		if segment == "" || len(rest.IsValidPathSegmentName(segment)) > 0 {
			return fmt.Errorf("%q is not an API group or version", segment)
		}
	}
	data, err := send(ctx, c.client.Get().AbsPath(path...))
	if apierrors.IsNotFound(err) {
		return ErrNotServed
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func apiPath(gv schema.GroupVersion) []string {
	if gv.Group == "" {
		return []string{"api", gv.Version}
	}
	return []string{"apis", gv.Group, gv.Version}
}

// at aims a request at the resource in a namespace, or in all of them.
func (r Resource) at(request *rest.Request, namespace string) *rest.Request {
	return request.AbsPath(apiPath(r.GroupVersion())...).NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(r.Resource)
}
