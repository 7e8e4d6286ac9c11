package verify

import (
	"bytes"

	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/reason"
)

// Offline checks that saved evidence agrees with itself. With no activation and no challenge of the
// verifier's own, it cannot show that a TPM made the evidence, which TPM, or when.
func Offline(b *bundle.Bundle) (*Verified, error) {
	if b.Key == nil || b.Quote == nil || len(b.Selection) == 0 {
		return nil, reason.Errorf(reason.QuoteMalformed, "the evidence lacks its key, selection or quote")
	}
	if b.Endorsement != nil {
		if _, _, err := parseEndorsement(b.Endorsement); err != nil {
			return nil, err
		}
	}
	// The bank may have been pinned. The rest of the selection is the verifier's choice here too.
	v, err := New(b.Key, b.Selection[0].Bank, b.Binding)
	if err != nil {
		return nil, err
	}
	signed, err := v.key.Verify(b.Quote.Attest, b.Quote.Signature)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(signed.QualifyingData, b.Binding.Qualify(b.Nonce)) {
		return nil, reason.Errorf(reason.WrongNonce, "the quote was not made with the nonce that was saved with it")
	}
	return v.conclude(signed, b.Quote, nil)
}
