package main

import (
	"context"

	"plinth.dev/plinth/aggregator/secl"
)

func init() {
	features["secl"] = func(_ context.Context, env *environment) error {
		source, err := secl.New(env.mgr, env.fleet.Recheck)
		env.fleet.SetExternal(source)
		return err
	}
}
