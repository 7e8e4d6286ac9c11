// Package wrap encrypts Vault's key shares to TPMs, for one destination.
//
// The shares are encrypted under a random key. Each holder gets that key as a credential
// (TPM2_MakeCredential) for its endorsement key and its attestation key. Both are primary keys, which the
// TPM derives anew from its seed, so nothing has to be kept on the node.
package wrap

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/shares"
)

const (
	// Version is the version of the formats of an Envelope and an Order.
	Version = 1
	// SecretKey is the key of a Secret that holds an Envelope.
	SecretKey = "wrapped.json"
	// MaxHolders bounds the holders of one Envelope.
	MaxHolders = 32

	maxSize = 256 << 10
	// keySize fits in a credential for any endorsement key whose name is SHA-256 or longer.
	keySize = 32
)

// Envelope is wrapped shares. It has nothing that must be kept secret.
type Envelope struct {
	Version int `json:"version"`
	// Owner is the VaultUnseal, as namespace/name. A copy is of no use to another.
	Owner string `json:"owner"`
	// Count is the number of shares.
	Count int32 `json:"count"`
	// Shares is AES-256-GCM. It never changes, so no answer from a holder can spoil it.
	Shares []byte `json:"shares"`
	// Destination is where the shares may go, and Approval its HMAC under the key.
	Destination Destination `json:"destination"`
	Approval    []byte      `json:"approval"`
	Holders     []Holder    `json:"holders"`
}

// Recipient is an enrolled TPM.
type Recipient struct {
	Node           string           `json:"node"`
	EndorsementKey v1alpha1.KeyHash `json:"endorsementKey"`
	// EndorsementPublic and AttestationPublic are the two keys' TPMT_PUBLIC.
	EndorsementPublic []byte `json:"endorsementPublic"`
	AttestationPublic []byte `json:"attestationPublic"`
}

// Equal reports whether two recipients have the same keys, whatever their nodes are called.
func (r Recipient) Equal(other Recipient) bool {
	return r.EndorsementKey == other.EndorsementKey && bytes.Equal(r.EndorsementPublic, other.EndorsementPublic) &&
		bytes.Equal(r.AttestationPublic, other.AttestationPublic)
}

// Holder is the key, as only one TPM can recover it.
type Holder struct {
	Recipient
	// Credential and Seed are the contents of the TPM2B_ID_OBJECT and the TPM2B_ENCRYPTED_SECRET.
	Credential []byte `json:"credential"`
	Seed       []byte `json:"seed"`
}

// New wraps shares under a new key.
func New(owner string, set shares.Set, destination Destination, recipients []Recipient) (*Envelope, error) {
	if len(recipients) == 0 || len(recipients) > MaxHolders {
		return nil, fmt.Errorf("shares are wrapped to between 1 and %d nodes", MaxHolders)
	}
	secret := make(key, keySize)
	rand.Read(secret)
	defer clear(secret)
	plain, err := cbor.Marshal(set)
	if err != nil {
		return nil, fmt.Errorf("encoding the shares: %w", err)
	}
	defer clear(plain)
	holders, err := secret.wrapTo(recipients)
	if err != nil {
		return nil, err
	}
	return &Envelope{
		Version: Version, Owner: owner, Count: int32(len(set)), Shares: secret.cipher().Seal(nil, nil, plain, []byte(owner)),
		Destination: destination, Approval: secret.approve(destination), Holders: holders,
	}, nil
}

// Parse reads an Envelope. Only a holder can tell whether it is genuine.
func Parse(data []byte) (*Envelope, error) {
	var e Envelope
	if err := parse(data, &e, &e.Version); err != nil {
		return nil, fmt.Errorf("it is not what `plinth unseal wrap` writes: %w", err)
	}
	if len(e.Holders) == 0 || len(e.Holders) > MaxHolders || e.Count < 1 || e.Count > shares.Max {
		return nil, fmt.Errorf("it has %d shares for %d holders, which `plinth unseal wrap` never writes", e.Count, len(e.Holders))
	}
	return &e, nil
}

func parse[T any](data []byte, into *T, version *int) error {
	if len(data) > maxSize {
		return fmt.Errorf("it is past the limit of %d bytes", maxSize)
	}
	// The decoder's words can quote the input, which may be plain shares put here by mistake.
	if json.Unmarshal(data, into) != nil {
		return errors.New("the JSON is not valid")
	}
	if *version != Version {
		return fmt.Errorf("its version is %d, and this release reads %d", *version, Version)
	}
	return nil
}

func encode[T Envelope | Order | Answer | Destination](value *T) []byte {
	data, _ := json.Marshal(value) // these types always encode
	return data
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Bytes returns what Parse reads.
func (e *Envelope) Bytes() []byte { return encode(e) }

// ID names the encrypted shares, whoever holds them.
func (e *Envelope) ID() string { return digest(e.Shares) }

// Holder returns the holder that has a recipient's keys, or nil.
func (e *Envelope) Holder(r Recipient) *Holder {
	if i := slices.IndexFunc(e.Holders, func(h Holder) bool { return h.Equal(r) }); i >= 0 {
		return &e.Holders[i]
	}
	return nil
}

// Activate is TPM2_ActivateCredential with the named endorsement key and the attestation key.
type Activate func(endorsementKey v1alpha1.KeyHash, credential, seed []byte) ([]byte, error)

// Open returns the shares, if the TPM is the named holder, they are owner's, and they were wrapped for
// the destination. That last check is what keeps the aggregator from having them sent to itself.
func (e *Envelope) Open(owner string, destination Destination, holder v1alpha1.KeyHash, activate Activate) (shares.Set, error) {
	if err := e.Destination.Covers(destination); err != nil {
		return nil, err
	}
	secret, set, err := e.unlock(owner, holder, activate)
	if err != nil {
		return nil, err
	}
	defer clear(secret)
	if !hmac.Equal(e.Approval, secret.approve(e.Destination)) {
		set.Erase()
		return nil, errors.New("the destination was altered after the shares were wrapped")
	}
	return set, nil
}

func (e *Envelope) unlock(owner string, holder v1alpha1.KeyHash, activate Activate) (key, shares.Set, error) {
	i := slices.IndexFunc(e.Holders, func(h Holder) bool { return h.EndorsementKey == holder })
	if i < 0 {
		return nil, nil, fmt.Errorf("the shares are not wrapped to the TPM %s", holder.Short())
	}
	secret, err := activate(holder, e.Holders[i].Credential, e.Holders[i].Seed)
	if err != nil {
		return nil, nil, fmt.Errorf("the TPM does not open the shares: %w", err)
	}
	plain, err := key(secret).cipher().Open(nil, nil, e.Shares, []byte(owner))
	defer clear(plain)
	var set shares.Set
	// Anyone can wrap to a public key, so Count says nothing of what is inside.
	if err != nil || cbor.Unmarshal(plain, &set) != nil || len(set) == 0 || len(set) > shares.Max {
		clear(secret)
		return nil, nil, fmt.Errorf("the shares were altered, or were not wrapped for %s", owner)
	}
	return secret, set, nil
}

// key is what a holder's TPM recovers. Whoever talks to an agent can learn an HMAC under it
// (wire.Binding.Prove), so it is used only as input to HKDF.
type key []byte

func (k key) derive(use string) []byte {
	derived, err := hkdf.Key(sha256.New, k, nil, "plinth wrapped shares 1: "+use, keySize)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return derived
}

func (k key) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(k.derive("shares"))  // the key's size is right
	aead, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
	return aead
}

func (k key) approve(destination Destination) []byte {
	mac := hmac.New(sha256.New, k.derive("destination"))
	mac.Write(encode(&destination))
	return mac.Sum(nil)
}

func (k key) wrapTo(recipients []Recipient) ([]Holder, error) {
	holders := make([]Holder, len(recipients))
	for i, r := range recipients {
		credential, seed, err := k.credential(r)
		if err != nil {
			return nil, fmt.Errorf("wrapping to the TPM of %s: %w", r.Node, err)
		}
		holders[i] = Holder{Recipient: r, Credential: credential, Seed: seed}
	}
	return holders, nil
}

func (k key) credential(r Recipient) (credential, seed []byte, err error) {
	endorsement, err := tpm2.Unmarshal[tpm2.TPMTPublic](r.EndorsementPublic)
	if err != nil {
		return nil, nil, fmt.Errorf("its endorsement key: %w", err)
	}
	encapsulation, err := tpm2.ImportEncapsulationKey(endorsement)
	if err != nil {
		return nil, nil, fmt.Errorf("its endorsement key: %w", err)
	}
	attestation, err := tpm2.Unmarshal[tpm2.TPMTPublic](r.AttestationPublic)
	if err != nil {
		return nil, nil, fmt.Errorf("its attestation key: %w", err)
	}
	name, err := tpm2.ObjectName(attestation)
	if err != nil {
		return nil, nil, fmt.Errorf("its attestation key: %w", err)
	}
	return tpm2.CreateCredential(rand.Reader, encapsulation, name.Buffer, k)
}
