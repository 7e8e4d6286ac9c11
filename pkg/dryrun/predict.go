package dryrun

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/verdict"
	"plinth.dev/plinth/pkg/verify"
)

// Prediction is what applying a proposal would do.
type Prediction struct {
	Nodes int `json:"nodes"`
	// Policies has those that the proposal holds, or changes through their ConfigMaps.
	Policies []PolicyCount `json:"policies"`
	// Changes has the nodes whose verdict would change.
	Changes []Change `json:"changes"`
	// Audited has the nodes that would not pass one of Policies that only audits.
	Audited []Audited `json:"audited"`
	// Undecided has the nodes of which nothing can be said.
	Undecided []Undecided `json:"undecided"`
}

// PolicyCount is how a policy's nodes would fare.
type PolicyCount struct {
	Name string        `json:"name"`
	Mode v1alpha1.Mode `json:"mode"`
	v1alpha1.PolicyCounts
}

// Change is a node's change of verdict.
type Change struct {
	Node string           `json:"node"`
	From v1alpha1.Verdict `json:"from"`
	To   v1alpha1.Verdict `json:"to"`
	v1alpha1.Finding
	// Loses is true if the node would lose the trusted label, or gain a mark against it.
	Loses bool `json:"losesTrust"`
}

// Audited is an auditing policy's result for a node.
type Audited struct {
	Node     string             `json:"node"`
	Policy   string             `json:"policy"`
	Outcome  v1alpha1.Outcome   `json:"outcome"`
	Findings []v1alpha1.Finding `json:"findings"`
}

// Undecided is a node that cannot be judged from here.
type Undecided struct {
	Node string `json:"node"`
	Why  string `json:"why"`
}

// Losses counts the nodes that would lose trust.
func (p *Prediction) Losses() (n int) {
	for _, c := range p.Changes {
		if c.Loses {
			n++
		}
	}
	return n
}

// Evidence returns a node's whole evidence. Reports hold no files, so new runtime terms need it.
type Evidence func(node string) (*bundle.Bundle, error)

// candidate is a policy as it would be.
type candidate struct {
	*verdict.Policy
	// touched is true if the proposal changes it.
	touched bool
	// sameFiles is true if reports show what its runtime terms make of each node.
	sameFiles bool
}

// Predict says what would become of each node if the proposal were applied.
func Predict(fleet *Fleet, proposal *Proposal, evidence Evidence) (*Prediction, error) {
	candidates, err := candidatesOf(fleet, proposal)
	if err != nil {
		return nil, err
	}
	policies := make([]*verdict.Policy, len(candidates))
	counts := map[string]*PolicyCount{}
	for i, c := range candidates {
		if policies[i] = c.Policy; c.touched {
			counts[c.Name] = &PolicyCount{Name: c.Name, Mode: cmp.Or(c.Spec.Mode, v1alpha1.Audit)}
		}
	}
	type assessed struct {
		*verdict.Assessment
		err error
	}
	p := &Prediction{Nodes: len(fleet.Nodes), Policies: []PolicyCount{}, Changes: []Change{}, Audited: []Audited{}, Undecided: []Undecided{}}
	for i, a := range kube.Each(fleet.Nodes, func(node *Node) assessed {
		a, err := assess(candidates, policies, node, evidence)
		return assessed{a, err}
	}) {
		if node := fleet.Nodes[i]; a.err != nil {
			p.Undecided = append(p.Undecided, Undecided{node.Name, a.err.Error()})
		} else {
			p.add(node, a.Assessment, counts)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		p.Policies = append(p.Policies, *counts[name])
	}
	return p, nil
}

func (p *Prediction) add(node *Node, a *verdict.Assessment, counts map[string]*PolicyCount) {
	touched := false
	for _, result := range a.Results {
		count := counts[result.Name]
		if count == nil {
			continue
		}
		touched = true
		count.Selected++
		switch result.Outcome {
		case v1alpha1.Pass:
			count.Passing++
			continue
		case v1alpha1.Fail:
			count.Failing++
		}
		if result.Mode == v1alpha1.Audit {
			p.Audited = append(p.Audited, Audited{node.Name, result.Name, result.Outcome, result.Findings})
		}
	}
	// Whatever else is about to happen to a node is not the proposal's doing.
	if !touched && !slices.ContainsFunc(node.Report.Policies, func(r v1alpha1.PolicyResult) bool { return counts[r.Name] != nil }) {
		return
	}
	from := cmp.Or(node.Report.Verdict, v1alpha1.Unmanaged)
	if to, why := verdict.Predict(&node.Report, a); to != from {
		loses := from == v1alpha1.Trusted || to == v1alpha1.Untrusted || from == v1alpha1.Unmanaged && to != v1alpha1.Trusted
		p.Changes = append(p.Changes, Change{node.Name, from, to, why, loses})
	}
}

// assess fetches a node's evidence only if a result depends on files that its report does not account for.
func assess(candidates []candidate, policies []*verdict.Policy, node *Node, evidence Evidence) (*verdict.Assessment, error) {
	subject := node.subject()
	for _, c := range candidates {
		if i := slices.IndexFunc(subject.Previous, func(r v1alpha1.PolicyResult) bool { return r.Name == c.Name }); i >= 0 && c.sameFiles {
			subject.Files = subject.Files.Recall(c.Terms.Runtime(), subject.Previous[i])
		}
	}
	a := verdict.Assess(policies, subject)
	needsFiles := false
	for _, result := range a.Results {
		c := candidates[slices.IndexFunc(candidates, func(c candidate) bool { return c.Name == result.Name })]
		if c.touched && c.Spec.External != nil {
			return nil, fmt.Errorf("policy %s takes verdicts from another verifier, which only the aggregator consults", c.Name)
		}
		awaiting := slices.ContainsFunc(result.Findings, func(f v1alpha1.Finding) bool { return f.Reason == reason.AwaitingEvidence })
		needsFiles = needsFiles || awaiting && subject.Claims != nil && (c.touched || c.Enforces())
	}
	if !needsFiles {
		return a, nil
	}
	saved, err := evidence(node.Name)
	if err != nil {
		return nil, fmt.Errorf("its IMA log could not be fetched: %w", err)
	}
	quote, err := verify.Offline(saved)
	if err != nil {
		return nil, fmt.Errorf("the evidence that came with its IMA log is false: %w", err)
	}
	subject.Claims, subject.Files = quote.Claims, policy.JudgeLog(a.Runtimes, quote, saved.IMA)
	return verdict.Assess(policies, subject), nil
}

// candidatesOf returns the cluster's policies with the proposal applied, in order of name.
func candidatesOf(fleet *Fleet, proposal *Proposal) ([]candidate, error) {
	current, objects := map[string]*v1alpha1.TrustPolicy{}, map[string]*v1alpha1.TrustPolicy{}
	for i := range fleet.Policies {
		current[fleet.Policies[i].Name] = &fleet.Policies[i]
	}
	maps.Copy(objects, current)
	for _, object := range proposal.Policies {
		objects[object.Name] = object
	}

	var compiler policy.Compiler
	var candidates []candidate
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		object, old := objects[name], current[name]
		c := candidate{touched: object != old}
		for configMap := range proposal.ConfigMaps {
			c.touched = c.touched || policy.Reads(&object.Spec, configMap)
		}
		spec := &object.Spec
		if !c.touched {
			spec = cmp.Or(object.Status.Applied, spec)
		}
		// One of the cluster's own that does not compile is judged as the aggregator would: with no terms.
		terms, err := compiler.Compile(spec, proposal.Over(fleet.ConfigMaps))
		if err != nil && (c.touched || inForce(object)) {
			return nil, fmt.Errorf("TrustPolicy %s does not compile: %w", name, err)
		}
		if c.Policy, err = verdict.NewPolicy(object, spec, terms); err != nil {
			return nil, fmt.Errorf("TrustPolicy %s: %w", name, err)
		}
		if terms != nil && terms.Runtime() != nil && old != nil && inForce(old) {
			before, err := compiler.Compile(&v1alpha1.TrustPolicySpec{Runtime: old.Spec.Runtime}, fleet.ConfigMaps)
			c.sameFiles = err == nil && before.Runtime() == terms.Runtime()
		}
		candidates = append(candidates, c)
	}
	return candidates, nil
}

// inForce reports whether the aggregator judges by a policy's present spec and ConfigMaps.
func inForce(object *v1alpha1.TrustPolicy) bool {
	ready := object.Status.Ready()
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == object.Generation
}
