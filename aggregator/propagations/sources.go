package propagations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/propagation"
)

// hubWriters bounds the writes that one pass has in flight to the hub.
const hubWriters = 16

// claimSources puts the finalizer on each selected source, after recording where to find it again, and
// reports whether any lacked it. Objects that are only referred to get none: they must never hold up the
// deletion of their namespace.
func (t *tracked) claimSources(ctx context.Context, found *finding) (bool, error) {
	if found.object.Spec.DeletionPolicy == v1alpha1.OrphanCopies {
		return false, nil
	}
	recorded := t.status.Get().Sources
	kinds, finalizer := slices.Clone(recorded), propagation.Finalizer(t.name)
	var bare []*apply.Live
	for _, source := range found.selection.Sources {
		if found.selection.Selected[source.Ref] == nil {
			continue
		}
		if !slices.Contains(kinds, source.Watched()) {
			kinds = append(kinds, source.Watched())
		}
		if !slices.Contains(source.Meta.Finalizers, finalizer) {
			bare = append(bare, source.Live)
		}
	}
	if len(kinds) > len(recorded) {
		t.status.Edit(func(status *v1alpha1.PropagationStatus) { status.Sources = kinds })
	}
	if len(bare) == 0 {
		return false, nil
	}
	if err := t.status.Flush(ctx); err != nil {
		return false, err
	}
	return true, t.setFinalizer(ctx, bare, true)
}

// releaseSources takes the finalizer off the sources that no longer need it, or off all, and returns those
// whose deletion it still holds up.
func (t *tracked) releaseSources(ctx context.Context, found *finding, all bool) (waiting []apply.Ref, err error) {
	all = all || found.object.Spec.DeletionPolicy == v1alpha1.OrphanCopies
	// Set before the outcomes are read, so that one which arrives meanwhile brings another pass.
	t.awaited.Store(true)
	recorded, finalizer := t.status.Get().Sources, propagation.Finalizer(t.name)
	var kinds []v1alpha1.AppliedKind
	for _, kind := range recorded {
		gvk, selected := pushed(found.object, kind)
		objects, fault := t.view.List(gvk, kind.Namespace)
		if errors.Is(fault, apply.ErrNotServed) && selected {
			// Only this version of the kind may have gone.
			objects, fault = t.view.List(gvk.GroupKind().WithVersion(""), kind.Namespace)
		}
		if errors.Is(fault, apply.ErrNotServed) {
			continue
		}
		var free []*apply.Live
		kept := false
		for _, live := range objects {
			deleted := live.Meta.DeletionTimestamp != nil
			switch {
			case !slices.Contains(live.Meta.Finalizers, finalizer):
			case all, !deleted && found.selection != nil && !found.selection.Asks(live.Ref):
				free = append(free, live)
			case deleted && (live.Meta.Annotations[v1alpha1.AbandonAnnotation] == "true" || t.copiesGone(found, live.Ref)):
				free = append(free, live)
			case deleted:
				waiting, kept = append(waiting, live.Ref), true
			default:
				kept = true
			}
		}
		// A kind stays while it is selected, since a finalizer whose answer was lost may not have reached the watch.
		fault = cmp.Or(fault, t.setFinalizer(ctx, free, false))
		if err = cmp.Or(err, fault); kept || fault != nil || !all && selected {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) < len(recorded) {
		t.status.Edit(func(status *v1alpha1.PropagationStatus) { status.Sources = kinds })
	}
	t.awaited.Store(len(waiting) > 0)
	slices.SortFunc(waiting, propagation.CompareRefs)
	return waiting, err
}

// copiesGone reports whether each member that may have had a copy of a deleted source is seen without one.
func (t *tracked) copiesGone(found *finding, source apply.Ref) bool {
	for _, m := range t.members.All() {
		placement, _ := m.Placement(t.name, v1alpha1.Push)
		if !hasKind(placement, source.GroupKind) {
			continue
		}
		o := t.outcome(key{t.name, m.Name, v1alpha1.Push})
		if o == nil || !o.seen[source.GroupKind] || o.remaining[source] {
			return false
		}
		// An outcome from before the source was made says nothing of a delivery since.
		if o.selection != nil && (o.selection.Asks(source) || found.selection != nil && found.selection.Departing[source] && !o.selection.Departing[source]) {
			return false
		}
	}
	return true
}

func (t *tracked) setFinalizer(ctx context.Context, objects []*apply.Live, present bool) error {
	return writeEach(objects, func(live *apply.Live) error {
		_, err := t.view.Patch(ctx, live, propagation.FinalizerPatch(t.name, live, present))
		// After either of these the watch brings another pass.
		if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return nil
		}
		return fmt.Errorf("changing the finalizer of %s: %w", live.Ref, err)
	})
}

// writeEach writes all the items. Of several errors it returns the same one each time, so that a status
// which quotes it stays as it is.
func writeEach[T any](items []T, write func(T) error) error {
	errs := make([]error, len(items))
	workqueue.ParallelizeUntil(context.Background(), hubWriters, len(items), func(i int) { errs[i] = write(items[i]) })
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) == 0 {
		return nil
	}
	return slices.MinFunc(errs, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
}

// pushed returns the version in which a Propagation selects a kind on the hub, or else no version.
func pushed(object *v1alpha1.Propagation, kind v1alpha1.AppliedKind) (schema.GroupVersionKind, bool) {
	for _, r := range propagation.Resources(&object.Spec) {
		gvk := schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
		if r.Direction == v1alpha1.Push && kind == (v1alpha1.AppliedKind{Group: gvk.Group, Kind: gvk.Kind, Namespace: string(r.Namespace)}) {
			return gvk, true
		}
	}
	return schema.GroupVersionKind{Group: kind.Group, Kind: kind.Kind}, false
}

func hasKind(placement v1alpha1.Placement, kind schema.GroupKind) bool {
	return slices.ContainsFunc(placement.Kinds, func(k v1alpha1.AppliedKind) bool { return k.Group == kind.Group && k.Kind == kind.Kind })
}
