// Package verdict decides how a node stands: which policies hold it, what they make of its evidence,
// the verdict that follows in time, its marks, and its place in the budget. It does no I/O and takes
// the time as an argument, so the aggregator and dry runs share it.
package verdict

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/policy"
)

// Policy is the version of a TrustPolicy that is in force.
type Policy struct {
	Name string
	Spec *v1alpha1.TrustPolicySpec
	// Terms is nil if Spec does not compile.
	Terms *policy.Policy
	// Draft is true if no version of the policy has ever compiled.
	Draft bool
	// Released is true while an admin has released all its nodes.
	Released bool

	selector     labels.Selector
	selectorHash v1alpha1.Hex
}

// NewPolicy describes object with spec in force: its own, or its last good one. terms is spec
// compiled, or nil if that failed.
func NewPolicy(object *v1alpha1.TrustPolicy, spec *v1alpha1.TrustPolicySpec, terms *policy.Policy) (*Policy, error) {
	selector, err := spec.NodeSelector.Compile()
	if err != nil {
		return nil, fmt.Errorf("nodeSelector: %w", err)
	}
	hash := sha256.Sum256([]byte(selector.String()))
	return &Policy{
		Name: object.Name, Spec: spec, Terms: terms,
		Draft:    terms == nil && object.Status.Applied == nil,
		Released: object.Annotations[marks.ReleasedAnnotation] == "true",
		selector: selector, selectorHash: v1alpha1.Hex(hex.EncodeToString(hash[:8])),
	}, nil
}

// Enforces reports whether the policy decides verdicts.
func (p *Policy) Enforces() bool { return p.Spec.Mode == v1alpha1.Enforce }

// holds reports whether the policy applies to the node, and whether that is only because it did
// before. A kubelet can edit most of its labels, so it must not be able to leave a policy that way.
func (p *Policy) holds(node *Node) (held, kept bool) {
	if !node.Gone && p.selector.Matches(labels.Set(node.Labels)) {
		return true, false
	}
	before := node.result(p.Name)
	kept = p.Enforces() && before != nil && before.Mode == v1alpha1.Enforce && before.Selector == p.selectorHash
	return kept, kept
}

func (n *Node) result(name string) *v1alpha1.PolicyResult {
	i := slices.IndexFunc(n.Previous, func(r v1alpha1.PolicyResult) bool { return r.Name == name })
	if i < 0 {
		return nil
	}
	return &n.Previous[i]
}
