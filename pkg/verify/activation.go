package verify

import (
	"crypto/hmac"
	"crypto/rand"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const secretSize = 32

// Activation asks a TPM to show that it holds both an endorsement key and an attestation key.
type Activation struct {
	challenge *wire.Activation
	// answer is nil once it has been tried.
	answer []byte
	proof  *v1alpha1.Proof
}

// NewActivation checks both keys, and that the certificate, if there is one, is for the endorsement key.
// Whether that chains to a CA is for each policy to say.
func NewActivation(ek *wire.Endorsement, key *wire.Key, binding wire.Binding) (*Activation, error) {
	area, proof, err := parseEndorsement(ek)
	if err != nil {
		return nil, err
	}
	ak, err := parseAttestationKey(key.Public)
	if err != nil {
		return nil, err
	}
	proof.AttestationPublic = slices.Clone(key.Public)
	recipient, err := tpm2.ImportEncapsulationKey(area)
	if err != nil {
		return nil, badEndorsement(err)
	}
	secret := make([]byte, secretSize)
	defer clear(secret)
	rand.Read(secret)
	credential, seed, err := tpm2.CreateCredential(rand.Reader, recipient, ak.name, secret)
	if err != nil {
		return nil, badEndorsement(err)
	}
	return &Activation{challenge: &wire.Activation{Credential: credential, Seed: seed}, answer: binding.Prove(secret), proof: proof}, nil
}

// Challenge returns what to send to the agent.
func (a *Activation) Challenge() *wire.Activation { return a.challenge }

// Finish takes the one attempt at an answer. The caller sets the Proof's Time and Bank.
func (a *Activation) Finish(activated *wire.Activated) (*v1alpha1.Proof, error) {
	answer := a.answer
	a.answer = nil
	if answer == nil || !hmac.Equal(activated.Proof, answer) {
		return nil, reason.Errorf(reason.ActivationFailed, "the node did not prove that its attestation key is in the TPM with the endorsement key %s",
			a.proof.EndorsementKey.Short())
	}
	return a.proof, nil
}
