package fleet

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"plinth.dev/plinth/aggregator/loop"
)

// step is a kind of work on a node. Its value is its priority.
type step int

const (
	// stepRecord writes the node's Enrollment and NodeReport.
	stepRecord step = iota
	// stepMark writes its Node.
	stepMark
	// stepAnnounce calls the watchers, with no lock held.
	stepAnnounce
)

func (s step) options() priorityqueue.AddOpts { return priorityqueue.AddOpts{Priority: new(int(s))} }

type task struct {
	node string
	step step
}

// Recheck has a node judged again, and what follows written.
func (f *Fleet) Recheck(node string) { f.recheckAfter(node, 0) }

func (f *Fleet) recheckAfter(node string, delay time.Duration) {
	options := stepMark.options()
	options.After = delay
	f.queue.AddWithOpts(options, task{node, stepMark})
}

func (f *Fleet) recheckAll(nodes []string) {
	for _, node := range nodes {
		f.Recheck(node)
	}
}

func (f *Fleet) work(ctx context.Context) bool {
	t, shutdown := f.queue.Get()
	if shutdown {
		return false
	}
	defer f.queue.Done(t)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	var err error
	switch t.step {
	case stepAnnounce:
		for _, changed := range *f.watchers.Load() {
			changed(t.node)
		}
	case stepMark:
		err = f.mark(ctx, t.node)
	case stepRecord:
		err = f.record(ctx, t.node)
	}
	if err == nil {
		f.queue.Forget(t)
		return true
	}
	if !loop.Outdated(err) && !apierrors.IsNotFound(err) && !errors.Is(err, context.Canceled) {
		writeErrors.Inc()
		f.log.Error(err, "Could not bring a node up to date; will retry", "node", t.node)
	}
	options := t.step.options()
	options.RateLimited = true
	f.queue.AddWithOpts(options, t)
	return true
}
