package tpm

import (
	"bytes"
	"errors"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// Activate recovers a secret that was wrapped for the attestation key under the endorsement key that
// Endorsement returns for prefer. credential and seed are the contents of a TPM2B_ID_OBJECT and a
// TPM2B_ENCRYPTED_SECRET.
func (t *TPM) Activate(prefer v1alpha1.KeyHash, credential, seed []byte) ([]byte, error) {
	return with(t, "activating a credential", func() ([]byte, error) {
		if len(credential)+len(seed) > maxResponse/2 {
			return nil, reason.Errorf(reason.ActivationFailed, "a credential of %d bytes is too large for a TPM", len(credential)+len(seed))
		}
		ak, err := t.attestationKey()
		if err != nil {
			return nil, err
		}
		key := t.shown
		if key == nil || key.hash != prefer.Canonical() {
			if key, err = t.choose(prefer); err != nil {
				return nil, err
			}
		}
		ek, unload, err := t.load(key)
		if err != nil {
			return nil, err
		}
		defer unload()
		session, end, err := t.authorise(ek.area)
		if err != nil {
			return nil, err
		}
		defer end()
		response, err := tpm2.ActivateCredential{
			ActivateHandle: ak.with(tpm2.PasswordAuth(nil)),
			KeyHandle:      ek.with(session),
			CredentialBlob: tpm2.TPM2BIDObject{Buffer: credential},
			Secret:         tpm2.TPM2BEncryptedSecret{Buffer: seed},
		}.Execute(t.keys)
		// Some TPMs answer TPM_RC_FAILURE when RSA padding is wrong, and carry on.
		if isAny(err, tpm2.TPMRCIntegrity, tpm2.TPMRCValue, tpm2.TPMRCSize, tpm2.TPMRCInsufficient, tpm2.TPMRCECCPoint, tpm2.TPMRCFailure) {
			return nil, reason.Errorf(reason.ActivationFailed, "the secret was not wrapped for this TPM's attestation key and endorsement key %s: %w", key.hash.Short(), err)
		} else if err != nil {
			return nil, err
		}
		return response.CertInfo.Buffer, nil
	})
}

func (t *TPM) load(key *endorsementKey) (ek *object, unload func(), err error) {
	if key.template != nil {
		ek, err = t.derive(*key.template)
		return ek, func() { t.flush(ek.handle) }, err
	}
	if ek, err = t.readObject(key.persistent); err == nil && bytes.Equal(ek.public, key.public) {
		return ek, func() {}, nil
	} else if t.keys.broken {
		return nil, nil, err
	}
	// Its owner has evicted it since. A template may still give it.
	again, err := t.choose(key.hash)
	if err != nil {
		return nil, nil, err
	} else if again.persistent == key.persistent {
		return nil, nil, errors.New("the key at " + hexHandle(key.persistent) + " keeps changing")
	}
	return t.load(again)
}

// authorise returns a session that lets an endorsement key be used. The keys of the high range would
// take their empty password too, but they are subject to lockout, and a TPM that has checked such a
// password counts the next power cut as a failed guess. A policy checks none.
func (t *TPM) authorise(ek *tpm2.TPMTPublic) (session tpm2.Session, end func(), err error) {
	policy, known := findPolicy(ek.AuthPolicy.Buffer)
	if !known {
		if ek.ObjectAttributes.UserWithAuth && ek.ObjectAttributes.NoDA {
			return tpm2.PasswordAuth(nil), func() {}, nil
		}
		return nil, nil, errors.New("its endorsement key has a policy that is not in the TCG's profile")
	}
	const nonceSize = 16
	if session, _, err = tpm2.PolicySession(t.keys, policy.algorithm, nonceSize); err != nil {
		return nil, nil, err
	}
	end = func() { t.flush(session.Handle()) }
	_, err = tpm2.PolicySecret{AuthHandle: t.endorsementHierarchy(), PolicySession: session.Handle(), NonceTPM: session.NonceTPM()}.Execute(t.keys)
	if err == nil && bytes.Equal(ek.AuthPolicy.Buffer, policy.b) {
		branches := tpm2.TPMLDigest{Digests: []tpm2.TPM2BDigest{{Buffer: policy.a}, {Buffer: policy.c}}}
		_, err = tpm2.PolicyOr{PolicySession: session.Handle(), PHashList: branches}.Execute(t.keys)
	}
	if err != nil {
		end()
		return nil, nil, err
	}
	return session, end, nil
}
