// Package quarantines cuts off the pods of the nodes whose reports call for it: it labels them, keeps the
// cluster-wide deny where the cluster serves one, and reports how far that holds.
package quarantines

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/quarantine"
)

// Options configures the controller.
type Options struct {
	// Namespace is Plinth's own.
	Namespace string
	Settings  *settings.Store
	Events    events.EventRecorder
}

// Controller follows the TrustPolicies and NodeReports.
type Controller struct {
	options  Options
	mgr      manager.Manager
	cluster  *apply.Cluster
	deny     *applier.Loop[string]
	labeller *labeller
	reporter reporter
	loaded   chan struct{}

	// mu guards what follows.
	mu sync.Mutex
	// asking names the policies that ask for quarantine, and nodes those that are in it.
	asking, nodes sets.Set[string]
	watchers      []func()
}

// Setup adds the controller to mgr.
func Setup(ctx context.Context, mgr manager.Manager, options Options) (*Controller, error) {
	api, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	cluster, err := apply.Connect(ctx, mgr.GetConfig(), apply.Options{WatchAll: true})
	if err != nil {
		return nil, err
	}
	c := &Controller{options: options, mgr: mgr, cluster: cluster, loaded: make(chan struct{}), asking: sets.New[string](), nodes: sets.New[string]()}
	c.deny = applier.NewLoop("quarantine", 1, c.planDeny)
	c.labeller = newLabeller(ctx, api, c.reporter.recount)
	options.Settings.AddSummary(c.reporter.summarise)
	return c, errors.Join(
		mgr.Add(manager.RunnableFunc(c.run)),
		c.reporter.loop.Setup(mgr, "quarantine-report", c.report),
		metrics.Registry.Register(quarantined),
	)
}

// Loaded is closed once the stored policies and reports are known.
func (c *Controller) Loaded() <-chan struct{} { return c.loaded }

// On reports whether a policy asks for quarantine or a node is in it.
func (c *Controller) On() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.asking)+len(c.nodes) > 0
}

// Watch has changed called after On may have changed. It must not block.
func (c *Controller) Watch(changed func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers = append(c.watchers, changed)
}

func (c *Controller) run(ctx context.Context) error {
	err := errors.Join(
		loop.Follow(ctx, c.mgr.GetCache(), func(policy *v1alpha1.TrustPolicy, deleted bool) {
			c.set(c.asking, policy.Name, !deleted && quarantine.AsksFor(policy))
		}),
		loop.Follow(ctx, c.mgr.GetCache(), func(report *v1alpha1.NodeReport, deleted bool) {
			if applies := !deleted && quarantine.Applies(report); c.set(c.nodes, report.Name, applies) {
				c.labeller.set(report.Name, applies)
				c.reporter.soon()
			}
		}))
	if err != nil {
		return err
	}
	// Before this point, every label and the deny would have looked stale.
	close(c.loaded)
	c.deny.Enqueue(quarantine.DenyName)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.deny.Start(ctx) })
	c.labeller.run(ctx)
	return group.Wait()
}

// set puts a name in one of the sets or takes it out, and reports whether that is a change.
func (c *Controller) set(names sets.Set[string], name string, member bool) bool {
	c.mu.Lock()
	changed, watchers := names.Has(name) != member, c.watchers
	if member {
		names.Insert(name)
	} else {
		names.Delete(name)
	}
	c.mu.Unlock()
	if changed {
		c.deny.Enqueue(quarantine.DenyName)
		for _, watcher := range watchers {
			watcher()
		}
	}
	return changed
}
