package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/text"
)

// record brings a node's Enrollment and NodeReport up to date.
func (f *Fleet) record(ctx context.Context, name string) error {
	n := f.lock(name, false)
	if n == nil {
		return nil
	}
	n.mu.Unlock()
	defer f.dropIfUnused(n)
	if retired, err := f.retire(ctx, n); retired || err != nil {
		return err
	}
	// A failure to enrol must not keep a verdict from being written.
	return errors.Join(f.enrol(ctx, n), f.writeReport(ctx, n))
}

func (f *Fleet) writeReport(ctx context.Context, n *node) error {
	n.mu.Lock()
	d := f.decide(n)
	patch, err := f.markPatch(n, d)
	if d == nil || err != nil || patch != nil && !n.unmarkable {
		n.mu.Unlock()
		if patch != nil && f.queue.NumRequeues(task{n.name, stepMark}) == 0 {
			f.Recheck(n.name)
		}
		return err
	}
	stored, status := n.report.get(), n.status(d)
	n.mu.Unlock()

	if stored == nil {
		stored = &v1alpha1.NodeReport{ObjectMeta: metav1.ObjectMeta{Name: n.name}}
		if err := f.client.Create(ctx, stored); err != nil {
			return fmt.Errorf("creating its NodeReport: %w", err)
		}
		n.mu.Lock()
		n.report.wrote(nil, stored)
		n.mu.Unlock()
	}
	status.Observed = *stored.Status.Observed.DeepCopy()
	status.SetReady(stored.Generation, d.verdict == v1alpha1.Trusted || d.verdict == v1alpha1.Unmanaged, string(status.Reason), status.Message)
	if !equality.Semantic.DeepEqual(&stored.Status, status) {
		if err := f.updateReport(ctx, n, stored, status); err != nil {
			return fmt.Errorf("writing its NodeReport: %w", err)
		}
	}
	if status.Enforcement.Withdrawal != v1alpha1.WithdrawalActive {
		f.recheckAll(f.budget.free(n.name))
	}
	return nil
}

func (f *Fleet) updateReport(ctx context.Context, n *node, stored *v1alpha1.NodeReport, status *v1alpha1.NodeReportStatus) error {
	// The answer is decoded into the object, so it must share nothing with the node's record.
	report := &v1alpha1.NodeReport{ObjectMeta: *stored.ObjectMeta.DeepCopy(), Status: *status.DeepCopy()}
	err := f.client.Status().Update(ctx, report)
	if apierrors.IsInvalid(err) {
		// Nothing that a node sends may keep its verdict from being stored.
		f.log.Error(err, "Storing a report without its claims and self-reported facts", "node", n.name)
		report.Status.Claims, report.Status.LastTrusted, report.Status.SelfReported = nil, nil, v1alpha1.SelfReported{}
		err = f.client.Status().Update(ctx, report)
	}
	if err != nil {
		return err
	}
	report.ManagedFields = nil
	n.mu.Lock()
	n.report.wrote(stored, report)
	n.mu.Unlock()
	f.tell(&stored.Status, report)
	return nil
}

// status returns what the node's report should say, but for its conditions.
func (n *node) status(d *decision) *v1alpha1.NodeReportStatus {
	s := &v1alpha1.NodeReportStatus{
		Verdict: d.verdict, Reason: d.finding.Reason, Message: text.Line(d.finding.Message, v1alpha1.MaxMessage),
		Since:    metav1.Unix(n.state.Since.Unix(), 0),
		External: d.assessment.Enforced && !d.assessment.Quoted,
		Node:     n.identity, EndorsementKey: n.key, Refusal: n.refusal,
		Policies: n.results[:min(len(n.results), v1alpha1.MaxPolicies)],
		Claims:   n.claims, SelfReported: n.self, Enforcement: d.enforcement,
	}
	if n.lastTrusted != n.claims && !equality.Semantic.DeepEqual(n.lastTrusted, n.claims) {
		s.LastTrusted = n.lastTrusted
	}
	return s
}

// tell logs the transitions that a write has stored, and leaves an event on the Node for each.
func (f *Fleet) tell(before *v1alpha1.NodeReportStatus, report *v1alpha1.NodeReport) {
	name, after := report.Name, &report.Status
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: after.Node.UID}}
	event := func(good bool, reason, message string) {
		kind := corev1.EventTypeWarning
		if good {
			kind = corev1.EventTypeNormal
		}
		// The recorder merges events about the same versions of the same objects, and keeps only the
		// first message. The report's version keeps each transition apart.
		f.events.Eventf(object, report, kind, reason, "Attest", "%s", text.Line(message, v1alpha1.MaxMessage))
	}

	if before.Verdict != after.Verdict || after.Verdict == v1alpha1.Untrusted && before.Reason != after.Reason {
		transitions.WithLabelValues(string(after.Verdict)).Inc()
		f.log.Info("Verdict changed", "node", name, "from", before.Verdict, "to", after.Verdict, "reason", after.Reason, "message", after.Message)
		message := fmt.Sprintf("%s: %s", after.Reason, after.Message)
		if after.Verdict == v1alpha1.Untrusted && after.LastTrusted != nil && after.Claims != nil {
			message = strings.Join(append([]string{message}, policy.Diff(after.LastTrusted, after.Claims)...), "; ")
		}
		if before.Verdict != "" || after.Verdict != v1alpha1.Unmanaged {
			event(after.Verdict != v1alpha1.Untrusted && after.Verdict != v1alpha1.Stale, string(after.Verdict), message)
		}
	}
	if r := after.Refusal; r != nil && (before.Refusal == nil || before.Refusal.Reason != r.Reason) {
		f.log.Info("Refused evidence", "node", name, "reason", r.Reason, "message", r.Message)
		event(false, string(r.Reason), r.Message)
	}
	if w := after.Enforcement.Withdrawal; w != before.Enforcement.Withdrawal && w != "" {
		event(w == v1alpha1.WithdrawalMaintenance, withdrawals[w].Reason, withdrawals[w].Message)
	}
	if released := after.Enforcement.Released; released && !before.Enforcement.Released {
		event(false, "Released", "an admin has lifted Plinth's taints; `plinth resume` puts them back")
	}
}

var withdrawals = map[v1alpha1.Withdrawal]struct{ Reason, Message string }{
	v1alpha1.WithdrawalActive:      {"Withdrawing", "the node has a slot of the budget, and loses what its policies withdraw"},
	v1alpha1.WithdrawalOverBudget:  {"OverBudget", "the budget is spent, so the node keeps the pods that it has; it takes no new ones"},
	v1alpha1.WithdrawalMaintenance: {"InMaintenance", "the node keeps the pods that it has until its maintenance window ends"},
}
