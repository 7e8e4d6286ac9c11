package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
)

// Node is what is known of a node.
type Node struct {
	Labels map[string]string
	// Gone is true if the Node is deleted, so that only policies which held it before do now.
	Gone bool
	// Previous are the results in its report.
	Previous []v1alpha1.PolicyResult
	// Enrollment may be nil.
	Enrollment *v1alpha1.Enrollment
	// Refusal is set if its last evidence was false, or its TPM is revoked or not its own.
	Refusal *v1alpha1.Finding
	// Claims is what its last quote proved. With neither Claims nor Refusal, Previous stands.
	Claims *v1alpha1.Claims
	Files  policy.FileResults
	// External returns what the verifier that a policy names says of the node. If External is nil,
	// Previous stands for such policies.
	External func(*Policy) Statement
}

// Statement is an external verifier's word on a node, already checked.
type Statement struct {
	Outcome v1alpha1.Outcome
	// Finding says why the outcome is not Pass.
	Finding v1alpha1.Finding
	// Expires is zero if there is no statement with a good signature.
	Expires time.Time
	// Labels go on the node while it is Trusted. Some end at LabelsExpire, if that is set.
	Labels       map[string]string
	LabelsExpire time.Time
}

// Assessment is what the policies make of a node, before time is taken into account.
type Assessment struct {
	// Results has the enforcing policies first, each group in order of name.
	Results []v1alpha1.PolicyResult
	// Runtimes are the runtime terms of all those policies, which the node's IMA log must be read against.
	Runtimes []*policy.Runtime

	// Enforced is true if an enforcing policy holds the node. The rest is about those policies alone.
	Enforced bool
	// Outcome is the worst of theirs, and Finding the first cause of it.
	Outcome v1alpha1.Outcome
	Finding v1alpha1.Finding
	// Acceptance is the weakest ground on which they accept the TPM; empty if one does not.
	Acceptance v1alpha1.Acceptance
	// Enrolled is true if any of them accepts it. A kubelet can add a policy that does not, by a label.
	Enrolled   bool
	Action     v1alpha1.Action
	Quarantine bool
	Ephemeral  bool
	Released   bool
	// Quoted is true if one of them wants a quote. If none does, the verdict is external.
	Quoted bool
	// Awaiting is true if one of them has yet to see the evidence that it needs.
	Awaiting bool
	// Statements are the external ones that were consulted.
	Statements []Statement

	// final is true if the failure does not depend on how old the quote is.
	final bool
	// undecided is true if all that is missing is a result which is on its way, or one from a policy
	// that never worked. That stops a node from becoming Trusted, but not from staying so.
	undecided bool
}

var (
	outcomes    = []v1alpha1.Outcome{v1alpha1.Pass, v1alpha1.Unknown, v1alpha1.Fail}
	acceptances = []v1alpha1.Acceptance{"", v1alpha1.AcceptedOnFirstUse, v1alpha1.AcceptedByCA, v1alpha1.AcceptedByPin, v1alpha1.AcceptedByAdmin}
)

// after reports whether a comes after b in order.
func after[T comparable](order []T, a, b T) bool {
	return slices.Index(order, a) > slices.Index(order, b)
}

// Assess judges a node by every policy that holds it. policies must be in order of name.
func Assess(policies []*Policy, node *Node) *Assessment {
	a := &Assessment{Outcome: v1alpha1.Pass, Acceptance: v1alpha1.AcceptedByAdmin, Ephemeral: true, Released: true, undecided: true}
	var audits []v1alpha1.PolicyResult
	working := false
	for _, p := range policies {
		held, kept := p.holds(node)
		if !held {
			continue
		}
		if p.Terms != nil && p.Terms.Runtime() != nil && !slices.Contains(a.Runtimes, p.Terms.Runtime()) {
			a.Runtimes = append(a.Runtimes, p.Terms.Runtime())
		}
		j := judge(p, node)
		result := v1alpha1.PolicyResult{
			Name: p.Name, Mode: cmp.Or(p.Spec.Mode, v1alpha1.Audit), Outcome: j.outcome, Selector: p.selectorHash, Kept: kept,
			Findings: j.findings[:min(len(j.findings), v1alpha1.MaxFindings)],
		}
		if !p.Enforces() {
			audits = append(audits, result)
			continue
		}
		a.Results = append(a.Results, result)
		a.add(p, j)
		working = working || !p.Draft
	}
	a.Results = append(a.Results, audits...)
	a.undecided = a.undecided && working
	if !a.Enforced {
		return &Assessment{Results: a.Results, Runtimes: a.Runtimes}
	}
	if !a.Quoted {
		a.Acceptance = ""
	}
	a.Quoted = a.Quoted || !working
	return a
}

func (a *Assessment) add(p *Policy, j judgement) {
	a.Enforced = true
	a.Ephemeral = a.Ephemeral && p.Spec.Ephemeral
	a.Released = a.Released && p.Released
	// A policy that never worked has no say in what happens to a node that another finds Untrusted.
	action := cmp.Or(p.Spec.Action, v1alpha1.ActionDrain)
	if p.Draft && action != v1alpha1.ActionLabel {
		action = v1alpha1.ActionNoSchedule
	}
	if after(v1alpha1.Actions, action, a.Action) {
		a.Action = action
	}
	a.Quarantine = a.Quarantine || p.Spec.Quarantine && !p.Draft
	// Nor does it vouch for a TPM, which would pass an external verdict off as an attested one.
	if p.Spec.External == nil && !p.Draft {
		a.Quoted, a.Enrolled = true, a.Enrolled || j.acceptance != ""
		if after(acceptances, a.Acceptance, j.acceptance) {
			a.Acceptance = j.acceptance
		}
	}
	if j.statement != nil {
		a.Statements = append(a.Statements, *j.statement)
	}
	if j.outcome == v1alpha1.Pass {
		return
	}
	finding := j.findings[0]
	awaiting := finding.Reason == reason.AwaitingEvidence && p.Spec.External == nil
	a.Awaiting = a.Awaiting || awaiting
	a.undecided = a.undecided && j.outcome == v1alpha1.Unknown && (p.Draft || awaiting)
	if after(outcomes, j.outcome, a.Outcome) || j.final && !a.final {
		if !j.refused {
			finding.Message = text.Line(fmt.Sprintf("policy %s: %s", p.Name, finding.Message), v1alpha1.MaxMessage)
		}
		a.Outcome, a.Finding, a.final = j.outcome, finding, j.final
	}
}

// judgement is one policy's. Unless the outcome is Pass it has at least one finding.
type judgement struct {
	outcome    v1alpha1.Outcome
	findings   []v1alpha1.Finding
	acceptance v1alpha1.Acceptance
	statement  *Statement
	// refused is true if the finding is about the evidence and not the policy.
	refused bool
	final   bool
}

func judge(p *Policy, node *Node) judgement {
	revoked := node.Refusal != nil && node.Refusal.Reason == reason.Revoked
	switch {
	case revoked, node.Refusal != nil && p.Spec.External == nil && !p.Draft:
		j := judgement{outcome: v1alpha1.Fail, findings: []v1alpha1.Finding{*node.Refusal}, refused: true, final: revoked}
		j.acceptance, _ = accept(p, node.Enrollment)
		return j
	case p.Terms == nil:
		return unknown(reason.PolicyInvalid, "it does not compile; its status says why")
	case p.Spec.External != nil && node.External != nil:
		s := node.External(p)
		j := judgement{outcome: s.Outcome, statement: &s, final: s.Outcome == v1alpha1.Fail}
		if s.Outcome != v1alpha1.Pass {
			j.findings = []v1alpha1.Finding{s.Finding}
		}
		return j
	}

	var j judgement
	acceptance, whyNot := accept(p, node.Enrollment)
	switch before := node.result(p.Name); {
	case node.Claims != nil && p.Spec.External == nil:
		j.outcome, j.findings = p.Terms.Judge(node.Enrollment, node.Claims, node.Files)
		// What an unknown TPM signs proves nothing either way. The findings stay, to be read before approving it.
		if acceptance == "" {
			doubt := unknown(reason.UnknownTPM, whyNot)
			j.outcome, j.findings = doubt.outcome, append(doubt.findings, j.findings...)
		}
	case before != nil && (before.Outcome == v1alpha1.Pass || len(before.Findings) > 0):
		j.outcome, j.findings = before.Outcome, before.Findings
	default:
		j = unknown(reason.AwaitingEvidence, "the node has sent no evidence yet")
	}
	j.acceptance = acceptance
	return j
}

func accept(p *Policy, enrollment *v1alpha1.Enrollment) (v1alpha1.Acceptance, string) {
	if p.Terms == nil || enrollment.Proved() == nil {
		return "", "the node's TPM is not enrolled"
	}
	return p.Terms.Accept(enrollment)
}

func unknown(code reason.Code, message string) judgement {
	return judgement{outcome: v1alpha1.Unknown, findings: []v1alpha1.Finding{{Reason: code, Message: text.Line(message, v1alpha1.MaxMessage)}}}
}
