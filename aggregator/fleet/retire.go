package fleet

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// retention is how long the policies keep a deleted node whose TPM nothing vouched for.
const retention = 24 * time.Hour

// leaving is what goes with a deleted Node.
type leaving struct {
	report, enrollment bool
}

// leaves returns what must be deleted now that the node's Node is. What stays is what a node could
// gain by losing: its pin, the policies that hold it, and a verdict of Untrusted.
func (n *node) leaves(now time.Time) leaving {
	if n.identity.Gone == nil {
		return leaving{}
	}
	e := n.enrollment.get()
	// Automation may have made the Enrollment of the next machine with this name already.
	pinned := e != nil && e.Spec.EndorsementKey.Canonical() == n.identity.Pin
	vouched := e != nil && (e.Spec.Approved || e.Status.Acceptance != "" || len(e.Spec.Tags) > 0)
	revoked := n.refusal != nil && n.refusal.Reason == reason.Revoked

	switch {
	case n.state.Verdict == v1alpha1.Untrusted:
		return leaving{}
	case n.state.Verdict == v1alpha1.Unmanaged:
		return leaving{report: true, enrollment: pinned && !vouched && !revoked}
	case n.ephemeral:
		return leaving{report: true, enrollment: pinned && !revoked}
	case !vouched && now.Sub(n.identity.Gone.Time) >= retention:
		return leaving{report: true, enrollment: pinned && !revoked}
	}
	return leaving{}
}

// retire deletes what goes with a deleted Node, and reports whether there was anything.
func (f *Fleet) retire(ctx context.Context, n *node) (bool, error) {
	n.mu.Lock()
	f.decide(n)
	what, enrollment, report := n.leaves(f.now()), n.enrollment.get(), n.report.get()
	n.retiring = what.report
	n.mu.Unlock()
	if !what.report {
		return false, nil
	}

	// The report goes last, since it is what tells a new leader to finish the job.
	if what.enrollment {
		unchanged := client.Preconditions{UID: &enrollment.UID, ResourceVersion: &enrollment.ResourceVersion}
		if err := f.client.Delete(ctx, enrollment.DeepCopy(), unchanged); client.IgnoreNotFound(err) != nil {
			return true, fmt.Errorf("deleting its Enrollment: %w", err)
		}
	}
	if report != nil {
		if err := f.client.Delete(ctx, report.DeepCopy(), client.Preconditions{UID: &report.UID}); client.IgnoreNotFound(err) != nil {
			return true, fmt.Errorf("deleting its NodeReport: %w", err)
		}
	}
	f.log.Info("Forgot a deleted node", "node", n.name, "enrollmentDeleted", what.enrollment)

	n.mu.Lock()
	defer n.mu.Unlock()
	if what.enrollment {
		n.enrollment.deleted(enrollment)
		f.recheckAll(f.pins.set(n.name, n.enrollment.get()))
	}
	if report != nil {
		n.report.deleted(report)
	}
	n.retiring = false
	f.recheckAll(append(f.budget.forget(n.name), n.name))
	f.reset(n)
	return true, nil
}
