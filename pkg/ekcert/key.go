package ekcert

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

const (
	// MaxPublic bounds a TPMT_PUBLIC, so that its base64 fits an Enrollment. That of RSA-4096 has 600 bytes.
	MaxPublic  = 1536
	minRSABits = 2048
)

// ParsePublic reads a TPMT_PUBLIC that holds an RSA key of at least 2048 bits or a key on a NIST curve.
func ParsePublic(tpmtPublic []byte) (*tpm2.TPMTPublic, crypto.PublicKey, error) {
	if len(tpmtPublic) > MaxPublic {
		return nil, nil, fmt.Errorf("its %d bytes are past the limit of %d", len(tpmtPublic), MaxPublic)
	}
	area, err := tpm2.Unmarshal[tpm2.TPMTPublic](tpmtPublic)
	if err != nil {
		return nil, nil, fmt.Errorf("it is not a TPMT_PUBLIC: %w", err)
	}
	public, err := tpm2.Pub(*area)
	if err != nil {
		return nil, nil, fmt.Errorf("it is not an RSA or NIST ECC key: %w", err)
	}
	// A key's name is a hash of these bytes, so what is checked must be all of them.
	if !bytes.Equal(tpm2.Marshal(area), tpmtPublic) {
		return nil, nil, errors.New("it is not exactly one TPMT_PUBLIC")
	}
	switch key := public.(type) {
	case *rsa.PublicKey:
		if key.N.BitLen() < minRSABits {
			return nil, nil, fmt.Errorf("it has %d bits, and RSA needs %d", key.N.BitLen(), minRSABits)
		}
	case *ecdsa.PublicKey:
		if _, err := key.ECDH(); err != nil {
			return nil, nil, fmt.Errorf("its point is not valid: %w", err)
		}
	}
	return area, public, nil
}

// KeyHash names the endorsement key in a TPMT_PUBLIC.
func KeyHash(tpmtPublic []byte) (v1alpha1.KeyHash, error) {
	_, public, err := ParsePublic(tpmtPublic)
	if err != nil {
		return "", fmt.Errorf("reading the endorsement key: %w", err)
	}
	return HashOf(public)
}

// HashOf names a key, such as a certificate's. The name does not depend on how the key was encoded.
func HashOf(public crypto.PublicKey) (v1alpha1.KeyHash, error) {
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return "", fmt.Errorf("encoding the endorsement key: %w", err)
	}
	digest := sha256.Sum256(der)
	return v1alpha1.KeyHash(hex.EncodeToString(digest[:])), nil
}
