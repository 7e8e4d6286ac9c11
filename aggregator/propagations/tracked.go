package propagations

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/propagation"
)

const reportGap = 100 * time.Millisecond

// tracked is one Propagation.
type tracked struct {
	*controller
	name                string
	object              atomic.Pointer[v1alpha1.Propagation]
	status              *loop.Status[*v1alpha1.PropagationStatus]
	collector, reporter *loop.Worker
	stop                context.CancelFunc

	// found is the collector's last result, or nil.
	found    atomic.Pointer[finding]
	renderer propagation.Renderer
	// awaited is true while sources that are being deleted wait for the targets.
	awaited atomic.Bool
	// stirred is true if the view has seen a change since the collector last looked.
	stirred atomic.Bool
	// view is the collector's.
	view *apply.View

	// outcomes holds an *outcome for each key.
	outcomes sync.Map
}

// finding is what the collector made of one generation at one moment. It is immutable.
type finding struct {
	object *v1alpha1.Propagation
	// plan and selection are nil if invalid is set, or the Propagation is being deleted.
	plan      *propagation.Plan
	selection *propagation.Selection
	invalid   error
	// waiting are the sources whose deletion waits for their copies'.
	waiting []apply.Ref
	// fault is why the sources' finalizers are not as they should be.
	fault error
}

func (c *controller) track(object, latest *v1alpha1.Propagation) *tracked {
	t := &tracked{
		controller: c, name: object.Name, status: loop.NewStatus(c.client, latest, &latest.Status),
		collector: loop.NewWorker(), reporter: loop.NewWorker(),
	}
	t.object.Store(object)
	ctx := log.IntoContext(c.life, log.FromContext(c.life).WithValues("propagation", t.name))
	life, stop := context.WithCancel(ctx)
	t.stop = stop
	go t.reporter.Run(life, reportGap, t.report)
	go func() {
		t.view = c.observer.View(t.stir)
		t.collector.Run(life, 0, t.collect)
		// If its own finalizer was taken off by hand, nothing else would ever take off its sources'.
		if ctx.Err() == nil {
			if _, err := t.releaseSources(ctx, &finding{object: t.object.Load()}, true); err != nil {
				log.FromContext(ctx).Error(err, "Could not take a deleted Propagation's finalizer off its sources", "finalizer", propagation.Finalizer(t.name))
			}
		}
		t.view.Close()
	}()
	return t
}

func (t *tracked) saw(object *v1alpha1.Propagation) {
	t.status.Saw(object.ResourceVersion, &object.Status)
	if before := t.object.Swap(object); before.Generation != object.Generation || !applier.Claimed(object) {
		t.collector.Kick()
	}
	t.reporter.Kick()
}

func (t *tracked) stir() {
	t.stirred.Store(true)
	t.collector.Kick()
}

// collect finds the sources, brings their finalizers up to date, and hands them to the targets.
func (t *tracked) collect(ctx context.Context) (time.Duration, error) {
	object, last := t.object.Load(), t.found.Load()
	if err := applier.Claim(ctx, t.client, object.DeepCopy()); err != nil {
		return 0, err
	}
	found, deleting, stirred := &finding{object: object}, object.DeletionTimestamp != nil, t.stirred.Swap(false)
	edited := last == nil || last.object.Generation != object.Generation
	if edited {
		// The old view goes last, so that the watches which both need keep running.
		defer t.view.Close()
		t.view = t.observer.View(t.stir)
		if !deleting {
			found.plan, found.invalid = propagation.Compile(object, t.hub)
		}
	} else {
		found.plan, found.invalid, found.selection = last.plan, last.invalid, last.selection
	}

	var claim error
	if found.plan != nil {
		found.selection = found.plan.Select(v1alpha1.Push, t.view, t.namespaceLabels, found.selection)
		var claimed bool
		if claimed, claim = t.claimSources(ctx, found); claimed {
			found.selection = found.plan.Select(v1alpha1.Push, t.view, t.namespaceLabels, found.selection)
		}
	}
	waiting, release := t.releaseSources(ctx, found, deleting)
	found.waiting, found.fault = waiting, errors.Join(claim, release)

	if t.found.Store(found); edited {
		t.enqueue(t.name)
	} else if !found.selection.Same(last.selection) || stirred && t.spares() {
		t.enqueue(t.name, v1alpha1.Push)
	}
	t.reporter.Kick()
	if found.selection != nil && found.selection.Incomplete {
		return 0, errors.Join(found.fault, errors.New("some sources cannot be read; the status says why"))
	}
	return 0, found.fault
}

// spares reports whether a member keeps a copy that is not wanted. It may do so only while its source exists,
// which the selection does not show.
func (t *tracked) spares() (spares bool) {
	for _, o := range t.outcomes.Range {
		spares = spares || len(o.(*outcome).remaining) > 0
	}
	return spares
}
