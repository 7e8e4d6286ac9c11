package softtpm

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/crypto/cryptobyte"

	"plinth.dev/plinth/pkg/wire"
)

// Activate answers an activation as an agent does.
func (t *TPM) Activate(activation *wire.Activation, binding wire.Binding) (*wire.Activated, error) {
	secret, err := t.Recover(activation.Credential, activation.Seed)
	if err != nil {
		return nil, err
	}
	return &wire.Activated{Proof: binding.Prove(secret)}, nil
}

// Recover is TPM2_ActivateCredential (TPM 2.0 Library, part 1, "Credential Protection").
func (t *TPM) Recover(credential, encryptedSeed []byte) ([]byte, error) {
	seed, err := t.decapsulate(encryptedSeed)
	if err != nil {
		return nil, fmt.Errorf("the seed is not for this endorsement key: %w", err)
	}
	name := nameOf(t.akPublic)
	encrypted := cryptobyte.String(credential)
	var integrity cryptobyte.String
	complete := encrypted.ReadUint16LengthPrefixed(&integrity)
	mac := hmac.New(sha256.New, tpm2.KDFa(crypto.SHA256, seed, "INTEGRITY", nil, nil, 256))
	mac.Write(slices.Concat(encrypted, name))
	if !complete || len(encrypted) < 2 || !hmac.Equal(mac.Sum(nil), integrity) {
		return nil, errors.New("the credential is not for this TPM's keys")
	}
	block, err := aes.NewCipher(tpm2.KDFa(crypto.SHA256, seed, "STORAGE", name, nil, 128))
	if err != nil {
		return nil, err
	}
	sized := make([]byte, len(encrypted))
	cipher.NewCFBDecrypter(block, make([]byte, aes.BlockSize)).XORKeyStream(sized, encrypted) //nolint:staticcheck // TPMs use CFB.
	return sized[2:], nil
}

func (t *TPM) decapsulate(encryptedSeed []byte) ([]byte, error) {
	point, err := tpm2.Unmarshal[tpm2.TPMSECCPoint](encryptedSeed)
	if err != nil {
		return nil, err
	}
	ephemeral, err := ecdh.P256().NewPublicKey(slices.Concat([]byte{4}, point.X.Buffer, point.Y.Buffer))
	if err != nil {
		return nil, err
	}
	private, err := t.ek.ECDH()
	if err != nil {
		return nil, err
	}
	shared, err := private.ECDH(ephemeral)
	if err != nil {
		return nil, err
	}
	return tpm2.KDFe(crypto.SHA256, shared, "IDENTITY", point.X.Buffer, private.PublicKey().Bytes()[1:1+coordinateSize], 256), nil
}
