// Package addons keeps each Addon's release in the cluster, and its label on the nodes that qualify. An addon is
// one target of the applier.
package addons

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/marks"
)

// burst lets the events of many nodes share one pass.
const burst = 100 * time.Millisecond

// Fleet says how nodes stand.
type Fleet interface {
	Loaded() <-chan struct{}
	Standing(node string) fleet.Standing
	Watch(changed func(node string))
}

// Options configures the controller.
type Options struct {
	// Namespace is Plinth's own.
	Namespace string
	Taints    marks.TaintKeys
	Fleet     Fleet
	Events    events.EventRecorder
}

type controller struct {
	Options
	mgr manager.Manager
	// cluster and api act as addon.Account.
	cluster *apply.Cluster
	api     kubernetes.Interface
	secrets *apply.View
	passes  *applier.Loop[string]
	nodes   *labeller

	// mu guards the maps. A state belongs to the pass over its addon.
	mu     sync.Mutex
	addons addon.Addons
	states map[string]*state
}

// Setup adds the controller to mgr.
func Setup(ctx context.Context, mgr manager.Manager, options Options) (err error) {
	c := &controller{Options: options, mgr: mgr, addons: addon.Addons{}, states: map[string]*state{}}
	config := c.as(addon.User(options.Namespace, ""))
	if c.cluster, err = apply.Connect(ctx, config, apply.Options{}); err != nil {
		return err
	}
	if c.api, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	// Each addon has a goroutine, so that a slow registry holds up no other.
	c.passes = applier.NewLoop("addons", 0, c.plan)
	c.secrets = c.cluster.Observer().View(c.enqueueAll)
	c.nodes = newLabeller(mgr, options.Fleet, c.exists, c.enqueueAll)
	return errors.Join(mgr.Add(manager.RunnableFunc(c.run)), metrics.Registry.Register(conditions))
}

func (c *controller) as(user string) *rest.Config {
	config := rest.CopyConfig(c.mgr.GetConfig())
	config.Impersonate, config.Timeout = rest.ImpersonationConfig{UserName: user}, time.Minute
	return config
}

// run decides nothing before all that is stored has been read: an addon that is not loaded yet would look like
// one that is gone.
func (c *controller) run(ctx context.Context) error {
	err := errors.Join(
		loop.Follow(ctx, c.mgr.GetCache(), c.sawAddon),
		loop.Follow(ctx, c.mgr.GetCache(), func(*corev1.ConfigMap, bool) { c.enqueueAll() }),
		loop.Follow(ctx, c.mgr.GetCache(), c.nodes.sawNode),
		loop.Follow(ctx, c.mgr.GetCache(), c.nodes.sawReport),
	)
	select {
	case <-c.Fleet.Loaded():
	case <-ctx.Done():
		return nil
	}
	if err != nil {
		return err
	}
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { c.nodes.run(ctx) })
	return c.passes.Start(ctx)
}

func (c *controller) sawAddon(object *v1alpha1.Addon, deleted bool) {
	c.mu.Lock()
	// Passes hold on to the old map.
	c.addons = maps.Clone(c.addons)
	if c.addons[object.Name] = object; deleted {
		delete(c.addons, object.Name)
	}
	c.mu.Unlock()
	c.passes.Enqueue(object.Name)
	// Others may wait for it to come or to go.
	c.enqueueAll()
}

func (c *controller) all() addon.Addons {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addons
}

func (c *controller) exists(name string) bool { return c.all()[name] != nil }

// enqueueAll is cheap: a pass that has nothing to do sends no request.
func (c *controller) enqueueAll() {
	for name := range c.all() {
		c.passes.EnqueueAfter(name, burst)
	}
}

// Secret implements addon.Store. The watch starts with the first addon that needs it.
func (c *controller) Secret(_ context.Context, name string) (*corev1.Secret, error) {
	kind := corev1.SchemeGroupVersion.WithKind("Secret")
	live, err := c.secrets.Find(kind, c.Namespace, apply.Ref{GroupKind: kind.GroupKind(), Namespace: c.Namespace, Name: name})
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s/%s: %w", c.Namespace, name, err)
	} else if live == nil {
		return nil, fmt.Errorf("there is no Secret %s/%s", c.Namespace, name)
	}
	var secret corev1.Secret
	return &secret, live.Decode(&secret)
}

// ConfigMap implements addon.Store.
func (c *controller) ConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	var configMap corev1.ConfigMap
	err := c.mgr.GetCache().Get(ctx, types.NamespacedName{Namespace: c.Namespace, Name: name}, &configMap)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no ConfigMap %s/%s", c.Namespace, name)
	}
	return &configMap, err
}
