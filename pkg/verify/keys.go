package verify

import (
	"bytes"
	"crypto"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// What fits an Enrollment, whose limits count base64.
const (
	maxCertificate   = 6144
	maxIntermediates = 8
)

type attestationKey struct {
	*quote.Key
	// name is computed from the public area, never taken from the node.
	name []byte
	// openNames are the qualified names that the key has as a primary key of the endorsement or platform hierarchy.
	openNames [][]byte
}

// showsFirmware reports whether the TPM left its firmware version unmasked for this signer (TPM 2.0
// Library, part 1, "Privacy Considerations" of attestation).
func (k *attestationKey) showsFirmware(signer []byte) bool {
	return slices.ContainsFunc(k.openNames, func(name []byte) bool { return bytes.Equal(name, signer) })
}

func parseAttestationKey(tpmtPublic []byte) (*attestationKey, error) {
	refuse := func(err error) error {
		return reason.Errorf(reason.BadAttestationKey, "the attestation key is refused: %w", err)
	}
	area, public, nameHash, err := parseRestricted(tpmtPublic)
	if err != nil {
		return nil, refuse(err)
	}
	if !area.ObjectAttributes.SignEncrypt || area.ObjectAttributes.Decrypt {
		return nil, refuse(errors.New("it must have the attribute sign, and not decrypt"))
	}
	signer, err := quote.NewKey(area, public)
	if err != nil {
		return nil, refuse(err)
	}
	nameOf := func(data []byte) []byte {
		return append(binary.BigEndian.AppendUint16(nil, uint16(area.NameAlg)), quote.Sum(nameHash, data)...)
	}
	key := &attestationKey{Key: signer, name: nameOf(tpmtPublic)}
	for _, hierarchy := range []tpm2.TPMHandle{tpm2.TPMRHEndorsement, tpm2.TPMRHPlatform} {
		key.openNames = append(key.openNames, nameOf(slices.Concat(tpm2.HandleName(hierarchy).Buffer, key.name)))
	}
	return key, nil
}

// parseRestricted reads a key that was made in a TPM, cannot leave it, and works only on the TPM's own structures.
func parseRestricted(tpmtPublic []byte) (area *tpm2.TPMTPublic, public crypto.PublicKey, nameHash crypto.Hash, err error) {
	if area, public, err = ekcert.ParsePublic(tpmtPublic); err != nil {
		return nil, nil, 0, err
	}
	for _, attribute := range []struct {
		name string
		set  bool
	}{
		{"restricted", area.ObjectAttributes.Restricted},
		{"fixedTPM", area.ObjectAttributes.FixedTPM},
		{"fixedParent", area.ObjectAttributes.FixedParent},
		{"sensitiveDataOrigin", area.ObjectAttributes.SensitiveDataOrigin},
	} {
		if !attribute.set {
			return nil, nil, 0, fmt.Errorf("it lacks the attribute %s", attribute.name)
		}
	}
	if nameHash, err = area.NameAlg.Hash(); err != nil || nameHash == crypto.SHA1 {
		return nil, nil, 0, fmt.Errorf("its name algorithm %#04x is not SHA-256 or better", uint16(area.NameAlg))
	}
	return area, public, nameHash, nil
}

func badEndorsement(err error) error {
	return reason.Errorf(reason.BadEndorsementKey, "the endorsement key is refused: %w", err)
}

// parseEndorsement returns the key, and what a Proof would record of it.
func parseEndorsement(ek *wire.Endorsement) (*tpm2.TPMTPublic, *v1alpha1.Proof, error) {
	area, public, _, err := parseRestricted(ek.Public)
	if err != nil {
		return nil, nil, badEndorsement(err)
	}
	if !area.ObjectAttributes.Decrypt || area.ObjectAttributes.SignEncrypt {
		return nil, nil, badEndorsement(errors.New("it must have the attribute decrypt, and not sign"))
	}
	proof := &v1alpha1.Proof{EndorsementPublic: slices.Clone(ek.Public)}
	if proof.EndorsementKey, err = ekcert.HashOf(public); err != nil {
		return nil, nil, badEndorsement(err)
	}
	if err := addCertificates(proof, ek); err != nil {
		return nil, nil, badEndorsement(err)
	}
	return area, proof, nil
}

// addCertificates treats what is no certificate as missing: an index may be defined and never written,
// and such a TPM can still be pinned or approved.
func addCertificates(proof *v1alpha1.Proof, ek *wire.Endorsement) error {
	cert, _ := ekcert.Parse(ek.Certificate)
	if cert == nil {
		return nil
	}
	if named, err := ekcert.HashOf(cert.PublicKey); err != nil || named != proof.EndorsementKey {
		return fmt.Errorf("it is %s, and its certificate is for another key", proof.EndorsementKey.Short())
	}
	proof.Certificate = slices.Clone(cert.Raw)
	size := len(cert.Raw)
	intermediates, _ := ekcert.ParseBundle(ek.Intermediates)
	for _, intermediate := range intermediates {
		proof.Intermediates = append(proof.Intermediates, slices.Clone(intermediate.Raw))
		size = max(size, len(intermediate.Raw))
	}
	if size > maxCertificate || len(intermediates) > maxIntermediates {
		return fmt.Errorf("its chain is past the limit of %d intermediates and %d bytes a certificate", maxIntermediates, maxCertificate)
	}
	return nil
}
