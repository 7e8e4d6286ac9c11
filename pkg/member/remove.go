package member

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
)

// Removal is the outcome of Remove.
type Removal struct {
	Name string `json:"name"`
	// Removed is false if the MemberCluster still waits for its leftovers to go.
	Removed bool `json:"removed"`
	// Leftover counts the copies that were not seen gone, and Leftovers names the first of them.
	Leftover  int32    `json:"leftover"`
	Leftovers []string `json:"leftovers"`
	// Account names the hub's account if it stays on the member.
	Account string `json:"account,omitempty"`
}

// Removing is a request to take a member out of the fleet.
type Removing struct {
	Name string
	// Member, if set, reaches it as an admin, to delete the hub's account there.
	Member *kube.Cluster
	// Abandon leaves behind the copies that cannot be deleted within Patience, or at all.
	Abandon  bool
	Patience time.Duration
}

// Remove deletes a MemberCluster, and once that has gone what Join made for it. It can be run again.
func (f Fleet) Remove(ctx context.Context, r Removing) (*Removal, error) {
	clusters, secrets := kube.For[v1alpha1.MemberCluster](f.Hub), f.Hub.CoreV1().Secrets(f.Namespace)
	secret, err := secrets.Get(ctx, secretName(r.Name), metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	joined := err == nil && secret.Annotations[joinedAnnotation] != ""
	if err := clusters.Delete(ctx, r.Name); err != nil && (!apierrors.IsNotFound(err) || !joined && r.Member == nil) {
		return nil, err
	}
	removal, err := f.awaitRemoval(ctx, r)
	if err != nil || !removal.Removed {
		return removal, err
	}
	a, err := f.account(ctx, r.Name, r.Member)
	if err == nil && joined {
		removal.Account = a.name()
		err = secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{})
	}
	if err == nil && r.Member != nil {
		if err = a.sync(ctx, nil); err == nil {
			removal.Account = ""
		}
	}
	return removal, err
}

func (f Fleet) awaitRemoval(ctx context.Context, r Removing) (*Removal, error) {
	// Waiting cannot clear a member that does not answer, once the hub's own copies from it have gone.
	object, err := f.Await(ctx, r.Name, r.Patience, func(m *v1alpha1.MemberCluster) bool {
		return !m.Status.Reachable && m.Status.Leftover > 0 && !slices.ContainsFunc(m.Status.Placements, func(p v1alpha1.Placement) bool {
			return p.Direction == v1alpha1.Pull || len(p.Kinds) == 0
		})
	})
	removal := &Removal{Name: r.Name, Removed: object == nil, Leftovers: []string{}}
	if err != nil || object == nil {
		return removal, err
	}
	if removal.Leftover = object.Status.Leftover; removal.Leftover == 0 {
		return nil, errors.New("the aggregator has not acted on the removal; `plinth status` says whether it runs")
	}
	if removal.Leftovers = object.Status.Leftovers; !r.Abandon {
		return removal, nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.AbandonAnnotation)
	if _, err := kube.For[v1alpha1.MemberCluster](f.Hub).Patch(ctx, r.Name, patch); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	object, err = f.Await(ctx, r.Name, r.Patience, func(*v1alpha1.MemberCluster) bool { return false })
	removal.Removed = object == nil
	return removal, err
}
