package overview

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/text"
)

// Notice is something about the cluster as a whole that an admin should know.
type Notice struct {
	// Kind is for programs to match on.
	Kind    string `json:"kind"`
	Message string `json:"message"`
	// Next is a command that mends it or shows more.
	Next string `json:"next,omitempty"`
}

func notices(f *Fleet) []Notice {
	list, facts := []Notice{}, f.facts
	add := func(kind, next, format string, args ...any) {
		list = append(list, Notice{Kind: kind, Message: fmt.Sprintf(format, args...), Next: next})
	}
	switch a := f.Aggregator; a.State {
	case installation.Down:
		add("AggregatorDown", "kubectl get pods --all-namespaces -l app.kubernetes.io/name=plinth",
			"The aggregator is down, so the verdicts are not current: %s.", a.Message)
	case installation.Unknown:
		add("AggregatorUnknown", "", "The verdicts may not be current, since the aggregator's Lease cannot be read: %s.", a.Message)
	}
	if facts.misplaced {
		add("AggregatorPlacement", installation.PlacementFix,
			"The aggregator runs on %s, which is neither in the control plane nor labelled for it. That node's kubelet can read its token.", f.Aggregator.Node)
	}
	if why := invalid(&facts.config.Status.Observed); why != "" {
		add("ConfigInvalid", "kubectl edit clusterconfig "+v1alpha1.ClusterConfigName, "The ClusterConfig is invalid: %s", why)
	}
	enforcing := false
	var releasedPolicies []string
	for _, p := range facts.policies {
		enforcing = enforcing || inForce(&p).Mode == v1alpha1.Enforce
		if p.Annotations[marks.ReleasedAnnotation] == "true" {
			releasedPolicies = append(releasedPolicies, p.Name)
		}
		if why := invalid(&p.Status.Observed); why != "" {
			add("PolicyInvalid", "kubectl edit trustpolicy "+p.Name, "Policy %s is invalid: %s", p.Name, why)
		}
	}
	if b := f.Budget; b.Waiting > 0 {
		add("BudgetSpent", "kubectl get nodereports --field-selector status.verdict=Untrusted",
			"The budget is spent (%d of %d slots). Untrusted nodes that keep their pods for lack of a slot: %d.", b.Used, b.Limit, b.Waiting)
	}
	if len(releasedPolicies) > 0 {
		add("Released", "plinth resume --all", "Every node is released from Plinth's taints under these policies: %s.", text.List(releasedPolicies))
	} else if len(facts.released) > 0 {
		add("Released", "plinth resume "+oneOrAll(facts.released), "Released from Plinth's taints: %s.", text.List(facts.released))
	}
	if len(facts.unapproved) > 0 {
		add("AwaitingApproval", "plinth approve "+oneOrAll(facts.unapproved), "TPMs await approval: %s.", text.List(facts.unapproved))
	}
	if gone := facts.deletedUntrusted(); len(gone) > 0 {
		add("DeletedUntrusted", "plinth forget "+gone[0], "Deleted while Untrusted, and still counted against the budget: %s.", text.List(gone))
	}
	if !enforcing && len(f.Errors) == 0 {
		add("NotEnforcing", "plinth policy learn", "No policy enforces, so no node is labelled or tainted.")
	}
	return list
}

func invalid(status *v1alpha1.Observed) string {
	if ready := status.Ready(); ready != nil && ready.Status == metav1.ConditionFalse {
		return ready.Message
	}
	return ""
}

func oneOrAll(nodes []string) string {
	if len(nodes) == 1 {
		return nodes[0]
	}
	return "--all"
}

func (f *facts) deletedUntrusted() []string {
	if !f.counted {
		return nil
	}
	gone := maps.Clone(f.verdicts)
	for _, name := range f.nodes {
		delete(gone, name)
	}
	maps.DeleteFunc(gone, func(_ string, s standing) bool { return s.verdict != v1alpha1.Untrusted })
	return slices.Sorted(maps.Keys(gone))
}
