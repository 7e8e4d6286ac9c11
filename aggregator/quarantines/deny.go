package quarantines

import (
	"context"
	"time"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/quarantine"
)

// rediscover is how soon a kind that can deny is used once the cluster serves it.
const rediscover = 10 * time.Second

var denyOwner = apply.Owner{Kind: "Quarantine", Name: v1alpha1.ClusterConfigName}

// planDeny keeps the deny for as long as quarantine is switched on, so that an incident needs only labels.
// It uses every kind that is served, since nothing says which of them the network plugin enforces.
func (c *Controller) planDeny(ctx context.Context, key string) (*applier.Pass, error) {
	set := apply.Set{Scope: apply.Scope{Owner: denyOwner}, Independent: true}
	for _, kind := range quarantine.DenyKinds {
		set.Recorded = append(set.Recorded, v1alpha1.AppliedKind{Group: kind.Group, Kind: kind.Kind})
	}
	if c.On() {
		served, err := quarantine.Served(ctx, c.cluster)
		if err != nil {
			return nil, err
		}
		for _, resource := range served {
			object, err := apply.NewObject(denyOwner, quarantine.Deny(resource.GroupVersion().WithKind(resource.Kind), c.options.Namespace), apply.Handling{Whole: true})
			if err != nil {
				return nil, err
			}
			set.Objects = append(set.Objects, object)
		}
		c.deny.EnqueueAfter(key, rediscover)
	}
	return &applier.Pass{Cluster: c.cluster, Set: set, Done: func(_ context.Context, result *apply.Result) error {
		if len(result.Changes) > 0 {
			c.reporter.soon()
		}
		return nil
	}}, nil
}
