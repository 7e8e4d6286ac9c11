package propagation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

// Finalizer returns the one that a Propagation puts on its sources on the hub.
func Finalizer(propagation string) string { return markPrefix + propagation }

// FinalizerPatch puts a Propagation's finalizer on a source, or takes it off.
func FinalizerPatch(propagation string, source *apply.Live, present bool) apply.Patch {
	finalizers := slices.DeleteFunc(slices.Clone(source.Meta.Finalizers), func(f string) bool { return f == Finalizer(propagation) })
	if present {
		finalizers = append(finalizers, Finalizer(propagation))
	}
	// The list is replaced whole, so the version keeps others' finalizers. Strings always encode.
	body, _ := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": source.Meta.ResourceVersion, "finalizers": finalizers}})
	return apply.Patch{Manager: "plinth-propagation", Type: types.MergePatchType, Body: body}
}

// ReleaseSources takes a Propagation's finalizer off all its sources, for when no aggregator runs any more,
// and returns how many had it.
func ReleaseSources(ctx context.Context, config *rest.Config, p *v1alpha1.Propagation) (released int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	hub, err := apply.Connect(ctx, config, apply.Options{})
	if err != nil {
		return 0, err
	}
	view := hub.Observer().View(func() {})
	for _, kind := range p.Status.Sources {
		sources, err := view.List(schema.GroupVersionKind{Group: kind.Group, Kind: kind.Kind}, kind.Namespace)
		if err != nil && !errors.Is(err, apply.ErrNotServed) {
			return released, fmt.Errorf("listing the %s sources of Propagation %s: %w", kind.Kind, p.Name, err)
		}
		for _, source := range sources {
			if !slices.Contains(source.Meta.Finalizers, Finalizer(p.Name)) {
				continue
			}
			if _, err := view.Patch(ctx, source, FinalizerPatch(p.Name, source, false)); err != nil && !apierrors.IsNotFound(err) {
				return released, fmt.Errorf("taking the finalizer off %s: %w", source.Ref, err)
			}
			released++
		}
	}
	return released, nil
}
