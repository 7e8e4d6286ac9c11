package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// ErrNotInstalled means that the API server does not serve a kind at all. It is not a NotFound error.
var ErrNotInstalled = errors.New("install Plinth's chart, or check --context")

// pageSize keeps one answer to a few megabytes.
const pageSize = 1000

// Object is a pointer to one of Plinth's kinds.
type Object[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

// Client reads and writes one of Plinth's kinds. Its errors work with apierrors.IsNotFound and the like.
type Client[T any, P Object[T]] struct {
	rest      rest.Interface
	kind      schema.GroupVersionKind
	namespace string
}

// For returns the client of a kind: kube.For[v1alpha1.NodeReport](cluster).
func For[T any, P Object[T]](cluster *Cluster) Client[T, P] {
	return Client[T, P]{rest: cluster.plinth, kind: v1alpha1.GroupVersion.WithKind(reflect.TypeFor[T]().Name())}
}

// In returns the client for one namespace of a namespaced kind. Without it, List covers them all.
func (c Client[T, P]) In(namespace string) Client[T, P] {
	c.namespace = namespace
	return c
}

// Get returns the object with this name.
func (c Client[T, P]) Get(ctx context.Context, name string) (*T, error) {
	return send[T](ctx, c.kind, c.request("GET").Name(name))
}

// Find is Get for an object that need not exist: it returns nil then.
func (c Client[T, P]) Find(ctx context.Context, name string) (*T, error) {
	object, err := c.Get(ctx, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// List returns the objects that options select, by name, a page at a time. options.Limit, if set,
// bounds how many it returns in all.
func (c Client[T, P]) List(ctx context.Context, options metav1.ListOptions) ([]T, error) {
	limit := options.Limit
	var items []T
	for {
		options.Limit = pageSize
		if limit > 0 {
			options.Limit = min(pageSize, limit-int64(len(items)))
		}
		page, err := send[struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}](ctx, c.kind, c.request("GET").SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion))
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if page.Metadata.Continue == "" || limit > 0 && int64(len(items)) >= limit {
			return items, nil
		}
		options.Continue, options.ResourceVersion, options.ResourceVersionMatch = page.Metadata.Continue, "", ""
	}
}

// Create stores a new object, and returns it as stored.
func (c Client[T, P]) Create(ctx context.Context, object P) (*T, error) {
	return c.write(ctx, c.request("POST"), object)
}

// DryRun returns what Create would store, with defaults filled in, or why the API server would refuse it.
func (c Client[T, P]) DryRun(ctx context.Context, object P) (*T, error) {
	return c.write(ctx, c.request("POST").Param("dryRun", metav1.DryRunAll), object)
}

// Update replaces an object, unless it has changed since it was read.
func (c Client[T, P]) Update(ctx context.Context, object P) (*T, error) {
	return c.write(ctx, c.request("PUT").Name(object.GetName()), object)
}

// UpdateStatus is Update for the object's status.
func (c Client[T, P]) UpdateStatus(ctx context.Context, object P) (*T, error) {
	return c.write(ctx, c.request("PUT").Name(object.GetName()).SubResource("status"), object)
}

// Patch applies a JSON merge patch.
func (c Client[T, P]) Patch(ctx context.Context, name string, patch []byte) (*T, error) {
	return send[T](ctx, c.kind, c.request("PATCH").Name(name).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch))
}

// Delete deletes the object with this name.
func (c Client[T, P]) Delete(ctx context.Context, name string) error {
	_, err := send[struct{}](ctx, c.kind, c.request("DELETE").Name(name))
	return err
}

func (c Client[T, P]) request(verb string) *rest.Request {
	resource, _ := meta.UnsafeGuessKindToResource(c.kind)
	return c.rest.Verb(verb).NamespaceIfScoped(c.namespace, c.namespace != "").Resource(resource.Resource)
}

func (c Client[T, P]) write(ctx context.Context, request *rest.Request, object P) (*T, error) {
	typed := object.DeepCopyObject()
	typed.GetObjectKind().SetGroupVersionKind(c.kind)
	body, err := json.Marshal(typed)
	if err != nil {
		return nil, fmt.Errorf("encoding %s %s: %w", c.kind.Kind, object.GetName(), err)
	}
	return send[T](ctx, c.kind, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
}

func send[T any](ctx context.Context, kind schema.GroupVersionKind, request *rest.Request) (*T, error) {
	result := request.Do(ctx)
	// A missing object is answered with a Status, and a missing kind with a plain 404 page.
	if err := result.Error(); apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) {
		return nil, fmt.Errorf("the cluster has no kind %s: %w", kind.Kind, ErrNotInstalled)
	} else if err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	answer := new(T)
	if err := json.Unmarshal(body, answer); err != nil {
		return nil, fmt.Errorf("reading a %s from the API server: %w", kind.Kind, err)
	}
	return answer, nil
}
