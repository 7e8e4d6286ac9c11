package dryrun

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/manifest"
	"plinth.dev/plinth/pkg/reason"
)

func proposalOf(t *testing.T, documents ...string) *Proposal {
	t.Helper()
	objects, err := manifest.Read(strings.NewReader("---\n" + strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	proposal, err := NewProposal(objects)
	if err != nil {
		t.Fatal(err)
	}
	return proposal
}

func trustPolicy(name, spec string) string {
	return fmt.Sprintf("{apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy, metadata: {name: %s}, spec: %s}", name, spec)
}

func files(digit string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: files}, data: {a: %q}}", strings.Repeat(digit, 64))
}

// fleetUnder returns nodes that a policy "workers" holds, and one that it does not.
func fleetUnder(t *testing.T, spec string) *Fleet {
	t.Helper()
	current := proposalOf(t, trustPolicy("workers", spec), files("a"))
	current.Policies[0].Status.SetReady(0, true, "Compiled", "")
	fleet := &Fleet{Policies: []v1alpha1.TrustPolicy{*current.Policies[0]}, ConfigMaps: current.Over(func(string) (*corev1.ConfigMap, error) {
		return nil, errors.New("not found")
	})}
	add := func(name, cmdline string, verdict v1alpha1.Verdict, why reason.Code, outcome v1alpha1.Outcome) *Node {
		key := v1alpha1.KeyHash(strings.Repeat("1", 64))
		node := &Node{Name: name, Labels: map[string]string{"pool": "workers"}, Enrollment: &v1alpha1.Enrollment{
			Spec: v1alpha1.EnrollmentSpec{EndorsementKey: key, Approved: true}, Status: v1alpha1.EnrollmentStatus{Proof: &v1alpha1.Proof{EndorsementKey: key}},
		}, Report: v1alpha1.NodeReportStatus{
			Verdict: verdict, Reason: why, Claims: &v1alpha1.Claims{Bank: v1alpha1.SHA256, Boot: &v1alpha1.BootClaims{Cmdline: &cmdline}},
			Policies: []v1alpha1.PolicyResult{{Name: "workers", Mode: v1alpha1.Enforce, Outcome: outcome}},
		}}
		fleet.Nodes = append(fleet.Nodes, node)
		return node
	}
	add("good", "ro", v1alpha1.Trusted, reason.Verified, v1alpha1.Pass)
	add("odd", "ro single", v1alpha1.Untrusted, reason.CmdlineNotAllowed, v1alpha1.Fail)
	add("forger", "ro", v1alpha1.Untrusted, reason.BadSignature, v1alpha1.Fail).Report.Refusal = &v1alpha1.Finding{Reason: reason.BadSignature}
	other := add("other", "ro", v1alpha1.Unmanaged, reason.NoEnforcingPolicy, "")
	other.Labels, other.Report.Policies, other.Enrollment.Spec.Approved = nil, nil, false
	return fleet
}

func TestPredict(t *testing.T) {
	workers := func(terms string) string {
		return "{mode: Enforce, nodeSelector: {matchLabels: {pool: workers}}, " + terms + "}"
	}
	const boot, runtime = "boot: {cmdlines: [ro]}", "runtime: {lists: [{configMap: files}]}"
	for name, c := range map[string]struct {
		current, proposed string
		want              []string
	}{
		"the same":                              {boot, trustPolicy("workers", workers(boot)), nil},
		"wider, which mends no false evidence":  {boot, trustPolicy("workers", workers("boot: {cmdlines: [ro, ro single]}")), []string{"odd Trusted"}},
		"narrower":                              {boot, trustPolicy("workers", workers("boot: {cmdlines: [rw]}")), []string{"good Untrusted loses"}},
		"a second policy adds to the first":     {boot, trustPolicy("all", "{mode: Enforce}"), []string{"other Pending loses"}},
		"an audit changes nothing":              {boot, trustPolicy("audit", "{boot: {cmdlines: [rw]}}"), nil},
		"back to an audit":                      {boot, trustPolicy("workers", "{}"), []string{"good Unmanaged loses", "odd Unmanaged", "forger Unmanaged"}},
		"a new list needs each log":             {boot + ", " + runtime, files("b"), []string{"good undecided"}},
		"the same list needs none":              {boot + ", " + runtime, files("a"), nil},
		"a report that hides the files' result": {boot + ", " + runtime, trustPolicy("workers", workers(runtime)), []string{"odd undecided"}},
	} {
		p, err := Predict(fleetUnder(t, workers(c.current)), proposalOf(t, c.proposed), func(string) (*bundle.Bundle, error) { return nil, errors.New("down") })
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, change := range p.Changes {
			got = append(got, fmt.Sprint(change.Node, " ", change.To, map[bool]string{true: " loses"}[change.Loses]))
		}
		for _, u := range p.Undecided {
			got = append(got, u.Node+" undecided")
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
