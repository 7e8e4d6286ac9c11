// Package propagations is the Propagation front end of the applier.
//
// Each Propagation has a collector, which finds its sources on the hub and keeps their finalizers, and a
// reporter, which writes its status. Each direction of a Propagation on each member is one target of the
// applier's loop. None of them waits for another's cluster.
package propagations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/aggregator/members"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/member"
	"plinth.dev/plinth/pkg/propagation"
)

// account is the chart's ServiceAccount as which the objects that travel are read and written on the hub.
const account = "plinth-propagation"

// key names a target.
type key struct {
	propagation, cluster string
	direction            v1alpha1.Direction
}

// MarshalText names the target in the log.
func (k key) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s, %s %s", k.propagation, k.direction, k.cluster), nil
}

type controller struct {
	mgr     manager.Manager
	client  client.Client
	events  events.EventRecorder
	members *members.Registry
	loop    *applier.Loop[key]

	// These are set before anything else runs. config and observer act as the account.
	life     context.Context
	hub      propagation.Hub
	config   *rest.Config
	observer *apply.Observer

	mu         sync.RWMutex // guards the maps
	tracked    map[string]*tracked
	targets    map[key]*target
	namespaces map[string]labels.Set
}

// Setup has the leader keep MemberClusters and Propagations. namespace is Plinth's own.
func Setup(mgr manager.Manager, namespace string, recorder events.EventRecorder) error {
	c := &controller{
		mgr: mgr, client: mgr.GetClient(), events: recorder, hub: propagation.Hub{Namespace: namespace},
		config:  rest.CopyConfig(mgr.GetConfig()),
		tracked: map[string]*tracked{}, targets: map[key]*target{}, namespaces: map[string]labels.Set{},
	}
	c.config.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + account
	c.members = members.NewRegistry(c.client, recorder, c)
	c.loop = applier.NewLoop("propagation", 0, c.plan)
	return errors.Join(mgr.Add(c), metrics.Registry.Register(collector{c}))
}

// Start runs until ctx ends. No target runs before all that is stored has been read, since a Propagation
// that is not loaded yet must not look like one that is gone.
func (c *controller) Start(ctx context.Context) error {
	c.life = log.IntoContext(ctx, c.mgr.GetLogger().WithName("propagation"))
	// A fault here is retried and does not end the leader, which has nodes to attest.
	loading, loaded := context.WithCancel(c.life)
	defer loaded()
	var stored map[types.UID]*v1alpha1.Propagation
	loop.NewWorker().Run(loading, 0, func(context.Context) (_ time.Duration, err error) {
		if stored, err = c.prepare(c.life); err == nil {
			loaded()
		}
		return 0, err
	})
	if err := c.follow(c.life, stored); err != nil && ctx.Err() == nil {
		return err
	}
	return c.loop.Start(ctx)
}

// prepare returns the Propagations as an earlier leader last stored them, which a cache may not have yet.
func (c *controller) prepare(ctx context.Context) (map[types.UID]*v1alpha1.Propagation, error) {
	core, err := typedcorev1.NewForConfigAndClient(c.mgr.GetConfig(), c.mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	if c.hub.ID, err = member.LoadHub(ctx, core, c.hub.Namespace); err != nil {
		return nil, err
	}
	hub, err := apply.Connect(ctx, c.config, apply.Options{})
	if err != nil {
		return nil, err
	}
	c.observer = hub.Observer()
	var latest v1alpha1.PropagationList
	if err := c.mgr.GetAPIReader().List(ctx, &latest); err != nil {
		return nil, fmt.Errorf("listing Propagations: %w", err)
	}
	stored := map[types.UID]*v1alpha1.Propagation{}
	for i := range latest.Items {
		stored[latest.Items[i].UID] = &latest.Items[i]
	}
	return stored, nil
}

func (c *controller) follow(ctx context.Context, stored map[types.UID]*v1alpha1.Propagation) error {
	if err := cmp.Or(ctx.Err(), loop.Follow(ctx, c.mgr.GetCache(), c.onNamespace)); err != nil {
		return err
	}
	if err := c.members.Load(ctx, c.mgr, c.hub.Namespace, c.hub.ID); err != nil {
		return err
	}
	return loop.Follow(ctx, c.mgr.GetCache(), func(object *v1alpha1.Propagation, deleted bool) {
		c.onPropagation(object, cmp.Or(stored[object.UID], object), deleted)
		delete(stored, object.UID)
	})
}

func (c *controller) onPropagation(object, latest *v1alpha1.Propagation, deleted bool) {
	c.mu.Lock()
	t := c.tracked[object.Name]
	if deleted {
		delete(c.tracked, object.Name)
	} else if t == nil {
		c.tracked[object.Name] = c.track(object, latest)
	}
	c.mu.Unlock()
	if t != nil && deleted {
		t.stop()
		c.enqueue(object.Name)
	} else if t != nil {
		t.saw(object)
	}
}

func (c *controller) onNamespace(namespace *corev1.Namespace, deleted bool) {
	c.mu.Lock()
	before, known := c.namespaces[namespace.Name]
	if c.namespaces[namespace.Name] = namespace.Labels; deleted {
		delete(c.namespaces, namespace.Name)
	}
	c.mu.Unlock()
	if known && maps.Equal(before, namespace.Labels) {
		return
	}
	for _, t := range c.all() {
		if slices.ContainsFunc(t.object.Load().Spec.Resources, func(r v1alpha1.PropagatedResource) bool { return r.NamespaceSelector != nil }) {
			t.collector.Kick()
		}
	}
}

func (c *controller) namespaceLabels(name string) (labels.Set, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	set, known := c.namespaces[name]
	return set, known
}

// MemberChanged has every Propagation look at the member again.
func (c *controller) MemberChanged(name string) {
	for _, t := range c.all() {
		for _, direction := range v1alpha1.Directions {
			c.loop.Enqueue(key{t.name, name, direction})
		}
		t.reporter.Kick()
	}
	if m := c.members.Get(name); m != nil {
		for _, placement := range m.Status().Placements {
			c.loop.Enqueue(key{placement.Propagation, name, placement.Direction})
		}
	}
}

// enqueue asks for a pass over each of a Propagation's targets.
func (c *controller) enqueue(name string, directions ...v1alpha1.Direction) {
	if len(directions) == 0 {
		directions = v1alpha1.Directions
	}
	for _, m := range c.members.All() {
		for _, direction := range directions {
			c.loop.Enqueue(key{name, m.Name, direction})
		}
	}
}

func (c *controller) get(name string) *tracked {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tracked[name]
}

func (c *controller) all() []*tracked {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.tracked))
}

// statusFrom returns the member whose copies' status comes back, or "".
func (c *controller) statusFrom(spec *v1alpha1.PropagationSpec) string {
	for _, m := range c.members.All() {
		if cmp.Or(spec.StatusFrom, m.Name) == m.Name && propagation.Selects(spec, m.Object(), v1alpha1.Push) {
			return m.Name
		}
	}
	return ""
}
