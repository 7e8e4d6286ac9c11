package policy

import (
	"crypto/x509"
	"fmt"

	"plinth.dev/plinth/pkg/allowlist"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/softtpm"
)

// endorsement is a compiled Endorsement.
type endorsement struct {
	keys map[v1alpha1.KeyHash]bool
	// roots is nil without a CA bundle.
	roots                  []*x509.Certificate
	allowExpired, firstUse bool
	simulated              bool
	chains                 memo[chain]
}

// chain is what a TPM's certificate proves under the roots.
type chain struct {
	// problem is empty if it chains to one.
	problem             string
	manufacturer, model string
}

func compileEndorsement(spec *v1alpha1.Endorsement, configMaps ConfigMaps) (*endorsement, error) {
	if spec == nil {
		return &endorsement{}, nil
	}
	e := &endorsement{keys: map[v1alpha1.KeyHash]bool{}, allowExpired: spec.AllowExpired, firstUse: spec.TrustOnFirstUse, simulated: spec.Simulated}
	for _, key := range spec.Keys {
		e.keys[key.Canonical()] = true
	}
	if spec.CABundle == nil {
		return e, nil
	}
	files, err := allowlist.Files(spec.CABundle.ConfigMap, configMaps)
	if err != nil {
		return nil, fmt.Errorf("caBundle: %w", err)
	}
	for _, file := range files {
		roots, err := ekcert.ParseBundle([]byte(file.Content))
		if err != nil {
			return nil, fmt.Errorf("caBundle: %s: %w", file, err)
		}
		e.roots = append(e.roots, roots...)
	}
	return e, nil
}

// Accept returns the strongest ground on which the policy takes a node's TPM for its own, or "" and
// why it does not. e may be nil.
func (p *Policy) Accept(e *v1alpha1.Enrollment) (v1alpha1.Acceptance, string) {
	proof, terms := e.Proved(), p.endorsement
	switch {
	case proof == nil:
		return "", "the node has not proved that it holds the TPM of its Enrollment"
	case softtpm.IsSimulated(e.Name, proof):
		// Not even an approval makes it the node's own, which would earn it Vault's shares.
		if terms.simulated {
			return v1alpha1.AcceptedOnFirstUse, ""
		}
		return "", "the TPM is a trial's simulated one, and the policy does not have endorsement.simulated"
	case e.Spec.Approved:
		return v1alpha1.AcceptedByAdmin, ""
	case terms.keys[proof.EndorsementKey]:
		return v1alpha1.AcceptedByPin, ""
	}
	why := fmt.Sprintf("the TPM %s is not approved", proof.EndorsementKey.Short())
	if len(terms.keys) > 0 {
		why += " or pinned"
	}
	if terms.roots != nil {
		problem := terms.check(proof).problem
		if problem == "" {
			return v1alpha1.AcceptedByCA, ""
		}
		why += ", and " + problem
	}
	if terms.firstUse {
		return v1alpha1.AcceptedOnFirstUse, ""
	}
	return "", why
}

// check judges the certificate as of the enrolment: certificates expire within the life of hardware.
func (e *endorsement) check(proof *v1alpha1.Proof) chain {
	if len(proof.Certificate) == 0 {
		return chain{problem: "it has no certificate"}
	}
	key := []string{string(proof.EndorsementKey), proof.Time.UTC().String(), string(proof.Certificate)}
	for _, der := range proof.Intermediates {
		key = append(key, string(der))
	}
	return e.chains.get(fingerprintOf(key...), func() chain {
		certificate, err := ekcert.Parse(proof.Certificate)
		if err != nil {
			return chain{problem: fmt.Sprintf("its certificate cannot be read: %v", err)}
		}
		if named, err := ekcert.HashOf(certificate.PublicKey); err != nil || named != proof.EndorsementKey {
			return chain{problem: "its certificate is for another key"}
		}
		var intermediates []*x509.Certificate
		for _, der := range proof.Intermediates {
			// One that cannot be read can only be missed from the chain.
			if intermediate, err := ekcert.Parse(der); err == nil {
				intermediates = append(intermediates, intermediate)
			}
		}
		if err := ekcert.Verify(certificate, intermediates, e.roots, proof.Time.Time, e.allowExpired); err != nil {
			return chain{problem: fmt.Sprintf("endorsement.caBundle does not vouch for it: %v", err)}
		}
		tpm := ekcert.Describe(certificate)
		return chain{manufacturer: tpm.Manufacturer, model: tpm.Model}
	})
}
