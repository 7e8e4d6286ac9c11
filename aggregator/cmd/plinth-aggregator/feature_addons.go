package main

import (
	"context"

	"plinth.dev/plinth/aggregator/addons"
	"plinth.dev/plinth/pkg/addon"
)

func init() {
	features[addon.Feature] = func(ctx context.Context, env *environment) error {
		return addons.Setup(ctx, env.mgr, addons.Options{Namespace: env.namespace, Taints: env.taints, Fleet: env.fleet, Events: env.events})
	}
}
