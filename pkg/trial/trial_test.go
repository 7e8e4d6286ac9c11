package trial_test

import (
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/trial"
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
	lenient := &v1alpha1.TrustPolicySpec{Endorsement: &v1alpha1.Endorsement{TrustOnFirstUse: true, Keys: []v1alpha1.KeyHash{simulated.Spec.EndorsementKey}}}
	for name, c := range map[string]struct {
		spec       *v1alpha1.TrustPolicySpec
		enrollment *v1alpha1.Enrollment
		want       v1alpha1.Acceptance
	}{
		"approved, pinned and first": {lenient, simulated, ""},
		"never as the node's own":    {&trial.Policy().Spec, simulated, v1alpha1.AcceptedOnFirstUse},
		"and no other TPM":           {&trial.Policy().Spec, other, ""},
	} {
		if got, why := must(new(policy.Compiler).Compile(c.spec, nil)).Accept(c.enrollment); got != c.want {
			t.Errorf("%s: accepted as %q (%s), want %q", name, got, why, c.want)
		}
	}
}
