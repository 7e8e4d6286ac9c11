// Package census counts this cluster's nodes for the trust gate of any hub that has it as a member, and
// keeps the count in the ClusterConfig's status.
package census

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/member"
	"plinth.dev/plinth/pkg/wire"
)

const (
	workers = 4
	// Pods are not watched cluster-wide, so those of a node that is left out are listed again after
	// podInterval, and later by podSpacing for each such node.
	podInterval = 2 * time.Second
	podSpacing  = 50 * time.Millisecond
	podTimeout  = 5 * time.Second
)

type census struct {
	mgr       manager.Manager
	namespace string
	fleet     *fleet.Fleet
	settings  *settings.Store
	queue     workqueue.TypedDelayingInterface[string]
	// urgent bounds the status writes that do not wait for others to join them.
	urgent *rate.Limiter

	mu    sync.Mutex // guards the rest
	term  string
	nodes map[string]counted
	roles map[role]int32
	// uncounted holds the nodes that were there at the start and have no role yet.
	uncounted map[string]bool
}

type counted struct {
	uid         types.UID
	role        role
	established bool
}

// Setup has the leader take the census.
func Setup(mgr manager.Manager, namespace string, nodes *fleet.Fleet, config *settings.Store) error {
	c := &census{
		mgr: mgr, namespace: namespace, fleet: nodes, settings: config,
		queue: workqueue.NewTypedDelayingQueue[string](), urgent: rate.NewLimiter(2, 2),
		nodes: map[string]counted{}, roles: map[role]int32{},
	}
	nodes.Watch(c.queue.Add)
	config.Watch(c.recountAll)
	config.AddSummary(c.summarise)
	return mgr.Add(c)
}

// Start runs until ctx ends.
func (c *census) Start(ctx context.Context) error {
	context.AfterFunc(ctx, c.queue.ShutDown)
	if err := c.load(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for name, stopped := c.queue.Get(); !stopped && ctx.Err() == nil; name, stopped = c.queue.Get() {
				c.count(ctx, name)
				c.queue.Done(name)
			}
		})
	}
	running.Wait()
	return nil
}

func (c *census) load(ctx context.Context) error {
	select {
	case <-c.fleet.Loaded():
	case <-ctx.Done():
		return ctx.Err()
	}
	// A leader that cannot read its Lease cannot renew it either, and exits.
	var lease coordinationv1.Lease
	if err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		return c.mgr.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: wire.EndpointName}, &lease) == nil, nil
	}); err != nil {
		return err
	}
	if err := loop.Follow(ctx, c.mgr.GetCache(), func(node *corev1.Node, _ bool) { c.queue.Add(node.Name) }); err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := c.mgr.GetCache().List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.term, c.uncounted = member.Term(&lease), map[string]bool{}
	for i := range nodes.Items {
		c.uncounted[nodes.Items[i].Name] = true
		c.queue.Add(nodes.Items[i].Name)
	}
	c.settings.Refresh()
	return nil
}

func (c *census) recountAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Collect(maps.Keys(c.nodes)) {
		c.queue.Add(name)
	}
}

// count brings one node's role up to date, and arranges to look again when time alone may change it.
func (c *census) count(ctx context.Context, name string) {
	// A read of a filled cache fails only for an object that is not there.
	key, node, report := client.ObjectKey{Name: name}, &corev1.Node{}, &v1alpha1.NodeReport{}
	if c.mgr.GetCache().Get(ctx, key, node, client.UnsafeDisableDeepCopy) != nil {
		c.set(name, nil)
		return
	}
	now, standing := time.Now(), c.fleet.Standing(name)
	past := history{established: standing.Verdict == v1alpha1.Trusted, since: now}
	if c.mgr.GetCache().Get(ctx, key, report, client.UnsafeDisableDeepCopy) == nil && report.Status.Verdict == standing.Verdict {
		past.since = report.Status.Since.Time
	}
	c.mu.Lock()
	before, others := c.nodes[name], c.roles[leftOut]
	c.mu.Unlock()
	past.established = past.established || before.uid == node.UID && before.established

	role, again := classify(node, standing, past, now), c.settings.Get().Timing.Interval
	switch {
	case role == trusted:
		again = standing.Evidence.At.Add(2*again).Sub(now) + time.Millisecond
	case role == leftOut && c.mayRunWorkloads(ctx, name):
		role = unproven
	case role == leftOut:
		again = podInterval + podSpacing*time.Duration(others)
	}
	c.set(name, &counted{uid: node.UID, role: role, established: past.established})
	c.queue.AddAfter(name, again)
}

// mayRunWorkloads asks the API server, since the agent's word on its pods is the word of the node in doubt.
func (c *census) mayRunWorkloads(ctx context.Context, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	var pods metav1.PartialObjectMetadataList
	pods.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	// Version 0 is answered from the server's index by node, and never from etcd.
	err := c.mgr.GetAPIReader().List(ctx, &pods, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}, client.MatchingFields{"spec.nodeName": node})
	return err != nil || slices.ContainsFunc(pods.Items, isWorkload)
}

// set records a node's role, or with nil that it is gone.
func (c *census) set(name string, node *counted) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, first := c.tally(), c.uncounted[name]
	delete(c.uncounted, name)
	if old, known := c.nodes[name]; known {
		c.roles[old.role]--
		delete(c.nodes, name)
	}
	if node != nil {
		c.roles[node.role]++
		c.nodes[name] = *node
	}
	switch after := c.tally(); {
	case (after.Trusted < before.Trusted || after.Failed > before.Failed) && c.urgent.Allow():
		c.settings.RefreshNow()
	case first || after != before:
		c.settings.Refresh()
	}
}

func (c *census) tally() v1alpha1.Census {
	return v1alpha1.Census{
		Counted: c.roles[unproven] + c.roles[trusted] + c.roles[failed],
		Trusted: c.roles[trusted], Failed: c.roles[failed], LeftOut: c.roles[leftOut],
	}
}

func (c *census) summarise(status *v1alpha1.ClusterConfigStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if status.Census = nil; c.term != "" && len(c.uncounted) == 0 {
		status.Census = &v1alpha1.CensusStatus{Census: c.tally(), Term: c.term}
	}
}
