// Package ekcert reads endorsement keys and their certificates as TPMs really store them, and checks a
// certificate's chain. It has no roots of its own and fetches nothing.
package ekcert

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSize bounds a file of certificates. The CAs of every TPM maker together take under 1 MiB.
	MaxSize = 4 << 20
	// maxCertificate bounds one certificate. Real ones are below 2 kB.
	maxCertificate = 64 << 10
)

// Parse reads the first certificate in raw: PEM, or DER with or without an NV header and padding. The
// certificate's Raw is the bytes that its issuer wrote.
func Parse(raw []byte) (*x509.Certificate, error) {
	if isDER(raw) {
		cert, _, err := parseDER(raw)
		return cert, err
	}
	certs, err := ParseBundle(raw)
	if err != nil {
		return nil, err
	}
	return certs[0], nil
}

// ParseBundle reads one or more certificates: PEM with any text between, or DER end to end. It fails
// if any is damaged, so that no CA goes missing unnoticed.
func ParseBundle(pemOrDER []byte) (certs []*x509.Certificate, err error) {
	if len(pemOrDER) > MaxSize {
		return nil, fmt.Errorf("the certificates go on past the limit of %d bytes", MaxSize)
	}
	if !isDER(pemOrDER) {
		return parsePEM(pemOrDER)
	}
	for rest := pemOrDER; len(rest) > 0; {
		cert, after, err := parseDER(rest)
		if err != nil {
			return nil, fmt.Errorf("certificate %d, at offset %d: %w", len(certs)+1, len(pemOrDER)-len(rest), err)
		}
		certs = append(certs, cert)
		for rest = after; len(rest) > 0 && slices.Contains([]byte("\x00\xff\r\n"), rest[0]); {
			rest = rest[1:]
		}
	}
	return certs, nil
}

// stripHeader removes the 7 bytes of a TCG_PCCLIENT_STORED_CERT and TCG_FULL_CERT: a tag, a type, a size and a tag.
func stripHeader(raw []byte) []byte {
	if len(raw) > 7 && string(raw[:3]) == "\x10\x01\x00" && string(raw[5:7]) == "\x10\x02" {
		return raw[7:]
	}
	return raw
}

// isDER looks for a SEQUENCE of more than 127 bytes, which no text starts like.
func isDER(raw []byte) bool {
	raw = stripHeader(raw)
	return len(raw) > 1 && raw[0] == tagSequence && raw[1] > 0x80 && raw[1] <= 0x84
}

var (
	pemStart = []byte("-----BEGIN")
	// RFC 7468 allows any line end, and a certificate that was pasted into YAML or a mail is indented.
	lineBreak = regexp.MustCompile(`[\r\n]\s*`)
)

func parsePEM(raw []byte) (certs []*x509.Certificate, err error) {
	raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("decoding the text: %w", err)
	}
	// pem.Decode passes over a damaged block in silence, so each is given to it alone.
	for i, body := range bytes.Split(lineBreak.ReplaceAll(raw, []byte("\n")), pemStart)[1:] {
		block, _ := pem.Decode(slices.Concat(pemStart, body))
		if block == nil {
			return nil, fmt.Errorf("PEM block %d is damaged: it needs a BEGIN line, base64 and a matching END line", i+1)
		}
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("PEM block %d is a %.40q, not a CERTIFICATE", i+1, block.Type)
		}
		cert, _, err := parseDER(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d: %w", i+1, err)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, errors.New("there is no certificate in it, in PEM or DER")
	}
	return certs, nil
}

func parseDER(raw []byte) (cert *x509.Certificate, rest []byte, err error) {
	outer, rest, err := readElement(stripHeader(raw))
	if err != nil {
		return nil, nil, fmt.Errorf("reading the certificate: %w", err)
	}
	if len(outer.raw) > maxCertificate {
		return nil, nil, fmt.Errorf("a certificate of %d bytes is past the limit of %d", len(outer.raw), maxCertificate)
	}
	if cert, err = x509.ParseCertificate(outer.raw); err != nil {
		if cert = parseMended(outer.raw); cert == nil {
			return nil, nil, fmt.Errorf("reading the certificate: %w", err)
		}
	}
	// The profile makes this extension critical, and Go does not read the directory name in it.
	if _, ok := directoryNames(cert); ok {
		cert.UnhandledCriticalExtensions = slices.DeleteFunc(cert.UnhandledCriticalExtensions, oidAltName.Equal)
	}
	return cert, rest, nil
}
