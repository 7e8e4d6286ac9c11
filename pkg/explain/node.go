// Package explain says why a node has its verdict, what changed, what followed, and what to do.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/reason"
)

// Subject is a node as the cluster records it.
type Subject struct {
	Name string
	// Node is nil if it was deleted.
	Node *corev1.Node
	// Report has an empty status if the aggregator has not seen the node.
	Report *v1alpha1.NodeReport
}

// Find returns the node with this name, as long as it has a Node or a report.
func Find(ctx context.Context, cluster *kube.Cluster, name string) (*Subject, error) {
	report, err := kube.For[v1alpha1.NodeReport](cluster).Find(ctx, name)
	if err != nil {
		return nil, err
	}
	node, err := cluster.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && report == nil:
		return nil, fmt.Errorf("there is no node %q, nor a report of one: `kubectl get nodereports` lists them", name)
	case apierrors.IsNotFound(err):
		node = nil
	case err != nil:
		return nil, err
	}
	return &Subject{Name: name, Node: node, Report: cmp.Or(report, &v1alpha1.NodeReport{ObjectMeta: metav1.ObjectMeta{Name: name}})}, nil
}

// Node is the account of one node.
type Node struct {
	Name    string           `json:"name"`
	Verdict v1alpha1.Verdict `json:"verdict"`
	Reason  reason.Code      `json:"reason"`
	Message string           `json:"message"`
	Since   time.Time        `json:"since,omitzero"`
	// External is true when the verdict rests on another verifier's word.
	External bool `json:"external,omitempty"`
	// Aggregator must be Up for the verdict to be current.
	Aggregator installation.Aggregator `json:"aggregator"`
	// Refusal says why the last evidence was refused, whether or not a policy selects the node.
	Refusal  *v1alpha1.Finding       `json:"refusal,omitempty"`
	Policies []v1alpha1.PolicyResult `json:"policies,omitempty"`
	Changes  *Changes                `json:"changes,omitempty"`
	// Consequences are what follows from the verdict, in words.
	Consequences []string             `json:"consequences,omitempty"`
	Enforcement  v1alpha1.Enforcement `json:"enforcement,omitzero"`
	// Advice is what to do, most pressing first.
	Advice []string `json:"advice,omitempty"`
	TPM    *TPM     `json:"tpm,omitempty"`
	// Claims are verified. SelfReported is only the agent's word.
	Claims       *v1alpha1.Claims      `json:"claims,omitempty"`
	SelfReported v1alpha1.SelfReported `json:"selfReported,omitzero"`
	// Errors say what could not be read. The rest holds all the same.
	Errors []string `json:"errors,omitempty"`
}

// TPM is what is known of a node's TPM.
type TPM struct {
	// Shown is the key that the node has proved to hold, and Pinned the one that its Enrollment names.
	Shown      v1alpha1.KeyHash               `json:"endorsementKey,omitempty"`
	Pinned     v1alpha1.KeyHash               `json:"pinned,omitempty"`
	Approved   bool                           `json:"approved"`
	Acceptance v1alpha1.Acceptance            `json:"acceptance,omitempty"`
	Tags       map[string]v1alpha1.LabelValue `json:"tags,omitempty"`
	Revocation *v1alpha1.RevocationSpec       `json:"revocation,omitempty"`
}

// Fine reports whether nothing is held against the node.
func (n *Node) Fine() bool { return n.Verdict == v1alpha1.Trusted || n.Verdict == v1alpha1.Unmanaged }

// Explain gives the account of a node.
func Explain(ctx context.Context, cluster *kube.Cluster, setup *installation.Installation, subject *Subject) *Node {
	n := describe(subject, setup, cluster.Now())
	n.Aggregator = setup.Aggregator(ctx, cluster)
	var err error
	if n.TPM, err = readTPM(ctx, cluster, subject); err != nil {
		n.Errors = append(n.Errors, "could not read the node's Enrollment or Revocation: "+err.Error())
	}
	if n.Changes, err = findChanges(ctx, cluster, subject); err != nil {
		n.Errors = append(n.Errors, "could not find a node to compare with: "+err.Error())
	}
	return n
}

// describe is the part of Explain that needs nothing more from the cluster.
func describe(subject *Subject, setup *installation.Installation, now time.Time) *Node {
	s := &subject.Report.Status
	n := &Node{
		Name: subject.Name, Verdict: s.Verdict, Reason: s.Reason, Message: s.Message, Since: s.Since.Time, External: s.External,
		Refusal: s.Refusal, Policies: s.Policies, Enforcement: s.Enforcement, Claims: s.Claims, SelfReported: s.SelfReported,
		Consequences: consequences(subject, setup, now),
	}
	if n.Verdict == "" {
		n.Verdict, n.Reason, n.Message = v1alpha1.Pending, reason.AwaitingEvidence, "the aggregator has not reported on this node yet"
	}
	n.Advice = advise(n, subject)
	return n
}

// advise covers the verdict's reason first, then whatever else would still stand in the way.
func advise(n *Node, subject *Subject) (advice []string) {
	add := func(line string) {
		if line != "" && !slices.Contains(advice, line) {
			advice = append(advice, line)
		}
	}
	cover := func(code reason.Code) { add(Advice(code, n.Name, n.policyWith(code))) }
	if subject.Node == nil {
		cover(reason.NodeGone)
		return advice
	}
	cover(n.Reason)
	if n.Refusal != nil {
		cover(n.Refusal.Reason)
	}
	for _, result := range n.Policies {
		for _, finding := range result.Findings {
			// That a policy waits for evidence is no news beside the reason why there is none.
			if finding.Reason != reason.AwaitingEvidence {
				add(Advice(finding.Reason, n.Name, result.Name))
			}
		}
	}
	for _, problem := range n.SelfReported.Problems {
		// A log that no policy has asked for is not missed.
		if problem.Reason != reason.NoIMALog && (problem.Reason != reason.NoEventLog || !n.Fine()) {
			cover(problem.Reason)
		}
	}
	if slices.ContainsFunc(n.Policies, func(r v1alpha1.PolicyResult) bool { return r.Kept }) {
		add(fmt.Sprintf("If an admin changed the node's labels, `plinth forget %s` lets it leave the policies that only keep it.", n.Name))
	}
	if n.Verdict == v1alpha1.Untrusted && !n.Enforcement.Released && n.Enforcement.Action != v1alpha1.ActionLabel {
		add(fmt.Sprintf("In an emergency, `plinth release %s` lifts Plinth's taints. It does not make the node Trusted.", n.Name))
	}
	return advice
}

// policyWith names the first policy that finds this against the node.
func (n *Node) policyWith(code reason.Code) string {
	for _, result := range n.Policies {
		if slices.ContainsFunc(result.Findings, func(f v1alpha1.Finding) bool { return f.Reason == code }) {
			return result.Name
		}
	}
	return "POLICY"
}

func readTPM(ctx context.Context, cluster *kube.Cluster, subject *Subject) (*TPM, error) {
	tpm := &TPM{Shown: subject.Report.Status.EndorsementKey}
	enrollment, err := kube.For[v1alpha1.Enrollment](cluster).Find(ctx, subject.Name)
	if err != nil {
		return nil, err
	}
	if enrollment != nil {
		tpm.Pinned, tpm.Approved, tpm.Tags = enrollment.Spec.EndorsementKey.Canonical(), enrollment.Spec.Approved, enrollment.Spec.Tags
		tpm.Acceptance = enrollment.Status.Acceptance
	}
	key := cmp.Or(tpm.Shown, tpm.Pinned)
	if key == "" {
		return nil, nil
	}
	revocation, err := kube.For[v1alpha1.Revocation](cluster).Find(ctx, string(key))
	if revocation != nil {
		tpm.Revocation = &revocation.Spec
	}
	return tpm, err
}
