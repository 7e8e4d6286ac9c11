package trial_test

import (
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/trial"
	"plinth.dev/plinth/pkg/unseal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func enrol(tpm *softtpm.TPM, approved bool) *v1alpha1.Enrollment {
	key := must(ekcert.KeyHash(tpm.Endorsement().Public))
	e := &v1alpha1.Enrollment{Spec: v1alpha1.EnrollmentSpec{EndorsementKey: key, Approved: approved}}
	e.Status.Proof = &v1alpha1.Proof{EndorsementKey: key, AttestationPublic: tpm.Key().Public}
	return e
}

func TestOnlyTheTrialsPolicyAcceptsASimulatedTPM(t *testing.T) {
	simulated, other := enrol(must(softtpm.Simulated("node-1")), true), enrol(must(softtpm.New(nil)), false)
	disguised := simulated.DeepCopy()
	disguised.Name, disguised.Status.Proof.AttestationPublic = "node-1", other.Status.Proof.AttestationPublic
	lenient := &v1alpha1.TrustPolicySpec{Endorsement: &v1alpha1.Endorsement{TrustOnFirstUse: true, Keys: []v1alpha1.KeyHash{simulated.Spec.EndorsementKey}}}
	for name, c := range map[string]struct {
		spec       *v1alpha1.TrustPolicySpec
		enrollment *v1alpha1.Enrollment
		want       v1alpha1.Acceptance
	}{
		"approved, pinned and first":   {lenient, simulated, ""},
		"with another attestation key": {lenient, disguised, ""},
		"never as the node's own":      {&trial.Policy().Spec, simulated, v1alpha1.AcceptedOnFirstUse},
		"and no other TPM":             {&trial.Policy().Spec, other, ""},
	} {
		if got, why := must(new(policy.Compiler).Compile(c.spec, nil)).Accept(c.enrollment); got != c.want {
			t.Errorf("%s: accepted as %q (%s), want %q", name, got, why, c.want)
		}
	}
}

func TestNoShareIsWrappedToASimulatedTPM(t *testing.T) {
	if _, err := unseal.Recipient(enrol(must(softtpm.Simulated("node-1")), true)); err == nil || !strings.Contains(err.Error(), "simulated") {
		t.Errorf("got %v", err)
	}
}
