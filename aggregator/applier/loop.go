package applier

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/pkg/apply"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 10 * time.Second
	// longestPass ends a pass over a cluster that hangs on every request, so that its status says so. The
	// next goes on where it stopped.
	longestPass = 5 * time.Minute
)

var (
	changes = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "plinth_applier_changes_total", Help: "Objects written, by front end and action.",
	}, []string{"loop", "action"})
	failures = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "plinth_applier_failed_passes_total", Help: "Passes over a target that failed and will be retried, by front end.",
	}, []string{"loop"})
)

func init() { metrics.Registry.MustRegister(changes, failures) }

// Pass is what one target must hold.
type Pass struct {
	Cluster *apply.Cluster
	// Set's Notify is the loop's to fill in.
	Set apply.Set
	// Done, if set, gets the result. An error makes the loop run the target again.
	Done func(context.Context, *apply.Result) error
}

// Plan returns the pass for a target, or nil once there is no such target. After an error nothing is
// touched, and the target is tried again.
type Plan[K comparable] func(context.Context, K) (*Pass, error)

// Loop keeps targets as a Plan wants them. Its queue is in memory and holds a target at most once, and
// no two passes over one target overlap.
type Loop[K comparable] struct {
	name    string
	workers int
	plan    Plan[K]
	queue   workqueue.TypedRateLimitingInterface[K]

	mu       sync.Mutex // guards followed
	followed map[K]following
}

type following struct {
	cluster *apply.Cluster
	scope   apply.Scope
}

// NewLoop returns a loop that works on so many targets at a time, or on all of them if workers is 0.
func NewLoop[K comparable](name string, workers int, plan Plan[K]) *Loop[K] {
	failures.WithLabelValues(name)
	return &Loop[K]{
		name: name, workers: workers, plan: plan, followed: map[K]following{},
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, lastRetry),
			workqueue.TypedRateLimitingQueueConfig[K]{Name: name}),
	}
}

// Enqueue asks for a pass over a target. It never blocks, and may be called before Start.
func (l *Loop[K]) Enqueue(key K) { l.queue.Add(key) }

// EnqueueAfter asks for one after a delay.
func (l *Loop[K]) EnqueueAfter(key K, delay time.Duration) { l.queue.AddAfter(key, delay) }

// Start runs the loop until ctx ends.
func (l *Loop[K]) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName(l.name))
	context.AfterFunc(ctx, l.queue.ShutDown)
	var group sync.WaitGroup
	for range max(l.workers, 1) {
		group.Go(func() {
			for key, stopped := l.queue.Get(); !stopped && ctx.Err() == nil; key, stopped = l.queue.Get() {
				if l.workers > 0 {
					l.process(ctx, key)
				} else {
					group.Go(func() { l.process(ctx, key) })
				}
			}
		})
	}
	group.Wait()
	return nil
}

func (l *Loop[K]) process(ctx context.Context, key K) {
	defer l.queue.Done(key)
	settled, err := l.run(ctx, key)
	if err != nil && ctx.Err() == nil {
		failures.WithLabelValues(l.name).Inc()
		// The status has it for as long as it lasts. The log gets it once, if a first retry did not help.
		if l.queue.NumRequeues(key) == 1 {
			log.FromContext(ctx).Error(err, "Retrying", "target", key)
		}
	}
	if settled && err == nil {
		l.queue.Forget(key)
	} else {
		l.queue.AddRateLimited(key)
	}
}

func (l *Loop[K]) run(ctx context.Context, key K) (settled bool, err error) {
	pass, err := l.plan(ctx, key)
	if err != nil {
		return false, err
	}
	if pass == nil {
		l.follow(key, following{})
		return true, nil
	}
	l.follow(key, following{pass.Cluster, pass.Set.Scope})
	pass.Set.Notify = func() { l.queue.Add(key) }
	bounded, cancel := context.WithTimeout(ctx, longestPass)
	defer cancel()
	result := pass.Cluster.Sync(bounded, pass.Set)
	for _, change := range result.Changes {
		changes.WithLabelValues(l.name, string(change.Action)).Inc()
		if change.Action == apply.Adopted {
			log.FromContext(ctx).Info("Adopted an object", "object", change.Ref.String(), "owner", change.Owner.String())
		}
	}
	if pass.Done != nil {
		if err := pass.Done(ctx, result); err != nil {
			return false, err
		}
	}
	if len(result.Failures) > 0 {
		return false, result.Failures[0]
	}
	return result.Settled(), nil
}

// follow lets go of the watches that a target no longer needs.
func (l *Loop[K]) follow(key K, now following) {
	l.mu.Lock()
	before := l.followed[key]
	if l.followed[key] = now; now.cluster == nil {
		delete(l.followed, key)
	}
	l.mu.Unlock()
	if before.cluster != nil && before != now {
		before.cluster.Forget(before.scope)
	}
}
