package loop

import (
	"context"
	"fmt"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Follow has seen called, in order, with each version of each object of a kind for as long as the
// cache runs, and returns once it has seen all that were stored. The objects must not be changed.
func Follow[T any, P interface {
	*T
	client.Object
}](ctx context.Context, informers cache.Informers, seen func(object P, deleted bool)) error {
	kind := P(new(T))
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return fmt.Errorf("watching %T: %w", kind, err)
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { seen(object.(P), false) },
		UpdateFunc: func(before, after any) {
			// A watch that was broken can miss that an object was deleted and made again.
			if before.(P).GetUID() != after.(P).GetUID() {
				seen(before.(P), true)
			}
			seen(after.(P), false)
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(P); ok {
				seen(last, true)
			}
		},
	})
	if err != nil {
		return fmt.Errorf("watching %T: %w", kind, err)
	}
	select {
	case <-registration.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("listing %T: %w", kind, ctx.Err())
	}
}
