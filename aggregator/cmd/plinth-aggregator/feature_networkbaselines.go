package main

import (
	"context"

	"plinth.dev/plinth/aggregator/baselines"
	"plinth.dev/plinth/aggregator/quarantines"
)

func init() {
	features["networkBaselines"] = func(ctx context.Context, env *environment) error {
		quarantine, err := quarantines.Setup(ctx, env.mgr, quarantines.Options{Namespace: env.namespace, Settings: env.settings, Events: env.events})
		if err != nil {
			return err
		}
		return baselines.Setup(ctx, env.mgr, baselines.Options{Namespace: env.namespace, Settings: env.settings, Quarantine: quarantine, Events: env.events})
	}
}
