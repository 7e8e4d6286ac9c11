package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/text"
)

// remove returns the next step for an addon that is being deleted: stop its workloads, clean the hosts, and
// delete the rest. After a restart the steps that are done pass at once.
func (p *pass) remove() *applier.Pass {
	step := &applier.Pass{Cluster: p.cluster, Set: p.set()}
	cleans := p.release != nil && p.release.Cleanup != nil && p.object.Annotations[v1alpha1.SkipCleanupAnnotation] != "true"
	switch {
	case applier.Abandoned(p.object):
		step.Set.Spare, step.Done = apply.Everything, p.abandoned
	case cleans && !p.stopped:
		step.Set.Spare = func(live *apply.Live) bool {
			return p.release.Supports(live.Ref) || p.release.IsCleanup(live.Ref)
		}
		step.Done = p.stopping
	case cleans && p.object.Status.CleanupDue:
		for _, object := range p.release.Objects {
			if p.release.Supports(object.Ref()) {
				step.Set.Objects = append(step.Set.Objects, object)
			}
		}
		step.Set.Objects, step.Done = append(step.Set.Objects, p.release.Cleanup...), p.cleaning
	default:
		step.Done = p.deleting
	}
	return step
}

func (p *pass) stopping(ctx context.Context, result *apply.Result) error {
	if !result.Settled() {
		return p.report(ctx, result, p.describeLeftovers)
	}
	p.stopped = true
	p.passes.Enqueue(p.name)
	return nil
}

func (p *pass) cleaning(ctx context.Context, result *apply.Result) error {
	due := p.object.Status.CleanupDue
	err := p.report(ctx, result, func(status *v1alpha1.AddonStatus, o *observation) {
		message := "the hosts are clean"
		if status.CleanupDue = !o.placed || o.Pending != ""; status.CleanupDue {
			message = fmt.Sprintf("cleaning the hosts: %s; to go on without, annotate it %s=true",
				cmp.Or(o.failure, o.Failing, o.Pending, "starting"), v1alpha1.SkipCleanupAnnotation)
		}
		p.describeRemoval(status, o, message)
	})
	if missed := p.nodes.dead(p.name); due && !p.object.Status.CleanupDue && missed != nil {
		p.Events.Eventf(p.object, nil, corev1.EventTypeWarning, "HostsNotCleaned", "Delete", "these nodes are not Ready, and keep the addon's files: %s",
			text.Line(text.List(missed), v1alpha1.MaxMessage/2))
	}
	return err
}

func (p *pass) deleting(ctx context.Context, result *apply.Result) error {
	if !result.Settled() {
		return p.report(ctx, result, p.describeLeftovers)
	}
	none, err := addon.RecordSet(p.Namespace, p.name, nil)
	if err == nil {
		err = p.store(ctx, none)
	}
	if errors.Is(err, errStoring) {
		return nil // The watch says when it has gone.
	} else if err != nil {
		return err
	}
	return p.finish(ctx, nil)
}

func (p *pass) abandoned(ctx context.Context, result *apply.Result) error {
	var left []string
	for _, live := range result.Spared {
		left = append(left, live.Ref.String())
	}
	for _, failure := range result.Failures {
		left = append(left, "any "+failure.Ref.String())
	}
	if slices.Sort(left); p.release != nil {
		left = append(left, fmt.Sprintf("Secret %s/%s", p.Namespace, addon.RecordName(p.name)))
	}
	return p.finish(ctx, left)
}

func (p *pass) finish(ctx context.Context, left []string) error {
	_, err := applier.Finish(ctx, p.mgr.GetClient(), p.Events, p.object.DeepCopy(), left)
	return client.IgnoreNotFound(err)
}

func (p *pass) describeLeftovers(status *v1alpha1.AddonStatus, o *observation) {
	status.CleanupDue = status.CleanupDue || p.changesHosts(o.Leftovers)
	// Removal starts with the last stage, so what is being deleted is what it waits for.
	var going, rest []string
	for _, live := range o.Leftovers {
		if live.Meta.DeletionTimestamp != nil {
			going = append(going, live.Ref.String())
		} else {
			rest = append(rest, live.Ref.String())
		}
	}
	left := append(going, rest...)
	if o.failure != "" {
		left = append([]string{o.failure}, left[min(len(left), 1):]...)
	}
	if len(left) == 0 {
		left = []string{"its objects"}
	}
	p.describeRemoval(status, o, applier.Blocked(left))
}

func (p *pass) describeRemoval(status *v1alpha1.AddonStatus, o *observation, message string) {
	removing := finding{reasonDeleting, message}
	p.setConditions(status, removing, removing, cmp.Or(found(reasonApplyFailed, o.failure), found(reasonPodsFailing, o.Failing)))
	status.SetReady(p.object.Generation, false, reasonDeleting, message)
}
