package cleanup

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/propagation"
)

// releaseSources takes each Propagation's finalizer off the objects that it copies.
func (r *run) releaseSources(ctx context.Context) error {
	all, err := kube.For[v1alpha1.Propagation](r.cluster).List(ctx, metav1.ListOptions{})
	if err != nil && !errors.Is(err, kube.ErrNotInstalled) {
		return fmt.Errorf("listing Propagations: %w", err)
	}
	var errs []error
	for i := range all {
		released, err := propagation.ReleaseSources(ctx, r.cluster.Config, &all[i])
		r.Finalizers += released
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
