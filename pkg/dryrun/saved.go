package dryrun

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/verify"
)

// Appraisal is what can be said of saved evidence with no cluster.
type Appraisal struct {
	// Node is the name in the file.
	Node string `json:"node"`
	// Outcome is Pass if the evidence agrees with itself and meets every policy.
	Outcome v1alpha1.Outcome `json:"outcome"`
	// Refusal is set if the evidence is false. Then there are no claims or results.
	Refusal        *v1alpha1.Finding       `json:"refusal,omitempty"`
	EndorsementKey v1alpha1.KeyHash        `json:"endorsementKey,omitempty"`
	Claims         *v1alpha1.Claims        `json:"claims,omitempty"`
	Policies       []v1alpha1.PolicyResult `json:"policies"`
	// NotProved says what a pass leaves open.
	NotProved []string `json:"notProved"`
}

// Appraise judges saved evidence by each of the proposal's policies, whatever its mode and selector.
// nonce is the one that the caller had the evidence made with, or nil.
func Appraise(saved *bundle.Bundle, nonce []byte, proposal *Proposal, now time.Time) (*Appraisal, error) {
	a := &Appraisal{Node: saved.Node, Outcome: v1alpha1.Pass, Policies: []v1alpha1.PolicyResult{}, NotProved: []string{
		"that a TPM made the quote, or which one: only a live challenge ties the attestation key to the endorsement key",
		"that it is this node's: the name in the file is self-reported, and approvals and revocations are in the cluster",
		"that the machine is still in this state",
	}}
	if nonce == nil {
		a.NotProved = append(a.NotProved, "when the quote was made: choose a nonce, and pass it as --nonce to both `plinth-agent evidence` and `plinth verify`")
	}
	terms, err := a.compile(proposal)
	if err != nil {
		return nil, err
	}
	quote, enrollment, err := check(saved, nonce, now)
	if err != nil {
		a.Outcome, a.Refusal = v1alpha1.Fail, &v1alpha1.Finding{Reason: reason.Of(err), Message: text.Line(err.Error(), v1alpha1.MaxMessage)}
		return a, nil
	}
	a.Claims, a.EndorsementKey = quote.Claims, enrollment.Spec.EndorsementKey
	for i, object := range proposal.Policies {
		var files policy.FileResults
		if runtime := terms[i].Runtime(); runtime != nil {
			files = policy.JudgeLog([]*policy.Runtime{runtime}, quote, saved.IMA)
		}
		result := v1alpha1.PolicyResult{Name: object.Name, Mode: object.Spec.Mode}
		result.Outcome, result.Findings = terms[i].Judge(enrollment, quote.Claims, files)
		if ground, whyNot := terms[i].Accept(enrollment); ground == "" && names(object.Spec.Endorsement, proposal) {
			if enrollment.Proved() == nil {
				whyNot = "the evidence has no endorsement key"
			}
			unknown := v1alpha1.Finding{Reason: reason.UnknownTPM, Message: text.Line(whyNot, v1alpha1.MaxMessage)}
			result.Outcome, result.Findings = v1alpha1.Fail, append(result.Findings, unknown)
		}
		if a.Policies = append(a.Policies, result); result.Outcome != v1alpha1.Pass {
			a.Outcome = v1alpha1.Fail
		}
	}
	return a, nil
}

// names reports whether terms say which TPMs they accept, in a way that can be checked from these files.
func names(terms *v1alpha1.Endorsement, proposal *Proposal) bool {
	if terms != nil && terms.CABundle != nil {
		return proposal.ConfigMaps[terms.CABundle.ConfigMap] != nil
	}
	return terms != nil && len(terms.Keys) > 0
}

func (a *Appraisal) compile(proposal *Proposal) ([]*policy.Policy, error) {
	configMaps := proposal.Over(func(string) (*corev1.ConfigMap, error) {
		return nil, errors.New("it is in none of the files: pass it with a further -f")
	})
	var compiler policy.Compiler
	var all []*policy.Policy
	for _, object := range proposal.Policies {
		spec := object.Spec
		if spec.External != nil {
			return nil, fmt.Errorf("TrustPolicy %s takes verdicts from another verifier, and says nothing of a TPM's evidence", object.Name)
		}
		if spec.Endorsement != nil && spec.Endorsement.CABundle != nil && !names(spec.Endorsement, proposal) {
			a.NotProved = append(a.NotProved, fmt.Sprintf("that policy %s accepts the TPM's certificate: ConfigMap %s is in none of the files", object.Name, spec.Endorsement.CABundle.ConfigMap))
			spec.Endorsement = nil
		}
		terms, err := compiler.Compile(&spec, configMaps)
		if err != nil {
			return nil, fmt.Errorf("TrustPolicy %s does not compile: %w", object.Name, err)
		}
		all = append(all, terms)
	}
	return all, nil
}

// check verifies the evidence, and returns the Enrollment that it would lead to. Errors are *reason.Error.
func check(saved *bundle.Bundle, nonce []byte, now time.Time) (*verify.Verified, *v1alpha1.Enrollment, error) {
	quote, err := verify.Offline(saved)
	if err != nil {
		return nil, nil, err
	}
	if nonce != nil && !bytes.Equal(nonce, saved.Nonce) {
		return nil, nil, reason.Errorf(reason.WrongNonce, "the quote was made with the nonce %.64x, and not with yours", saved.Nonce)
	}
	enrollment := &v1alpha1.Enrollment{ObjectMeta: metav1.ObjectMeta{Name: saved.Node}}
	if saved.Endorsement != nil {
		proof, err := verify.Unproved(saved.Endorsement)
		if err != nil {
			return nil, nil, err
		}
		proof.Time = metav1.NewTime(now)
		enrollment.Spec.EndorsementKey, enrollment.Status.Proof = proof.EndorsementKey, proof
	}
	return quote, enrollment, nil
}
