package explain

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/marks"
)

// consequences takes labels and taints from the Node itself: they are what the scheduler sees, and an
// agent or an admin may have changed them while the aggregator is down.
func consequences(subject *Subject, setup *installation.Installation, now time.Time) []string {
	s, node := &subject.Report.Status, subject.Node
	if node == nil {
		lines := []string{"The Node was deleted. If it registers again, it starts from this report."}
		if s.Enforcement.Withdrawal == v1alpha1.WithdrawalActive {
			lines = append(lines, "It still holds a slot of the budget.")
		}
		return lines
	}
	lines := marksOf(node, s.Verdict, setup.Taints())
	if node.Labels[marks.Released] == "true" {
		lines = append(lines, fmt.Sprintf("An admin has released it: Plinth neither taints nor drains it until `plinth resume %s`.", node.Name))
	} else if s.Enforcement.Released {
		lines = append(lines, "An admin has released every node of its policies: Plinth neither taints nor drains it until `plinth resume --all`.")
	} else if line := withdrawal(s.Enforcement, setup.Config.Status.Budget); line != "" {
		lines = append(lines, line)
	}
	if window := s.Enforcement.Maintenance; window != nil {
		until := window.Until.UTC().Format(time.RFC3339)
		if now.Before(window.Until.Time) {
			lines = append(lines, fmt.Sprintf("It is in maintenance until %s, and can change its boot without eviction.", until))
		} else {
			lines = append(lines, fmt.Sprintf("Its maintenance window ran out at %s.", until))
		}
	}
	return lines
}

func marksOf(node *corev1.Node, verdict v1alpha1.Verdict, keys marks.TaintKeys) []string {
	var lines []string
	label, labelled := node.Labels[marks.Trusted]
	switch {
	case label == "true":
		lines = append(lines, fmt.Sprintf("It is labelled %s=true, so pods that require trust can run on it.", marks.Trusted))
	case labelled:
		lines = append(lines, fmt.Sprintf("It is labelled %s=%s, so pods that require trust are not placed on it.", marks.Trusted, label))
	case verdict != v1alpha1.Unmanaged:
		lines = append(lines, fmt.Sprintf("It lacks the label %s, so pods that require trust are not placed on it.", marks.Trusted))
	}
	for _, taint := range node.Spec.Taints {
		if !keys.Owns(taint) {
			continue
		}
		effect := "takes no new pods but those that tolerate it"
		if taint.Effect == corev1.TaintEffectNoExecute {
			effect = "loses the pods that do not tolerate it, whatever their PodDisruptionBudgets say"
		}
		lines = append(lines, fmt.Sprintf("It has the taint %s, so it %s.", taint.ToString(), effect))
	}
	return lines
}

func withdrawal(e v1alpha1.Enforcement, budget v1alpha1.BudgetStatus) string {
	switch e.Withdrawal {
	case v1alpha1.WithdrawalOverBudget:
		return fmt.Sprintf("It keeps the pods that it has, because the budget is spent (%d of %d slots).", budget.Used, budget.Limit)
	case v1alpha1.WithdrawalMaintenance:
		return "It keeps the pods that it has until its maintenance window ends."
	case v1alpha1.WithdrawalActive:
		losses := []string{"pods of namespaces that require trust are removed"}
		if e.Action == v1alpha1.ActionDrain {
			losses = []string{"it is drained, honouring PodDisruptionBudgets"}
		}
		if e.Quarantine {
			losses = append(losses, "its policies ask for its pods to be quarantined")
		}
		return "It holds a slot of the budget: " + strings.Join(losses, ", and ") + "."
	}
	return ""
}
