package baselines

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/baseline"
)

// reportDelay lets the namespaces of a burst share one write of the status.
const reportDelay = 200 * time.Millisecond

var coverage = prometheus.NewGaugeVec(prometheus.GaugeOpts{
	Name: "plinth_baseline_policies", Help: "NetworkPolicies that baselines call for, by state: ready or missing.",
}, []string{"state"})

// report keeps the finalizer and the status of every baseline. Policies do not wait for the finalizer,
// since a pass prunes those of a baseline that has gone without one.
func (c *controller) report(ctx context.Context) (time.Duration, error) {
	var list v1alpha1.NetworkBaselineList
	if err := c.mgr.GetClient().List(ctx, &list); err != nil {
		return 0, err
	}
	edition, selected := c.tally()
	var errs []error
	var ready, missing int32
	for i := range list.Items {
		object := &list.Items[i]
		current := edition != nil && edition.objects[object.Name].UID == object.UID && edition.objects[object.Name].Generation == object.Generation
		err := applier.Claim(ctx, c.mgr.GetClient(), object)
		if err == nil && (current || applier.Abandoned(object)) {
			err = c.reportOne(ctx, object, edition, selected[object.Name])
		}
		errs = append(errs, client.IgnoreNotFound(err))
		if n := object.Status.Namespaces; n != nil {
			ready, missing = ready+n.Ready, missing+n.Targets-n.Ready
		}
	}
	if edition != nil {
		coverage.WithLabelValues("ready").Set(float64(ready))
		coverage.WithLabelValues("missing").Set(float64(missing))
	}
	return 0, errors.Join(errs...)
}

// tally returns each baseline's namespaces, or nothing while some namespace is behind the edition.
func (c *controller) tally() (*edition, map[string][]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.behind) > 0 {
		return nil, nil
	}
	selected := map[string][]string{}
	for name, ns := range c.namespaces {
		for _, wanted := range ns.last.wanted {
			selected[wanted] = append(selected[wanted], name)
		}
	}
	return c.edition, selected
}

func (c *controller) reportOne(ctx context.Context, object *v1alpha1.NetworkBaseline, edition *edition, selected []string) error {
	before := object.Status.DeepCopy()
	delivery, complete := c.board.Summary(object.Name, object.Generation, selected)
	object.Status.Namespaces = &delivery
	if object.DeletionTimestamp != nil {
		leftovers := c.board.Leftovers(object.Name)
		if gone, err := applier.Finish(ctx, c.mgr.GetClient(), c.Events, object, leftovers); gone || err != nil {
			return err
		}
		object.Status.SetReady(object.Generation, false, "Deleting", applier.Blocked(leftovers))
	} else if complete {
		describe(&object.Status, edition.catalog.Get(object.Name))
	} else {
		return nil // A later edition has overtaken this one, and brings its own report.
	}
	if equality.Semantic.DeepEqual(before, &object.Status) {
		return nil
	}
	if err := c.mgr.GetClient().Status().Update(ctx, object); err != nil {
		return fmt.Errorf("writing the status of NetworkBaseline %s: %w", object.Name, err)
	}
	if now, was := object.Status.Ready(), before.Ready(); (now.Reason == "Invalid" || now.Reason == "Failed") &&
		(was == nil || was.Reason != now.Reason || was.ObservedGeneration != now.ObservedGeneration) {
		c.Events.Eventf(object, nil, corev1.EventTypeWarning, now.Reason, "Apply", "%s", now.Message)
	}
	return nil
}

func describe(status *v1alpha1.NetworkBaselineStatus, b *baseline.Baseline) {
	status.Applied = b.Applied.DeepCopy()
	d := status.Namespaces
	count := fmt.Sprintf("%d of %d namespaces have %s", d.Ready, d.Targets, baseline.PolicyName(b.Name))
	switch {
	case b.Invalid != nil && b.Applied != nil:
		status.SetStalled(b.Generation, "Invalid", fmt.Sprintf("%v; the last valid spec stays in force", b.Invalid))
	case b.Invalid != nil:
		status.SetStalled(b.Generation, "Invalid", b.Invalid.Error())
	case d.Failed > 0:
		status.SetReady(b.Generation, false, "Failed", fmt.Sprintf("%s; %s: %s", count, d.Failures[0].Target, d.Failures[0].Message))
	case d.Ready < d.Targets:
		status.SetReady(b.Generation, false, "Applying", count)
	case d.Leftover > 0:
		status.SetReady(b.Generation, false, "Pruning", fmt.Sprintf("%s; %d more are still to go, first %s", count, d.Leftover, d.Leftovers[0]))
	default:
		status.SetReady(b.Generation, true, "Applied", count)
	}
}
