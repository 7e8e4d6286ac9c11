package ekcert

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Summary is what a certificate says. Nothing in it is verified.
type Summary struct {
	TPM TPM `json:"tpm"`
	// KeyType and EndorsementKey are empty for a key that TPM 2.0 does not have, such as a TPM 1.2's.
	KeyType        string           `json:"keyType,omitempty"`
	EndorsementKey v1alpha1.KeyHash `json:"endorsementKey,omitempty"`
	Subject        string           `json:"subject,omitempty"`
	Issuer         string           `json:"issuer"`
	// IssuerURLs are where the maker says that its CA can be had.
	IssuerURLs []string  `json:"issuerURLs,omitempty"`
	Serial     string    `json:"serial"`
	NotBefore  time.Time `json:"notBefore"`
	NotAfter   time.Time `json:"notAfter"`
}

// Summarize reads a certificate for a person.
func Summarize(cert *x509.Certificate) Summary {
	s := Summary{
		TPM: Describe(cert), Subject: cert.Subject.String(), Issuer: cert.Issuer.String(), IssuerURLs: cert.IssuingCertificateURL,
		Serial: cert.SerialNumber.Text(16), NotBefore: cert.NotBefore, NotAfter: cert.NotAfter,
	}
	switch key := cert.PublicKey.(type) {
	case *rsa.PublicKey:
		s.KeyType = fmt.Sprintf("RSA-%d", key.N.BitLen())
	case *ecdsa.PublicKey:
		s.KeyType = key.Params().Name
	default:
		return s
	}
	// Both kinds of key can be encoded.
	s.EndorsementKey, _ = HashOf(cert.PublicKey)
	return s
}
