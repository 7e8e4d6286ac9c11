package addon

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

func TestDecide(t *testing.T) {
	const (
		trust   = "requireTrusted: true"
		sriov   = "rules: [{expression: selfReported.sriov}]"
		secure  = "rules: [{expression: boot.secureBoot}]"
		has     = ", selfReported: {agentVersion: v1, platform: {sriov: true}}"
		lacks   = ", selfReported: {agentVersion: v1}"
		active  = "verdict: Untrusted, enforcement: {withdrawal: Active}"
		waiting = "verdict: Untrusted, enforcement: {withdrawal: OverBudget}"
		on, off = ", claims: {boot: {secureBoot: true}}", ", claims: {boot: {secureBoot: false}}"
	)
	for _, c := range []struct {
		nodes, report string
		// fresh is the fleet's word; now is its verdict, if the report lags.
		fresh      bool
		now        v1alpha1.Verdict
		held, want string
	}{
		{nodes: "", report: "", want: Selected},
		{nodes: "", report: active, held: Selected, want: Selected},
		{nodes: "selector: {matchLabels: {a: b}}", report: "verdict: Stale", held: Selected},

		{nodes: trust, report: "verdict: Trusted", fresh: true, want: Granted},
		{nodes: trust, report: "verdict: Trusted"},
		{nodes: trust, report: "verdict: Trusted", held: Granted, want: Granted},
		{nodes: trust, report: "verdict: Pending"},
		{nodes: trust, report: "verdict: Pending", held: Granted, want: Granted},
		{nodes: trust, report: "verdict: Stale", held: Selected, want: Selected},
		{nodes: trust, report: "", held: Granted, want: Granted},
		{nodes: trust, report: waiting},
		{nodes: trust, report: waiting, held: Granted, want: Granted},
		{nodes: trust, report: "verdict: Untrusted, enforcement: {withdrawal: Maintenance}", held: Granted, want: Granted},
		{nodes: trust, report: active, held: Granted},
		// Deleting the policy withdraws nothing, but asking for trust ends what was given without.
		{nodes: trust, report: "verdict: Unmanaged", held: Granted, want: Granted},
		{nodes: trust, report: "verdict: Unmanaged", held: Selected},

		{nodes: sriov, report: "verdict: Unmanaged" + has, want: Selected},
		{nodes: sriov, report: "verdict: Unmanaged" + lacks, held: Selected},
		{nodes: sriov, report: "verdict: Unmanaged"},
		{nodes: sriov, report: "verdict: Trusted", held: Selected, want: Selected},
		{nodes: sriov, report: "verdict: Pending" + lacks, held: Selected, want: Selected},
		{nodes: sriov, report: "verdict: Trusted" + lacks, now: v1alpha1.Pending, held: Selected, want: Selected},
		{nodes: trust + ", " + sriov, report: "verdict: Pending" + has},

		{nodes: secure, report: "verdict: Trusted" + on, fresh: true, want: Granted},
		{nodes: secure, report: "verdict: Unmanaged" + on},
		{nodes: secure, report: "verdict: Trusted" + on},
		{nodes: secure, report: "verdict: Stale" + on, fresh: true, now: v1alpha1.Trusted},
		{nodes: secure, report: "verdict: Trusted" + off, fresh: true, held: Granted},
		{nodes: secure, report: waiting + off, held: Granted, want: Granted},
		{nodes: secure, report: "verdict: Trusted, claims: {}", fresh: true, held: Granted, want: Granted},
		{nodes: `rules: [{expression: 'node.tags["zone"] == "a"'}]`, report: "verdict: Trusted" + on, fresh: true, want: Granted},
	} {
		var nodes v1alpha1.AddonNodes
		node := &Node{Name: "n", Labels: map[string]string{Label("it"): c.held}, Grants: c.fresh, Tags: map[string]v1alpha1.LabelValue{"zone": "a"}}
		for document, into := range map[string]any{"{" + c.nodes + "}": &nodes, "{" + c.report + " }": &node.Report} {
			if err := yaml.UnmarshalStrict([]byte(document), into); err != nil {
				t.Fatal(err)
			}
		}
		if node.Verdict = c.now; c.now == "" {
			node.Verdict = node.Report.Verdict
		}
		picker, err := NewPicker("it", &nodes)
		if err != nil {
			t.Fatal(err)
		}
		if got := picker.Decide(node); got.Value != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestASelectorOnVerdictLabelsKeepsToTheBudget(t *testing.T) {
	const zone = marks.TagPrefix + "zone"
	picker, err := NewPicker("it", &v1alpha1.AddonNodes{Selector: &v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{zone: "a"}}})
	if err != nil || !picker.Gated() {
		t.Fatalf("got %+v, %v", picker, err)
	}
	for _, c := range []struct{ report, trusted, zone, held, want string }{
		{report: "verdict: Trusted", trusted: "true", zone: "a", want: Selected},
		{report: "verdict: Trusted", trusted: "true", zone: "b", held: Selected},
		{report: "verdict: Trusted", held: Selected, want: Selected}, // Its marks are on their way.
		{report: "verdict: Pending"},
		{report: "verdict: Pending", held: Selected, want: Selected},
		{report: "verdict: Stale", held: Selected, want: Selected},
		{report: "verdict: Untrusted, enforcement: {withdrawal: OverBudget}", trusted: "false", held: Selected, want: Selected},
		{report: "verdict: Untrusted, enforcement: {withdrawal: Active}", trusted: "false", held: Selected},
		{report: "verdict: Unmanaged", held: Selected},
	} {
		node := &Node{Labels: map[string]string{Label("it"): c.held, marks.Trusted: c.trusted, zone: c.zone}}
		if err := yaml.UnmarshalStrict([]byte("{"+c.report+"}"), &node.Report); err != nil {
			t.Fatal(err)
		}
		node.Verdict = node.Report.Verdict
		if got := picker.Decide(node); got.Value != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestRulesAreChecked(t *testing.T) {
	for expression, want := range map[string]string{
		"selfReported.sriovv":     "selfReported.sriov,",
		"selfReported.vendor":     "true or false",
		`tpm.manufacturer == "x"`: "in a TrustPolicy",
	} {
		if _, err := NewPicker("it", &v1alpha1.AddonNodes{Rules: []v1alpha1.Rule{{Expression: expression}}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}
