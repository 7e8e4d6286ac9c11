package ekcert

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"plinth.dev/plinth/pkg/text"
)

// Verify checks that cert chains to one of roots, as of at. See Chain.
func Verify(cert *x509.Certificate, intermediates, roots []*x509.Certificate, at time.Time, allowExpired bool) error {
	_, err := Chain(cert, intermediates, roots, at, allowExpired)
	return err
}

// Chain returns a path from cert to one of roots. Each of those is trusted, self-signed or not; the
// intermediates, which come from the TPM, are not. A chain shows that a TPM is genuine, not whose it is.
func Chain(cert *x509.Certificate, intermediates, roots []*x509.Certificate, at time.Time, allowExpired bool) ([]*x509.Certificate, error) {
	if !forEndorsement(cert) {
		return nil, errors.New("the certificate is not for an endorsement key: its extended key usage lacks 2.23.133.8.1")
	}
	if cert.SignatureAlgorithm == x509.SHA1WithRSA || cert.SignatureAlgorithm == x509.ECDSAWithSHA1 {
		return nil, errors.New("the certificate is signed with SHA-1, which can be forged: pin the key by its hash")
	}
	chain, err := buildChain(cert, intermediates, roots, at)
	if err != nil {
		return nil, err
	}
	// Dates are judged last, so that "expired" is said only of a chain that is otherwise good.
	current := func(certs []*x509.Certificate) []*x509.Certificate {
		return slices.DeleteFunc(slices.Clone(certs), func(c *x509.Certificate) bool { return checkDates(c, at, allowExpired) != nil })
	}
	if err := checkDates(cert, at, allowExpired); err != nil {
		return nil, err
	}
	for _, ca := range chain[1:] {
		if err := checkDates(ca, at, allowExpired); err != nil {
			// The bundle may hold the same CA again, renewed.
			if renewed, failed := buildChain(cert, current(intermediates), current(roots), at); failed == nil {
				return renewed, nil
			}
			return nil, err
		}
	}
	return chain, nil
}

// forEndorsement accepts a certificate that names no usage: the profile does not demand one.
func forEndorsement(cert *x509.Certificate) bool {
	return len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 ||
		slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageAny) || slices.ContainsFunc(cert.UnknownExtKeyUsage, oidEKUsage.Equal)
}

// ErrExpired is wrapped by the error for a chain whose only fault is its age.
var ErrExpired = errors.New("expired")

func checkDates(cert *x509.Certificate, at time.Time, allowExpired bool) error {
	if at.Before(cert.NotBefore) {
		return fmt.Errorf("%s is not valid until %s", nameOf(cert), cert.NotBefore.Format(time.RFC3339))
	}
	if at.After(cert.NotAfter) && !allowExpired {
		return fmt.Errorf("%s %w on %s", nameOf(cert), ErrExpired, cert.NotAfter.Format(time.DateOnly))
	}
	return nil
}

const maxName = 200

func nameOf(cert *x509.Certificate) string {
	if !cert.IsCA {
		return "the certificate"
	}
	return fmt.Sprintf("the CA %q", text.Line(cert.Subject.String(), maxName))
}

// buildChain checks all but dates.
func buildChain(cert *x509.Certificate, intermediates, roots []*x509.Certificate, at time.Time) ([]*x509.Certificate, error) {
	originals := map[*x509.Certificate]*x509.Certificate{}
	standIn := func(original *x509.Certificate) *x509.Certificate {
		c := *original
		c.NotBefore, c.NotAfter = at, at
		// Makers have written one name in two ways, and ECDSA signatures with padded integers.
		c.RawIssuer, c.RawSubject = canonicalName(c.RawIssuer), canonicalName(c.RawSubject)
		if slices.Contains([]x509.SignatureAlgorithm{x509.ECDSAWithSHA256, x509.ECDSAWithSHA384, x509.ECDSAWithSHA512}, c.SignatureAlgorithm) {
			if signature, ok := readTree(c.Signature); ok {
				c.Signature = signature.der()
			}
		}
		originals[&c] = original
		return &c
	}
	// A pool is never nil, which would mean the system's roots.
	pool := func(certs []*x509.Certificate) *x509.CertPool {
		pool := x509.NewCertPool()
		for _, c := range certs {
			pool.AddCert(standIn(c))
		}
		return pool
	}
	chains, err := standIn(cert).Verify(x509.VerifyOptions{
		Roots: pool(roots), Intermediates: pool(intermediates), CurrentTime: at,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && unknown.Cert != nil {
		return nil, fmt.Errorf("no CA in the bundle vouches for the issuer %q: %w", text.Line(unknown.Cert.Issuer.String(), maxName), err)
	}
	if err != nil {
		return nil, fmt.Errorf("checking the certificate's chain: %w", err)
	}
	// The longest tells a person the most.
	chain := slices.MaxFunc(chains, func(a, b []*x509.Certificate) int { return len(a) - len(b) })
	for i, c := range chain {
		chain[i] = originals[c]
	}
	return chain, nil
}

func canonicalName(raw []byte) []byte {
	name, ok := readTree(raw)
	if !ok {
		return raw
	}
	relaxStrings(&name)
	return name.der()
}
