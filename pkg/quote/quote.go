// Package quote checks a TPM 2.0 quote: its form, its signature and the PCR values that it covers.
// Whether it is fresh, and whose key signed it, is for package verify.
package quote

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" // The hashes of the banks.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"math/bits"
	"slices"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/crypto/cryptobyte"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// Signed is a TPMS_ATTEST whose signature holds. Its slices point into the bytes that were checked.
type Signed struct {
	// Signer is the key's qualified name, which covers its hierarchy.
	Signer         []byte
	QualifyingData []byte

	ResetCount, RestartCount uint32
	FirmwareVersion          uint64

	selection []wire.Selection
	pcrDigest []byte
	hash      crypto.Hash
}

// Verify checks that attest is a quote that the key signed. Errors are *reason.Error.
func (k *Key) Verify(attest, signature []byte) (*Signed, error) {
	signed, err := parseAttest(attest)
	if err != nil {
		return nil, err
	}
	if err := k.checkSignature(attest, signature); err != nil {
		return nil, err
	}
	signed.hash = k.Hash
	return signed, nil
}

// parseAttest is written out because go-tpm's decoder accepts any magic number and trailing bytes.
func parseAttest(attest []byte) (*Signed, error) {
	const clockSize, safeSize, maxBanks = 8, 1, 16
	malformed := func() error {
		return reason.Errorf(reason.QuoteMalformed, "the quote's %d bytes are not one TPMS_ATTEST", len(attest))
	}
	in := cryptobyte.String(attest)
	var magic, banks uint32
	var kind uint16
	if !in.ReadUint32(&magic) || !in.ReadUint16(&kind) {
		return nil, malformed()
	}
	// A restricted key signs whatever it is given, unless that starts with the magic number.
	if magic != uint32(tpm2.TPMGeneratedValue) {
		return nil, reason.Errorf(reason.WrongMagic, "the quote starts with %#08x, not %#08x, so no TPM made it",
			magic, uint32(tpm2.TPMGeneratedValue))
	}
	if kind != uint16(tpm2.TPMSTAttestQuote) {
		return nil, reason.Errorf(reason.WrongMagic, "the signed structure is of type %#04x, not a quote", kind)
	}
	s := new(Signed)
	if !readSized(&in, &s.Signer) || !readSized(&in, &s.QualifyingData) ||
		!in.Skip(clockSize) || !in.ReadUint32(&s.ResetCount) || !in.ReadUint32(&s.RestartCount) || !in.Skip(safeSize) ||
		!in.ReadUint64(&s.FirmwareVersion) || !in.ReadUint32(&banks) || banks > maxBanks {
		return nil, malformed()
	}
	for range banks {
		var algorithm uint16
		var bitmap cryptobyte.String
		if !in.ReadUint16(&algorithm) || !in.ReadUint8LengthPrefixed(&bitmap) || len(bitmap) > 4 {
			return nil, malformed()
		}
		selection := wire.Selection{Bank: bankOf(tpm2.TPMAlgID(algorithm))}
		for i, b := range bitmap {
			selection.Mask |= uint32(b) << (8 * i)
		}
		s.selection = append(s.selection, selection)
	}
	if !readSized(&in, &s.pcrDigest) || !in.Empty() {
		return nil, malformed()
	}
	return s, nil
}

// readSized reads a TPM2B.
func readSized(in *cryptobyte.String, out *[]byte) bool {
	return in.ReadUint16LengthPrefixed((*cryptobyte.String)(out))
}

// Covers checks that the TPM quoted just this selection, and that values, end to end, are its PCRs.
func (s *Signed) Covers(selection []wire.Selection, values []byte) error {
	if !slices.Equal(s.selection, selection) {
		return reason.Errorf(reason.WrongPCRSelection, "the quote covers %s, and %s was asked for", describe(s.selection), describe(selection))
	}
	size := 0
	for _, selected := range selection {
		if selected.Bank.Hash() == 0 {
			return reason.Errorf(reason.WrongPCRSelection, "the quote covers the bank %q, which Plinth cannot read", selected.Bank)
		}
		size += bits.OnesCount32(selected.Mask) * selected.Bank.Hash().Size()
	}
	if len(values) != size {
		return reason.Errorf(reason.WrongPCRValues, "the quoted PCRs take %d bytes, and %d came with the quote", size, len(values))
	}
	// The TPM digests them with the signature's hash, whatever their bank.
	if !bytes.Equal(Sum(s.hash, values), s.pcrDigest) {
		return reason.Errorf(reason.WrongPCRValues, "the PCR values that came with the quote are not the ones that the TPM signed")
	}
	return nil
}

// Sum returns the digest of data.
func Sum(hash crypto.Hash, data []byte) []byte {
	h := hash.New()
	h.Write(data)
	return h.Sum(nil)
}
