package softtpm

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"sync"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
)

// Simulated returns the TPM of a trial's node, which has not booted. Its keys follow from the node's
// name, so it is the same TPM each time, and anyone can compute them.
func Simulated(node string) (t *TPM, err error) {
	t = &TPM{banks: []v1alpha1.Bank{v1alpha1.SHA256}}
	// With an empty password in place of a policy, the key needs no sessions.
	endorsement := tpm2.ECCEKTemplate
	endorsement.AuthPolicy = tpm2.TPM2BDigest{}
	endorsement.ObjectAttributes.UserWithAuth, endorsement.ObjectAttributes.NoDA = true, true
	if t.ek, t.ekPublic, err = publicSecret(endorsement, endorsementName+node); err != nil {
		return nil, err
	}
	if t.ak, t.akPublic, err = simulatedKey(); err != nil {
		return nil, err
	}
	return t, t.Boot(nil)
}

// IsSimulated reports whether a node's proof has a key of a Simulated TPM. Either one counts: whoever
// computes the endorsement key can activate any attestation key with it.
func IsSimulated(node string, proof *v1alpha1.Proof) bool {
	if bytes.Equal(proof.AttestationPublic, simulatedPublic()) {
		return true
	}
	key, err := keyNamed(endorsementName + node)
	if err != nil {
		// No Simulated TPM can be made for that name.
		return false
	}
	hash, err := ekcert.HashOf(key.Public())
	return err == nil && hash == proof.EndorsementKey
}

const endorsementName = "endorsement key of "

var simulatedPublic = sync.OnceValue(func() []byte {
	_, public, err := simulatedKey()
	if err != nil {
		panic(err) // It has no input.
	}
	return public
})

func simulatedKey() (*ecdsa.PrivateKey, []byte, error) {
	return publicSecret(AttestationTemplate, "attestation key")
}

// keyNamed returns the key whose private part is the hash of its name.
func keyNamed(name string) (*ecdsa.PrivateKey, error) {
	return ecdsa.ParseRawPrivateKey(elliptic.P256(), sum([]byte("plinth.dev simulated "+name)))
}

func publicSecret(template tpm2.TPMTPublic, name string) (*ecdsa.PrivateKey, []byte, error) {
	key, err := keyNamed(name)
	if err != nil {
		return nil, nil, err
	}
	return describe(template, key)
}

// SetResetCount sets the number of boots that the TPM has seen.
func (t *TPM) SetResetCount(count uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resetCount = count
}
