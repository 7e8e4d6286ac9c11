package overview

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

func healthy() *facts {
	return &facts{
		config: &v1alpha1.ClusterConfig{}, aggregator: installation.Aggregator{State: installation.Up}, counted: true,
		policies: []v1alpha1.TrustPolicy{{Spec: v1alpha1.TrustPolicySpec{Mode: v1alpha1.Enforce}}},
		nodes:    []string{"a"}, verdicts: map[string]standing{"a": {v1alpha1.Trusted, reason.Verified}},
	}
}

func TestAMassFailureHidesNoOtherFault(t *testing.T) {
	f := healthy()
	for i := range 5000 {
		name := fmt.Sprintf("node-%04d", i)
		f.nodes, f.verdicts[name] = append(f.nodes, name), standing{v1alpha1.Untrusted, reason.PCRsNotAllowed}
	}
	f.verdicts["node-4999"] = standing{v1alpha1.Untrusted, reason.BadSignature}
	f.verdicts["deleted"] = standing{v1alpha1.Pending, reason.NodeGone}
	f.nodes = append(f.nodes, "unreported")

	fleet := summarise(f)
	if diff := cmp.Diff(&v1alpha1.NodeCounts{Total: 5002, Trusted: 1, Untrusted: 5000, Pending: 1}, fleet.Nodes); diff != "" {
		t.Error(diff)
	}
	if got := fleet.Attention; len(got) != MaxNodes || got[MaxNodes-2].Name != "node-4999" || got[MaxNodes-1].Name != "unreported" {
		t.Errorf("got %+v", got)
	}
}

func TestEachTroubleHasItsNotice(t *testing.T) {
	if got := summarise(healthy()).Notices; len(got) > 0 {
		t.Errorf("a healthy fleet has notices: %+v", got)
	}
	for _, c := range []struct {
		kind  string
		spoil func(*facts)
	}{
		{"AggregatorDown", func(f *facts) { f.aggregator.State = installation.Down }},
		{"AggregatorUnknown", func(f *facts) { f.aggregator.State = installation.Unknown }},
		{"AggregatorPlacement", func(f *facts) { f.misplaced = true }},
		{"ConfigInvalid", func(f *facts) { f.config.Status.SetStalled(1, "Invalid", "why") }},
		{"PolicyInvalid", func(f *facts) { f.policies[0].Status.SetStalled(1, "Invalid", "why") }},
		{"BudgetSpent", func(f *facts) { f.config.Status.Budget.Waiting = 1 }},
		{"Released", func(f *facts) { f.released = f.nodes }},
		{"Released", func(f *facts) { f.policies[0].Annotations = map[string]string{marks.ReleasedAnnotation: "true"} }},
		{"AwaitingApproval", func(f *facts) { f.unapproved = f.nodes }},
		{"DeletedUntrusted", func(f *facts) { f.verdicts["gone"] = standing{v1alpha1.Untrusted, reason.Revoked} }},
		{"NotEnforcing", func(f *facts) { f.policies[0].Status.Applied = &v1alpha1.TrustPolicySpec{Mode: v1alpha1.Audit} }},
	} {
		f := healthy()
		c.spoil(f)
		if got := summarise(f).Notices; len(got) != 1 || got[0].Kind != c.kind {
			t.Errorf("want %s, got %+v", c.kind, got)
		}
	}
}

func TestOutstanding(t *testing.T) {
	for want, spoil := range map[string]func(*facts){
		"":                                 func(*facts) {},
		"the aggregator is not up: ":       func(f *facts) { f.aggregator.State = installation.Down },
		"1 of 2 managed nodes are Trusted": func(f *facts) { f.nodes = append(f.nodes, "unreported") },
		"policy p is not applied yet":      func(f *facts) { f.policies[0].Name, f.policies[0].Generation = "p", 2 },
		"the aggregator's counts have yet to catch up with its verdicts": func(f *facts) { f.policies[0].Status.Nodes.Selected = 1 },
	} {
		f := healthy()
		f.config.Status.Nodes.Trusted = 1
		spoil(f)
		if got := summarise(f).Outstanding(t.Context(), nil); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
