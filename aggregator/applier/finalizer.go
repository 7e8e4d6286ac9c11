package applier

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
)

// Claim gives an owner the finalizer, unless it has it or is being deleted. Call it before anything is
// written for the owner, on a copy that it may update.
func Claim(ctx context.Context, c client.Client, owner client.Object) error {
	if owner.GetDeletionTimestamp() != nil || Claimed(owner) {
		return nil
	}
	return editFinalizer(ctx, c, owner, controllerutil.AddFinalizer)
}

// Claimed reports whether an owner has the finalizer.
func Claimed(owner client.Object) bool {
	return controllerutil.ContainsFinalizer(owner, v1alpha1.Finalizer)
}

// Abandoned reports whether an admin has told an owner that is being deleted not to wait.
func Abandoned(owner client.Object) bool {
	return owner.GetDeletionTimestamp() != nil && owner.GetAnnotations()[v1alpha1.AbandonAnnotation] == "true"
}

// Finish lets an owner that is being deleted go if nothing of it is left, or if it is abandoned: then an
// event names the first leftovers, and the log all of them. It reports whether the owner is free to go.
func Finish(ctx context.Context, c client.Client, recorder events.EventRecorder, owner client.Object, leftovers []string) (bool, error) {
	if owner.GetDeletionTimestamp() == nil || len(leftovers) > 0 && !Abandoned(owner) {
		return false, nil
	}
	if !Claimed(owner) {
		return true, nil
	}
	if err := editFinalizer(ctx, c, owner, controllerutil.RemoveFinalizer); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if len(leftovers) > 0 {
		log.FromContext(ctx).Info("Abandoned objects", "owner", owner.GetName(), "leftovers", leftovers)
		note := fmt.Sprintf("left %d behind: %s", len(leftovers), strings.Join(leftovers, ", "))
		recorder.Eventf(owner, nil, corev1.EventTypeWarning, "Abandoned", "Delete", "%s", text.Line(note, v1alpha1.MaxMessage))
	}
	return true, nil
}

// Blocked says why an owner that is being deleted is still there, and the way out.
func Blocked(leftovers []string) string {
	return fmt.Sprintf("waiting for %d to go, first %s; annotate it %s=true to leave them behind",
		len(leftovers), text.Line(leftovers[0], 512), v1alpha1.AbandonAnnotation)
}

func editFinalizer(ctx context.Context, c client.Client, owner client.Object, edit func(client.Object, string) bool) error {
	// The list is replaced whole, so the lock keeps others' finalizers.
	patch := client.MergeFromWithOptions(owner.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	edit(owner, v1alpha1.Finalizer)
	if err := c.Patch(ctx, owner, patch); err != nil {
		return fmt.Errorf("changing the finalizer of %s: %w", owner.GetName(), err)
	}
	return nil
}
