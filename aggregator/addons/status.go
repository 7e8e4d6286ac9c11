package addons

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

// The reasons of the conditions, beside those of an addon.Refusal.
const (
	reasonRunning     = "Running"
	reasonRollingOut  = "RollingOut"
	reasonWaiting     = "Waiting"
	reasonSuspended   = "Suspended"
	reasonDeleting    = "Deleting"
	reasonApplyFailed = "ApplyFailed"
	reasonPodsFailing = "PodsFailing"
	reasonDeadline    = "DeadlineExceeded"
	reasonNoPods      = "NoPods"
	reasonNotApplied  = "NotApplied"
	reasonNone        = "AsExpected"
)

var conditions = prometheus.NewGaugeVec(prometheus.GaugeOpts{
	Name: "plinth_addon_condition", Help: "1 while an Addon's condition is true: Ready, Stalled, Available, Progressing or Degraded.",
}, []string{"addon", "condition"})

// finding is a condition that holds, unless it is zero.
type finding struct{ reason, message string }

func found(reason, message string) finding {
	if message == "" {
		return finding{}
	}
	return finding{reason, message}
}

// observation is what a pass found.
type observation struct {
	*apply.Result
	addon.Health
	// placed is true if every wanted object is in place, and failure says why not if a write failed.
	placed  bool
	failure string
}

// report has describe fill in the status, and writes that if it is news.
func (p *pass) report(ctx context.Context, result *apply.Result, describe func(*v1alpha1.AddonStatus, *observation)) error {
	next := p.object.DeepCopy()
	o, err := p.observe(result)
	if err != nil {
		return err
	}
	describe(&next.Status, o)
	for _, name := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionStalled, v1alpha1.ConditionAvailable, v1alpha1.ConditionProgressing, v1alpha1.ConditionDegraded} {
		value := 0.0
		if meta.IsStatusConditionTrue(next.Status.Conditions, name) {
			value = 1
		}
		conditions.WithLabelValues(p.name, name).Set(value)
	}
	if equality.Semantic.DeepEqual(&p.object.Status, &next.Status) {
		return nil
	}
	if err := p.mgr.GetClient().Status().Update(ctx, next); loop.Outdated(err) || apierrors.IsNotFound(err) {
		p.passes.EnqueueAfter(p.name, burst)
		return nil
	} else if err != nil {
		return fmt.Errorf("writing the status of Addon %s: %w", p.name, err)
	}
	p.announce(next)
	p.object = next
	return nil
}

// observe also takes the values out of the result's failures, which the loop goes on to log.
func (p *pass) observe(result *apply.Result) (*observation, error) {
	o := &observation{Result: result, placed: len(result.Failures)+len(result.Waiting) == 0}
	failures := slices.DeleteFunc(slices.Clone(result.Failures), func(f apply.Failure) bool { return p.release != nil && p.release.AwaitsKind(f) })
	if len(failures) > 0 {
		o.failure = p.release.Describe(failures)
	}
	for i, failure := range result.Failures {
		result.Failures[i] = p.release.Hide(failure)
	}
	lives := slices.Concat(result.Objects, result.Spared)
	if !o.placed {
		// Those that could not be updated still run.
		lives = nil
		for _, kind := range addon.WorkloadKinds {
			lives = append(lives, p.cluster.Objects(kind)...)
		}
	}
	var workloads []runtime.Object
	present := map[apply.Ref]bool{}
	for _, live := range lives {
		if live.Owner == addon.Owner(p.name) && slices.Contains(addon.WorkloadKinds, live.Ref.GroupKind) && live.Meta.DeletionTimestamp == nil {
			workload, err := addon.Decode(live)
			if err != nil {
				return nil, err
			}
			workloads, present[live.Ref] = append(workloads, workload), true
		}
	}
	dead, troubles := p.nodes.ailing()
	if o.Health = addon.Assess(workloads, dead, troubles); p.release != nil {
		for _, object := range p.release.Objects {
			if ref := object.Ref(); slices.Contains(addon.WorkloadKinds, ref.GroupKind) && !present[ref] {
				o.Unavailable = cmp.Or(o.Unavailable, ref.String()+" does not exist")
			}
		}
	}
	return o, nil
}

// describe is for an addon that is not being removed.
func (p *pass) describe(status *v1alpha1.AddonStatus, o *observation) {
	applying := p.release != nil && !p.object.Spec.Suspend
	if status.Images = o.Images; p.release != nil {
		status.Chart, status.TargetVersion, status.Nodes = p.release.Chart, p.release.Version, nil
		if p.release.OnNodes {
			status.Nodes = new(p.nodes.count(p.name))
		}
		status.CleanupDue = status.CleanupDue || p.changesHosts(o.Objects)
	}
	pending := o.Pending
	switch {
	case !o.placed:
		pending = "its objects are being applied"
	case !applying || pending != "":
	case len(o.Leftovers)+len(o.Spared) > 0:
		pending = fmt.Sprintf("%s is being pruned", slices.Concat(o.Leftovers, o.Spared)[0].Ref)
		if !p.rolledOut {
			p.passes.Enqueue(p.name)
		}
		p.rolledOut = true
	default:
		p.rolledOut, status.ObservedVersion = true, p.release.Version
	}

	unavailable := found(reasonNoPods, o.Unavailable)
	if status.ObservedVersion == "" && (!applying || !o.placed) {
		unavailable = finding{reasonNotApplied, "it has not been installed yet"}
	}
	progressing := found(reasonRollingOut, pending)
	degraded := cmp.Or(found(reasonApplyFailed, o.failure), found(reasonPodsFailing, o.Failing), p.overdue(status, o, pending))
	p.setConditions(status, unavailable, progressing, degraded)

	waiting := found(reasonWaiting, p.awaited)
	if p.object.Spec.Suspend {
		waiting = found(reasonSuspended, p.awaited)
	}
	switch problem := cmp.Or(degraded, waiting, progressing, unavailable); {
	case p.dependents != nil:
		status.SetReady(p.object.Generation, false, reasonDeleting, applier.Blocked([]string{"the addon " + p.dependents[0] + ", which depends on it"}))
	case p.refusal != nil:
		message := p.refusal.Error()
		if status.TargetVersion != "" {
			message += fmt.Sprintf("; %s %s stays as it is", status.Chart, status.TargetVersion)
		}
		if p.refusal.Final() {
			status.SetStalled(p.object.Generation, p.refusal.Reason, message)
		} else {
			status.SetReady(p.object.Generation, false, p.refusal.Reason, message)
		}
	case problem != finding{}:
		status.SetReady(p.object.Generation, false, problem.reason, problem.message)
	case !applying:
		status.SetReady(p.object.Generation, true, reasonSuspended, "it is suspended, so nothing is repaired")
	case status.Nodes != nil && *status.Nodes == 0:
		status.SetReady(p.object.Generation, true, reasonRunning, fmt.Sprintf("%s %s is installed, but no node qualifies", status.Chart, status.ObservedVersion))
	default:
		status.SetReady(p.object.Generation, true, reasonRunning, fmt.Sprintf("%s %s has rolled out", status.Chart, status.ObservedVersion))
	}
}

// changesHosts reports whether one of the objects may leave something behind for the release's clean-up. An install
// that never got so far must not clean up after whatever else has that name.
func (p *pass) changesHosts(objects []*apply.Live) bool {
	return p.release != nil && p.release.Cleanup != nil && slices.ContainsFunc(objects, func(live *apply.Live) bool {
		return live.Ref.GroupKind == addon.DaemonSetKind && !p.release.IsCleanup(live.Ref)
	})
}

// overdue reports a rollout that has stood still for too long. The deadline runs from the last step, so that a
// large cluster's rollout can take as long as it needs.
func (p *pass) overdue(status *v1alpha1.AddonStatus, o *observation, pending string) finding {
	deadline := time.Duration(p.object.Spec.ProgressDeadlineSeconds) * time.Second
	before := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionDegraded)
	if p.progressAt.IsZero() && before != nil && before.Reason == reasonDeadline {
		p.progress, p.progressAt = o.Progress, time.Now().Add(-deadline) // A restart is no progress.
	}
	if pending == "" {
		p.progress = "done"
		return finding{}
	}
	if p.progress != o.Progress || p.progressAt.IsZero() {
		p.progress, p.progressAt = o.Progress, time.Now()
	}
	if left := deadline - time.Since(p.progressAt); left > 0 {
		p.passes.EnqueueAfter(p.name, left)
		return finding{}
	}
	return finding{reasonDeadline, fmt.Sprintf("no progress in %s: %s", deadline, pending)}
}

func (p *pass) setConditions(status *v1alpha1.AddonStatus, unavailable, progressing, degraded finding) {
	set := func(condition string, value bool, f finding) {
		status.SetCondition(p.object.Generation, condition, value, cmp.Or(f.reason, reasonNone), f.message)
	}
	set(v1alpha1.ConditionAvailable, unavailable == finding{}, unavailable)
	set(v1alpha1.ConditionProgressing, progressing != finding{}, progressing)
	set(v1alpha1.ConditionDegraded, degraded != finding{}, degraded)
}

// announce is silent about the short rollout that each new node brings.
func (p *pass) announce(next *v1alpha1.Addon) {
	before, after := &p.object.Status, &next.Status
	if before.TargetVersion != after.TargetVersion && before.TargetVersion != "" {
		p.Events.Eventf(next, nil, corev1.EventTypeNormal, reasonRollingOut, "Apply", "%s goes from %s to %s", after.Chart, before.TargetVersion, after.TargetVersion)
	}
	if before.ObservedVersion != after.ObservedVersion {
		p.Events.Eventf(next, nil, corev1.EventTypeNormal, "RolledOut", "Apply", "%s %s has rolled out", after.Chart, after.ObservedVersion)
	}
	was, now := before.Ready(), after.Ready()
	calm := []string{reasonRunning, reasonRollingOut, reasonWaiting, reasonSuspended, reasonDeleting}
	if !slices.Contains(calm, now.Reason) && (was == nil || was.Reason != now.Reason || was.ObservedGeneration != now.ObservedGeneration) {
		p.Events.Eventf(next, nil, corev1.EventTypeWarning, now.Reason, "Apply", "%s", now.Message)
	}
}
