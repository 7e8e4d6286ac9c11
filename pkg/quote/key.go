package quote

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"errors"
	"fmt"
	"math/big"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/crypto/cryptobyte"

	"plinth.dev/plinth/pkg/reason"
)

// Key is a key that signs quotes, with the one scheme that it may use.
type Key struct {
	Public crypto.PublicKey
	// Scheme is TPMAlgRSASSA, TPMAlgRSAPSS or TPMAlgECDSA.
	Scheme tpm2.TPMAlgID
	Hash   crypto.Hash
}

// NewKey takes the scheme from a key's public area, where a restricted key has it fixed.
func NewKey(area *tpm2.TPMTPublic, public crypto.PublicKey) (*Key, error) {
	key := &Key{Public: public}
	var details tpm2.TPMUAsymScheme
	if parameters, err := area.Parameters.RSADetail(); err == nil {
		key.Scheme, details = parameters.Scheme.Scheme, parameters.Scheme.Details
	} else if parameters, err := area.Parameters.ECCDetail(); err == nil {
		key.Scheme, details = parameters.Scheme.Scheme, parameters.Scheme.Details
	}
	var hash tpm2.TPMIAlgHash
	if scheme, err := details.RSASSA(); err == nil && area.Type == tpm2.TPMAlgRSA {
		hash = scheme.HashAlg
	} else if scheme, err := details.RSAPSS(); err == nil && area.Type == tpm2.TPMAlgRSA {
		hash = scheme.HashAlg
	} else if scheme, err := details.ECDSA(); err == nil && area.Type == tpm2.TPMAlgECC {
		hash = scheme.HashAlg
	} else {
		return nil, errors.New("its scheme is not RSASSA, RSA-PSS or ECDSA")
	}
	if key.Hash = bankOf(hash).Hash(); key.Hash == 0 {
		return nil, fmt.Errorf("it signs with the unknown hash %#04x", uint16(hash))
	}
	return key, nil
}

// checkSignature checks a TPMT_SIGNATURE.
func (k *Key) checkSignature(message, signature []byte) error {
	in := cryptobyte.String(signature)
	var scheme, hash uint16
	var first, second []byte
	if !in.ReadUint16(&scheme) || !in.ReadUint16(&hash) || !readSized(&in, &first) ||
		tpm2.TPMAlgID(scheme) == tpm2.TPMAlgECDSA && !readSized(&in, &second) || !in.Empty() {
		return reason.Errorf(reason.QuoteMalformed, "the signature's %d bytes are not one TPMT_SIGNATURE", len(signature))
	}
	if tpm2.TPMAlgID(scheme) != k.Scheme || bankOf(tpm2.TPMAlgID(hash)).Hash() != k.Hash {
		return reason.Errorf(reason.BadSignature, "the quote is signed with scheme %#04x and hash %#04x, which are not the attestation key's", scheme, hash)
	}
	digest, valid := Sum(k.Hash, message), false
	switch public := k.Public.(type) {
	case *ecdsa.PublicKey:
		valid = ecdsa.Verify(public, digest, new(big.Int).SetBytes(first), new(big.Int).SetBytes(second))
	case *rsa.PublicKey:
		if k.Scheme == tpm2.TPMAlgRSAPSS {
			// TPMs salt with the digest's length or with all that fits, by their age.
			valid = rsa.VerifyPSS(public, k.Hash, digest, first, &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthAuto}) == nil
		} else {
			valid = rsa.VerifyPKCS1v15(public, k.Hash, digest, first) == nil
		}
	}
	if !valid {
		return reason.Errorf(reason.BadSignature, "the quote is not signed by the node's attestation key")
	}
	return nil
}
