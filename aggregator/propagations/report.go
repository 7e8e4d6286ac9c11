package propagations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/propagation"
	"plinth.dev/plinth/pkg/text"
)

// tally is how a Propagation stands on all the members.
type tally struct {
	delivery v1alpha1.Delivery
	// complete is false while a selected member has no outcome of the present generation.
	complete bool
	holds    []v1alpha1.TargetFailure
}

// report writes the Propagation's status, and lets it go once it is deleted and nothing of it is left.
func (t *tracked) report(ctx context.Context) (time.Duration, error) {
	object, found := t.object.Load(), t.found.Load()
	if found == nil || found.object.Generation != object.Generation {
		return 0, nil
	}
	var leftovers []string
	if object.DeletionTimestamp != nil {
		leftovers = t.remains(found)
		if free, err := applier.Finish(ctx, t.client, t.events, object.DeepCopy(), leftovers); free || err != nil {
			return 0, err
		}
	}
	sum, from := t.tally(object), ""
	if found.selection != nil && slices.ContainsFunc(found.selection.Sources, (*propagation.Source).CarriesStatus) {
		from = t.statusFrom(&object.Spec)
	}
	if from != "" && from != t.status.Get().StatusFrom {
		t.loop.Enqueue(key{t.name, from, v1alpha1.Push})
	}
	t.status.Edit(func(status *v1alpha1.PropagationStatus) {
		status.StatusFrom = from
		describeSources(status, found)
		describeExposure(status, object)
		status.Clusters, status.Held, status.Holds = &sum.delivery, int32(len(sum.holds)), sum.holds[:min(len(sum.holds), v1alpha1.MaxNamed)]
		describeReady(status, found, sum, leftovers)
	})
	return 0, client.IgnoreNotFound(t.status.Flush(ctx))
}

// remains names what keeps a deleted Propagation from going.
func (t *tracked) remains(found *finding) (leftovers []string) {
	for _, m := range t.members.All() {
		for _, direction := range v1alpha1.Directions {
			if placement, placed := m.Placement(t.name, direction); placed {
				for _, leftover := range t.leftovers(m, placement) {
					leftovers = append(leftovers, m.Name+": "+leftover)
				}
			}
		}
	}
	if found.fault != nil {
		leftovers = append(leftovers, fmt.Sprintf("the finalizer %s on its sources (%v)", propagation.Finalizer(t.name), found.fault))
	}
	return leftovers
}

// tally counts a member once, whichever directions it has.
func (t *tracked) tally(object *v1alpha1.Propagation) (sum tally) {
	var board applier.Board
	var selected []string
	for _, m := range t.members.All() {
		merged, hold, wanted, known := applier.Outcome{Generation: object.Generation, Ready: true}, "", false, false
		for _, direction := range v1alpha1.Directions {
			selects := object.DeletionTimestamp == nil && propagation.Selects(&object.Spec, m.Object(), direction)
			o := t.outcome(key{t.name, m.Name, direction})
			if wanted = wanted || selects; selects && (o == nil || o.Generation != object.Generation) {
				merged.Generation = 0
			}
			if o != nil {
				known, hold = true, cmp.Or(hold, o.hold)
				merged.Ready, merged.Failure = merged.Ready && (o.Ready || !selects), cmp.Or(merged.Failure, o.Failure)
				merged.Leftovers = append(merged.Leftovers, o.Leftovers...)
			}
		}
		if known {
			board.Post(t.name, m.Name, merged)
		}
		if wanted {
			selected = append(selected, m.Name)
		}
		if wanted && hold != "" {
			sum.holds = append(sum.holds, v1alpha1.TargetFailure{Target: m.Name, Message: text.Line(hold, v1alpha1.MaxMessage)})
		}
	}
	sum.delivery, sum.complete = board.Summary(t.name, object.Generation, selected)
	return sum
}

func describeSources(status *v1alpha1.PropagationStatus, found *finding) {
	status.Objects, status.Refused, status.Refusals = 0, 0, nil
	if s := found.selection; s != nil {
		status.Objects, status.Refused = int32(len(s.Sources)), int32(len(s.Refusals))
		for _, refusal := range s.Refusals[:min(len(s.Refusals), v1alpha1.MaxNamed)] {
			status.Refusals = append(status.Refusals, text.Line(refusal.Error(), v1alpha1.MaxMessage))
		}
	}
}

func describeExposure(status *v1alpha1.PropagationStatus, object *v1alpha1.Propagation) {
	ignored := propagation.Acknowledge(status, object.Annotations[v1alpha1.RotatedAnnotation], time.Now())
	last := propagation.LastExposure(status)
	if last == "" {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionExposed)
		return
	}
	message := fmt.Sprintf("rotate the Secrets in status.exposedSecrets, then annotate the Propagation %s=%s", v1alpha1.RotatedAnnotation, last)
	if status.ExposedMore != nil {
		message += "; the list is full, so rotate every Secret that it selects"
	}
	if ignored != nil {
		message += "; " + ignored.Error()
	}
	status.SetCondition(object.Generation, v1alpha1.ConditionExposed, true, "TrustLost", message)
}

func describeReady(status *v1alpha1.PropagationStatus, found *finding, sum tally, leftovers []string) {
	generation, d := found.object.Generation, sum.delivery
	not := func(reason, format string, args ...any) {
		status.SetReady(generation, false, reason, fmt.Sprintf(format, args...))
	}
	switch {
	case len(leftovers) > 0:
		not("Removing", "%s", applier.Blocked(leftovers))
	case found.invalid != nil:
		status.SetStalled(generation, "Invalid", found.invalid.Error()+"; the copies stay as they are")
	case status.Refused > 0:
		not("Refused", "%s%s", status.Refusals[0], andMore(status.Refused))
	case d.Failed > 0:
		not("Failed", "cluster %s: %s%s", d.Failures[0].Target, d.Failures[0].Message, andMore(d.Failed))
	case len(found.waiting) > 0:
		not("Removing", "the deletion of %s waits for its copies to go; annotate it %s=true to let it go first%s",
			found.waiting[0], v1alpha1.AbandonAnnotation, andMore(int32(len(found.waiting))))
	case len(sum.holds) > 0:
		not("Held", "cluster %s: %s%s", sum.holds[0].Target, sum.holds[0].Message, andMore(status.Held))
	case found.fault != nil:
		not("Failed", "%v", found.fault)
	case d.Leftover > 0:
		not("Removing", "waiting for %s to go%s", d.Leftovers[0], andMore(d.Leftover))
	case !sum.complete || d.Ready < d.Targets:
		not("Progressing", "%d of %d clusters are up to date", d.Ready, d.Targets)
	case d.Targets == 0:
		status.SetReady(generation, true, "NoClusters", "it selects no cluster")
	default:
		status.SetReady(generation, true, "Delivered", fmt.Sprintf("%d of %d clusters are up to date", d.Ready, d.Targets))
	}
}

func andMore(all int32) string {
	if all <= 1 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", all-1)
}
