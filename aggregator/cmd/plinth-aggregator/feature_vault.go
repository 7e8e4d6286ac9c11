package main

import (
	"context"

	"plinth.dev/plinth/aggregator/vaults"
)

func init() {
	features["vault"] = func(ctx context.Context, env *environment) error {
		return vaults.Setup(ctx, env.mgr, env.fleet, env.agents, env.settings)
	}
}
