package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/text"
)

// Extra is something that stays unless it is asked for.
type Extra string

// The extras.
const (
	Addons          Extra = "addons"
	NetworkPolicies Extra = "network-policies"
	Propagated      Extra = "propagated"
	Enrollments     Extra = "enrollments"
)

// Extras lists them all.
var Extras = []Extra{Addons, NetworkPolicies, Propagated, Enrollments}

// appliers are the resources whose objects have v1alpha1.Finalizer, by what they apply.
var appliers = map[Extra]string{Addons: "addons", NetworkPolicies: "networkbaselines", Propagated: "propagations"}

// withdraw deletes the objects behind each Extra that was asked for, and waits for the aggregator to
// remove what they applied. Only it can prove what is theirs, and reach member clusters.
func (r *run) withdraw(ctx context.Context) error {
	for _, extra := range r.Delete {
		if appliers[extra] == "" {
			continue
		}
		resource := v1alpha1.GroupVersion.WithResource(appliers[extra])
		r.Progress("Deleting all " + resource.Resource)
		owners, err := r.list(ctx, resource, "", "")
		for _, owner := range owners {
			err = errors.Join(err, r.remove(ctx, resource, "", owner.Name))
		}
		if err != nil {
			return err
		}
		deadline := time.Now().Add(r.Patience)
		if err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			left, err := r.list(ctx, resource, "", "")
			if len(left) == 0 || time.Now().Before(deadline) {
				return len(left) == 0, err
			}
			var names []string
			for _, owner := range left {
				names = append(names, owner.Name)
			}
			return false, fmt.Errorf("after %s the aggregator has not removed these %s: %s. Plinth still runs, and their status says why; to leave their objects behind, do not ask for %s",
				r.Patience, resource.Resource, text.List(names), extra)
		}); err != nil {
			return err
		}
	}
	return nil
}

// dropEnrollments leaves Revocations, which exist in order to outlast them.
func (r *run) dropEnrollments(ctx context.Context) error {
	if !slices.Contains(r.Delete, Enrollments) {
		return nil
	}
	for _, name := range []string{"enrollments", "nodereports"} {
		resource := v1alpha1.GroupVersion.WithResource(name)
		found, err := r.list(ctx, resource, "", "")
		if err != nil {
			return err
		}
		if _, err := each(found, &r.Enrollments, func(object *metav1.PartialObjectMetadata) error {
			return r.objects.Resource(resource).Delete(ctx, object.Name, metav1.DeleteOptions{})
		}); err != nil {
			return fmt.Errorf("deleting %s: %w", name, err)
		}
	}
	return nil
}

// each writes several objects at a time, adds those that it wrote to count, and returns the first failure.
func each(objects []*metav1.PartialObjectMetadata, count *int, write func(*metav1.PartialObjectMetadata) error) (changed bool, first error) {
	for _, err := range kube.Each(objects, write) {
		if err == nil {
			*count++
			changed = true
		} else if first == nil && !apierrors.IsNotFound(err) {
			first = err
		}
	}
	return changed, first
}
