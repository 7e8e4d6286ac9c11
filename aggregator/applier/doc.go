// Package applier is the loop behind NetworkBaseline, Addon and Propagation: for each target it asks a
// front end what is wanted, has package apply make it so, retries, and tallies the outcome.
//
// A front end connects to each cluster once, and plans one target at a time:
//
//	cluster, err := apply.Connect(ctx, config, apply.Options{})  // A member: Identity is the hub's own.
//	loop := applier.NewLoop("addons", 4, plan)                   // mgr.Add(loop); loop.Enqueue(key) on any input's event.
//
//	func plan(ctx context.Context, key string) (*applier.Pass, error) {
//		// The owner is gone: return nil, nil. Otherwise, before anything is written:
//		err := applier.Claim(ctx, client, addon)
//		owner := apply.Owner{Kind: "Addon", Name: addon.Name}
//		// Objects are immutable: keep them until their input changes, and a pass costs a map look-up each.
//		object, err := apply.NewObject(owner, rendered, apply.Handling{Stage: 1})
//		return &applier.Pass{
//			Cluster: cluster,
//			Set: apply.Set{
//				Scope: apply.Scope{Owner: owner}, Objects: objects,
//				Recorded: addon.Status.Kinds, Record: storeKindsInStatus,
//			},
//			Done: func(ctx context.Context, result *apply.Result) error { /* write the status */ },
//		}, nil
//	}
//
// The loop runs a target again when one of its objects changes, status included, so Done also sees a
// workload become ready or a copy's status move. It retries a pass that did not settle, or whose Done failed.
//
//   - Invalid input: give the last good Objects, or none and Spare: apply.Everything.
//   - Deletion: give no Objects, and call Finish with what is left, until it returns true.
//   - No deliveries for now: leave those objects out and Spare them.
//   - Many targets: post each outcome on a Board, and write the owner's status from its Summary. Give each
//     cluster its own record of kinds, on the cluster's object, so that no status grows with the targets.
//   - A cluster that may hang: 0 workers gives each target a goroutine, and each Cluster bounds its own writes.
//   - A diff: Cluster.Diff takes the same Set, and needs nothing of this package.
package applier
