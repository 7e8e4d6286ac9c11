package explain

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/policy"
)

// Changes says in plain words how a node's boot differs from one that passed.
type Changes struct {
	// Peer is the node that it is compared with, which passes Policy. Without one, it is compared with
	// itself when it was last Trusted.
	Peer   string   `json:"peer,omitempty"`
	Policy string   `json:"policy,omitempty"`
	Lines  []string `json:"lines"`
}

// maxPeers bounds the reports that are read in search of the most similar node.
const maxPeers = 32

func findChanges(ctx context.Context, cluster *kube.Cluster, subject *Subject) (*Changes, error) {
	s := &subject.Report.Status
	if s.Claims == nil || s.Verdict == v1alpha1.Trusted && !slices.ContainsFunc(s.Policies, failed) {
		return nil, nil
	}
	if s.LastTrusted != nil {
		if lines := policy.Diff(s.LastTrusted, s.Claims); len(lines) > 0 {
			return &Changes{Lines: lines}, nil
		}
	}
	// Enforcing policies come first. Once evidence is refused, it is not the claims that fail.
	i := slices.IndexFunc(s.Policies, failed)
	if i < 0 || s.Refusal != nil {
		return nil, nil
	}
	peers, err := readPeers(ctx, cluster, s.Policies[i])
	return closest(s.Claims, s.Policies[i].Name, peers), err
}

// failed is also true of a result that would be Fail if the node's TPM were approved.
func failed(r v1alpha1.PolicyResult) bool {
	return r.Outcome == v1alpha1.Fail || r.Outcome == v1alpha1.Unknown && len(r.Findings) > 1
}

// readPeers returns some reports of nodes under the same policy. One may be nil.
func readPeers(ctx context.Context, cluster *kube.Cluster, result v1alpha1.PolicyResult) ([]*v1alpha1.NodeReport, error) {
	object, err := kube.For[v1alpha1.TrustPolicy](cluster).Find(ctx, result.Name)
	if object == nil {
		return nil, err
	}
	selector := object.Spec.NodeSelector
	if result.Mode == v1alpha1.Enforce {
		selector.MatchExpressions = append(selector.MatchExpressions,
			v1alpha1.Requirement{Key: marks.Trusted, Operator: metav1.LabelSelectorOpIn, Values: []v1alpha1.LabelValue{"true"}})
	}
	names, err := cluster.SelectNodes(ctx, &selector, maxPeers)
	return kube.Each(names, func(name string) *v1alpha1.NodeReport {
		report, _ := kube.For[v1alpha1.NodeReport](cluster).Find(ctx, name) // Any of the others will do.
		return report
	}), err
}

// closest compares claims with the peer that passes the policy and differs least, since in a fleet of
// several models the others differ in ways that do not matter.
func closest(claims *v1alpha1.Claims, policyName string, peers []*v1alpha1.NodeReport) *Changes {
	passes := func(r v1alpha1.PolicyResult) bool { return r.Name == policyName && r.Outcome == v1alpha1.Pass }
	var best *Changes
	for _, peer := range peers {
		if peer == nil || peer.Status.Claims == nil || !slices.ContainsFunc(peer.Status.Policies, passes) {
			continue
		}
		// Two machines always differ in their TPMs' counters, which says nothing of their boots.
		theirs := *peer.Status.Claims
		theirs.TPM = claims.TPM
		if lines := policy.Diff(&theirs, claims); best == nil || len(lines) < len(best.Lines) {
			best = &Changes{Peer: peer.Name, Policy: policyName, Lines: lines}
		}
	}
	if best == nil || len(best.Lines) == 0 {
		return nil
	}
	return best
}
