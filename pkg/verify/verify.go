// Package verify turns a node's evidence into claims. It checks that an attestation key lives in a TPM,
// that a quote is fresh and made for this connection, and that the boot log replays to it. It judges
// nothing: that is for package policy. Its errors are *reason.Error.
package verify

import (
	"bytes"
	"crypto/rand"
	"slices"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// NonceLifetime is how long a challenge stays open. The slowest TPMs quote in about a second.
const NonceLifetime = 2 * time.Minute

type nonce [wire.NonceSize]byte

// Verifier checks the quotes of one connection. It keeps results, never a log. It is not safe for concurrent use.
type Verifier struct {
	key       *attestationKey
	selection []wire.Selection
	binding   wire.Binding

	// open is the nonce of the challenge that awaits its answer, if asked is not zero.
	open     nonce
	asked    time.Time
	askedLog bool
	// spent holds the latest nonces, newest first. They only give a refusal its name.
	spent [8]nonce

	// last is nil after a refusal, so that a log which failed cannot be left out the next time.
	last *Verified
	// needLog is set when the boot PCRs moved and no log came with them.
	needLog bool
}

// Verified is what one quote proves.
type Verified struct {
	// Claims must not be changed. It is the same pointer for as long as nothing in it changes.
	Claims *v1alpha1.Claims
	Bank   v1alpha1.Bank
	PCRs   [16][]byte
	// Others has PCRs 0 to 9 of each other bank.
	Others map[v1alpha1.Bank][][]byte
}

// New checks the attestation key's attributes, and picks the bank unless one is pinned. That the key
// is in the node's TPM is for an Activation to show.
func New(key *wire.Key, pinned v1alpha1.Bank, binding wire.Binding) (*Verifier, error) {
	parsed, err := parseAttestationKey(key.Public)
	if err != nil {
		return nil, err
	}
	selection, err := quote.Select(key.Banks, pinned)
	if err != nil {
		return nil, err
	}
	// A policy's opt-in to SHA-1 goes by the bank, so the signature must not be weaker than that.
	if sha1 := v1alpha1.SHA1; parsed.Hash == sha1.Hash() && selection[0].Bank != sha1 {
		return nil, reason.Errorf(reason.BadAttestationKey, "the attestation key signs with SHA-1, which is weaker than the bank %s", selection[0].Bank)
	}
	return &Verifier{key: parsed, selection: selection, binding: binding}, nil
}

// Bank returns the bank that claims are drawn from.
func (v *Verifier) Bank() v1alpha1.Bank { return v.selection[0].Bank }

// Challenge asks for a quote, and voids any challenge that is open.
func (v *Verifier) Challenge() *wire.Challenge {
	v.spend()
	rand.Read(v.open[:])
	v.asked, v.askedLog = time.Now(), v.last == nil || v.needLog
	return &wire.Challenge{Nonce: slices.Clone(v.open[:]), Selection: slices.Clone(v.selection), BootLog: v.askedLog}
}

func (v *Verifier) spend() {
	if !v.asked.IsZero() {
		copy(v.spent[1:], v.spent[:])
		v.spent[0], v.asked = v.open, time.Time{}
	}
}

// Check verifies the answer to the open challenge, and spends its nonce whatever the result. An answer
// later than NonceLifetime gets reason.EvidenceExpired, which says nothing against the node.
func (v *Verifier) Check(q *wire.Quote) (*Verified, error) {
	defer v.spend()
	last := v.last
	v.last = nil
	signed, err := v.key.Verify(q.Attest, q.Signature)
	if err != nil {
		return nil, err
	}
	if err := v.checkFresh(signed.QualifyingData); err != nil {
		return nil, err
	}
	verified, err := v.conclude(signed, q, last)
	if err != nil {
		return nil, err
	}
	v.needLog = verified.Claims.Boot == nil && !v.askedLog && !sameBoot(last, verified)
	v.last = verified
	return verified, nil
}

func (v *Verifier) checkFresh(qualifying []byte) error {
	if len(qualifying) != wire.NonceSize+len(v.binding) {
		return reason.Errorf(reason.WrongNonce, "the quote's qualifying data has %d bytes, so it answers no challenge", len(qualifying))
	}
	quoted := nonce(qualifying)
	isOpen := !v.asked.IsZero() && quoted == v.open
	isBound := bytes.Equal(qualifying[wire.NonceSize:], v.binding[:])
	switch {
	case isOpen && !isBound:
		return reason.Errorf(reason.QuoteRelayed, "the quote answers this challenge, but was made for another node or connection: something relays the challenge")
	case !isBound:
		return reason.Errorf(reason.QuoteReplayed, "the quote was made for another challenge on another connection")
	case !isOpen && quoted != nonce{} && slices.Contains(v.spent[:], quoted):
		return reason.Errorf(reason.QuoteReplayed, "the quote answers an earlier challenge, whose nonce is spent")
	case !isOpen:
		return reason.Errorf(reason.WrongNonce, "the quote's nonce is not that of an open challenge")
	case time.Since(v.asked) > NonceLifetime:
		return reason.Errorf(reason.EvidenceExpired, "the quote came more than %s after its challenge", NonceLifetime)
	}
	return nil
}
