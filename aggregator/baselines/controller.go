// Package baselines keeps each namespace's NetworkPolicies as the NetworkBaselines want them. A namespace
// is one target of the applier for all its baselines, so that one never goes before its successor is there.
package baselines

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/baseline"
)

// workers matches the applier's bound on writes in flight.
const workers = 32

// Quarantine says whether quarantine is switched on.
type Quarantine interface {
	// Loaded is closed once On can be believed.
	Loaded() <-chan struct{}
	On() bool
	// Watch has changed called after On changes.
	Watch(changed func())
}

// Options configures the controller.
type Options struct {
	// Namespace is Plinth's own.
	Namespace  string
	Settings   *settings.Store
	Quarantine Quarantine
	Events     events.EventRecorder
}

type controller struct {
	Options
	mgr     manager.Manager
	cluster *apply.Cluster
	passes  *applier.Loop[string]
	reports loop.Loop
	board   applier.Board
	hold    hold

	// mu guards what follows.
	mu         sync.Mutex
	baselines  map[string]v1alpha1.NetworkBaseline
	namespaces map[string]*namespace
	// edition is nil until every input is loaded: a pass before that would prune or rewrite.
	edition *edition
	// behind holds the namespaces that have had no pass under this edition.
	behind sets.Set[string]
}

// Setup adds the controller to mgr.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	// Every policy is watched, so that one whose label a tenant strips is still found.
	cluster, err := apply.Connect(ctx, mgr.GetConfig(), apply.Options{WatchAll: true})
	if err != nil {
		return err
	}
	c := &controller{
		Options: options, mgr: mgr, cluster: cluster,
		baselines: map[string]v1alpha1.NetworkBaseline{}, namespaces: map[string]*namespace{},
	}
	c.passes = applier.NewLoop("baselines", workers, c.plan)
	options.Settings.AddCheck(func(spec *v1alpha1.ClusterConfigSpec) error { return baseline.CheckConfig(&spec.Network) })
	options.Settings.Watch(c.reconsider)
	options.Quarantine.Watch(c.reconsider)
	return errors.Join(
		mgr.Add(manager.RunnableFunc(c.run)),
		c.reports.Setup(mgr, "networkbaselines", c.report, &v1alpha1.NetworkBaseline{}),
		metrics.Registry.Register(coverage),
	)
}

func (c *controller) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.hold.watch(ctx, c.mgr.GetConfig(), c.enqueueAll) })
	group.Go(func() error {
		err := errors.Join(loop.Follow(ctx, c.mgr.GetCache(), c.sawBaseline), loop.Follow(ctx, c.mgr.GetCache(), c.sawNamespace))
		for _, loaded := range []<-chan struct{}{c.Settings.Loaded(), c.Quarantine.Loaded()} {
			select {
			case <-loaded:
			case <-ctx.Done():
				return nil
			}
		}
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.publish()
		c.mu.Unlock()
		return c.passes.Start(ctx)
	})
	return group.Wait()
}

func (c *controller) sawBaseline(object *v1alpha1.NetworkBaseline, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, known := c.baselines[object.Name]
	now := *object
	if known && c.edition != nil && c.edition.catalog.Get(now.Name) != nil {
		// The status may not have caught up with the last valid spec.
		now.Status.Applied = c.edition.catalog.Get(now.Name).Applied
	}
	if c.baselines[object.Name] = now; deleted {
		delete(c.baselines, object.Name)
	}
	// Deletion moves the generation too.
	if c.edition != nil && (deleted || !known || before.Generation != now.Generation) {
		c.publish()
	}
}

func (c *controller) sawNamespace(object *corev1.Namespace, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ns := c.namespaces[object.Name]
	if ns == nil {
		ns = &namespace{}
		c.namespaces[object.Name] = ns
	}
	if ns.object = object; deleted {
		ns.object = nil
	}
	c.passes.Enqueue(object.Name)
}

func (c *controller) settings() baseline.Settings {
	return baseline.Settings{Network: c.Settings.Get().Spec.Network, Namespace: c.Namespace, Quarantine: c.Quarantine.On()}
}

func (c *controller) reconsider() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.edition != nil && !equality.Semantic.DeepEqual(c.edition.settings, c.settings()) {
		c.publish()
	}
}

// publish puts a new edition in force. It queues every namespace: a pass that has nothing to do costs a
// few map look-ups.
func (c *controller) publish() {
	c.edition = newEdition(c.baselines, c.settings())
	c.behind = sets.KeySet(c.namespaces)
	for name := range c.behind {
		c.passes.Enqueue(name)
	}
	c.reports.RunWithin(reportDelay)
}

func (c *controller) enqueueAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.namespaces {
		c.passes.Enqueue(name)
	}
}
