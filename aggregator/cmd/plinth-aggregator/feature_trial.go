package main

import (
	"context"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/trial"
)

// Helm cannot install a TrustPolicy in the release that installs its CRD, so the aggregator makes the
// trial's. Its owner is a ClusterRole that the chart has only during a trial, so it cannot outlast one.
func init() {
	features["trial"] = func(_ context.Context, env *environment) error {
		return new(loop.Loop).Setup(env.mgr, "trial", func(ctx context.Context) (time.Duration, error) {
			policy, owner := trial.Policy(), &rbacv1.ClusterRole{}
			if err := env.mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: "plinth-trial"}, owner); err != nil {
				return 0, client.IgnoreNotFound(err)
			}
			if err := controllerutil.SetOwnerReference(owner, policy, env.mgr.GetScheme()); err != nil {
				return 0, err
			}
			return 0, client.IgnoreAlreadyExists(env.mgr.GetClient().Create(ctx, policy))
		})
	}
}
