// Package loop runs a controller that has one thing to keep right, however many objects bear on it.
package loop

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Backoff retries soon, and never so late that a mended fault goes unnoticed for long.
func Backoff[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](10*time.Millisecond, 10*time.Second)
}

// Loop is one such controller. The zero value is ready for Setup.
type Loop struct {
	queue atomic.Pointer[queue]
}

// Pass does the loop's work, and says how soon to do it again if nothing changes; 0 is never.
type Pass func(context.Context) (time.Duration, error)

// Setup makes the leader run pass once its caches are filled, and after each change to an object of
// the watched kinds.
func (l *Loop) Setup(mgr manager.Manager, name string, pass Pass, watched ...client.Object) error {
	b := builder.ControllerManagedBy(mgr).Named(name).
		WithOptions(controller.Options{RateLimiter: Backoff[reconcile.Request]()}).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			l.queue.Store(&q)
			q.Add(reconcile.Request{})
			return nil
		}))
	for _, kind := range watched {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
			return []reconcile.Request{{}}
		}))
	}
	return b.Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		again, err := pass(ctx)
		if Outdated(err) {
			// The watch event that the cache has yet to see brings the next pass; the timer is a fallback.
			return reconcile.Result{RequeueAfter: time.Second}, nil
		} else if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: again}, nil
	}))
}

// RunWithin asks for a pass no later than delay from now. Calls in the meantime share it.
func (l *Loop) RunWithin(delay time.Duration) {
	if q := l.queue.Load(); q != nil {
		(*q).AddAfter(reconcile.Request{}, delay)
	}
}

// Outdated reports whether a write failed only because it rested on an old view of its object.
func Outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}
