package ekcert

import (
	"bytes"
	"crypto/x509"
	"math/big"
	"slices"
)

// The fields of a TBSCertificate after its version.
const (
	fieldSerial = iota
	_
	fieldIssuer
	_
	fieldSubject
	fieldKey
	requiredFields
)

var rsaEncryption = []byte{0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x01, 0x01}

// fieldsOf returns the fields of a certificate's signed part, from the serial number on.
func fieldsOf(certificate element) ([]element, bool) {
	if certificate.tag != tagSequence || len(certificate.children) != 3 {
		return nil, false
	}
	fields := certificate.children[0].children
	if len(fields) > 0 && fields[0].tag == tagVersion {
		fields = fields[1:]
	}
	return fields, len(fields) >= requiredFields
}

// parseMended has Go parse a copy with the known faults of encoding put right, and then restores the
// original's bytes, so that the signature is checked over what was signed. It returns nil if that fails too.
func parseMended(raw []byte) *x509.Certificate {
	tree, ok := readTree(raw)
	if !ok {
		return nil
	}
	fields, ok := fieldsOf(tree)
	if !ok {
		return nil
	}
	// Serial numbers are often the chip's own bytes, and so negative as integers.
	serial := new(big.Int).SetBytes(fields[fieldSerial].content)
	fields[fieldSerial].content = []byte{1}
	relaxStrings(&fields[fieldIssuer])
	relaxStrings(&fields[fieldSubject])
	if key := fields[fieldKey].children; len(key) == 2 && len(key[0].children) == 1 && bytes.Equal(key[0].children[0].content, rsaEncryption) {
		key[0].children = append(key[0].children, element{tag: tagNull})
	}
	if last := fields[len(fields)-1]; last.tag == tagExtensions && len(last.children) == 1 {
		mendExtensions(&last.children[0])
	}
	cert, err := x509.ParseCertificate(tree.der())
	if err != nil {
		return nil
	}
	cert.Raw, cert.RawTBSCertificate, cert.SerialNumber = raw, tree.children[0].raw, serial
	cert.RawIssuer, cert.RawSubject = fields[fieldIssuer].raw, fields[fieldSubject].raw
	return cert
}

// relaxStrings lets a PrintableString hold characters, such as '_', that it may not.
func relaxStrings(name *element) {
	name.walk(func(e *element) {
		if e.tag == tagPrintable {
			e.tag = tagUTF8
		}
	})
}

// mendExtensions drops exact repeats, and mends the encoding inside the rest. Two that differ stay an error.
func mendExtensions(extensions *element) {
	seen := map[string]bool{}
	extensions.children = slices.DeleteFunc(extensions.children, func(e element) bool {
		repeated := seen[string(e.raw)]
		seen[string(e.raw)] = true
		return repeated
	})
	for _, extension := range extensions.children {
		if n := len(extension.children); n > 0 {
			if value, ok := readTree(extension.children[n-1].content); ok {
				extension.children[n-1].content = value.der()
			}
		}
	}
}
