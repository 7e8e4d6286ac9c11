// Package fleet keeps every node's verdict, and keeps the Node's marks, its NodeReport and its
// Enrollment in step with it.
//
// Watches and agents feed what they learn into one record a node. Deciding on a record does no I/O, so
// it happens at once; workers then write what differs, every Node before any report.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/aggregator/policies"
	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/verdict"
)

const (
	// workers is how many writes are in flight at most. It is the only throttle: a verdict must not wait.
	workers = 16
	// loadTimeout ends a leader that cannot fill its caches, so that another can try.
	loadTimeout = 5 * time.Minute
	// writeTimeout frees a worker from a request that hangs.
	writeTimeout = 30 * time.Second
)

// External is a verifier other than Plinth's own.
type External interface {
	// Check says what is wrong with source, if anything.
	Check(source *v1alpha1.External) error
	// Loaded is closed once Statement knows all that is stored.
	Loaded() <-chan struct{}
	Statement(source *v1alpha1.External, node string, now time.Time) verdict.Statement
}

// source is where the settings or the policies come from.
type source[T any] interface {
	Get() T
	Loaded() <-chan struct{}
	// Refresh has the counts in its status written again.
	Refresh()
}

// Fleet is the leader's knowledge of every node.
type Fleet struct {
	client   client.Client
	cache    cache.Cache
	events   events.EventRecorder
	log      logr.Logger
	taints   marks.TaintKeys
	settings source[*settings.Settings]
	policies source[[]*verdict.Policy]
	external External
	now      func() time.Time

	queue   priorityqueue.PriorityQueue[task]
	loaded  chan struct{}
	pins    pins
	budget  budget
	witness witnesses

	mu       sync.RWMutex // guards nodes; never taken while a node's lock is held
	nodes    map[string]*node
	watchers atomic.Pointer[[]func(string)]
}

// New adds the fleet to mgr.
func New(mgr manager.Manager, taints marks.TaintKeys, config *settings.Store, store *policies.Store, recorder events.EventRecorder) (*Fleet, error) {
	f := &Fleet{
		client: mgr.GetClient(), cache: mgr.GetCache(), events: recorder, log: mgr.GetLogger().WithName("fleet"),
		taints: taints, settings: config, policies: store, now: time.Now,
		loaded: make(chan struct{}), nodes: map[string]*node{},
		queue: priorityqueue.New("fleet", func(o *priorityqueue.Opts[task]) { o.RateLimiter = loop.Backoff[task]() }),
	}
	f.watchers.Store(new([]func(string)))
	config.Watch(f.settingsChanged)
	config.AddSummary(f.summarise)
	return f, errors.Join(mgr.Add(f), store.Setup(mgr, f), f.setupRevocations(mgr), metrics.Registry.Register(collector{f}))
}

// SetExternal lets policies take verdicts from e. It must be called before the manager starts.
func (f *Fleet) SetExternal(e External) { f.external = e }

// CheckExternal says why verdicts cannot be taken from source, if they cannot.
func (f *Fleet) CheckExternal(source *v1alpha1.External) error {
	if f.external == nil {
		return errors.New("external: switch on the chart's value features.secl.enabled")
	}
	return f.external.Check(source)
}

// Loaded is closed once this aggregator leads and knows every node.
func (f *Fleet) Loaded() <-chan struct{} { return f.loaded }

func (f *Fleet) isLoaded() bool {
	select {
	case <-f.loaded:
		return true
	default:
		return false
	}
}

// Watch has changed called with a node's name whenever its Standing may have changed, other than by
// its quote growing old. changed must not block.
func (f *Fleet) Watch(changed func(node string)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watchers.Store(new(append(slices.Clone(*f.watchers.Load()), changed)))
}

// Start runs the fleet until ctx ends. Nothing is decided before all that is stored has been read:
// a policy that is not loaded yet must not look like a policy that is gone.
func (f *Fleet) Start(ctx context.Context) error {
	if err := f.load(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("loading the fleet: %w", err)
	} else if err != nil {
		return nil //nolint:nilerr // It was told to stop.
	}
	f.log.Info("Loaded the fleet", "nodes", len(f.all()))
	f.PoliciesChanged()
	f.summaryChanged()

	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for f.work(ctx) {
			}
		})
	}
	<-ctx.Done()
	f.queue.ShutDown()
	running.Wait()
	return nil
}

func (f *Fleet) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if err := f.watch(ctx); err != nil {
		return err
	}
	others := []<-chan struct{}{f.settings.Loaded(), f.policies.Loaded()}
	if f.external != nil {
		others = append(others, f.external.Loaded())
	}
	for _, loaded := range others {
		select {
		case <-loaded:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	f.restore()
	close(f.loaded)
	return nil
}

// PoliciesChanged has every node judged again.
func (f *Fleet) PoliciesChanged() {
	for _, n := range f.all() {
		f.Recheck(n.name)
	}
}

func (f *Fleet) settingsChanged() {
	if f.isLoaded() {
		f.resizeBudget()
	}
	for _, n := range f.all() {
		n.mu.Lock()
		n.requote()
		n.mu.Unlock()
		f.Recheck(n.name)
	}
}

func (f *Fleet) summaryChanged() {
	f.settings.Refresh()
	f.policies.Refresh()
}

func (f *Fleet) all() []*node {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Collect(maps.Values(f.nodes))
}

// lock returns the record of a node with its lock held, or nil if there is none and create is false.
func (f *Fleet) lock(name string, create bool) *node {
	for {
		f.mu.RLock()
		n := f.nodes[name]
		f.mu.RUnlock()
		if n == nil && !create {
			return nil
		} else if n == nil {
			f.mu.Lock()
			if f.nodes[name] == nil {
				f.nodes[name] = newNode(name)
			}
			f.mu.Unlock()
			continue
		}
		n.mu.Lock()
		if !n.dropped {
			return n
		}
		n.mu.Unlock()
	}
}

// dropIfUnused forgets a node that no object names any more, so that memory stays flat under churn.
func (f *Fleet) dropIfUnused(n *node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.dropped && n.object.get() == nil && n.report.get() == nil && n.enrollment.get() == nil && n.identity.UID == "" {
		n.dropped = true
		delete(f.nodes, n.name)
	}
}
