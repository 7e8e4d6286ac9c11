package main

import (
	"context"

	"plinth.dev/plinth/aggregator/propagations"
)

func init() {
	features["propagation"] = func(_ context.Context, env *environment) error {
		return propagations.Setup(env.mgr, env.namespace, env.events)
	}
}
