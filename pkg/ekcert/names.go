package ekcert

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"strings"

	"plinth.dev/plinth/pkg/text"
)

var (
	oidAltName      = asn1.ObjectIdentifier{2, 5, 29, 17}
	oidManufacturer = asn1.ObjectIdentifier{2, 23, 133, 2, 1}
	oidModel        = asn1.ObjectIdentifier{2, 23, 133, 2, 2}
	oidVersion      = asn1.ObjectIdentifier{2, 23, 133, 2, 3}
	oidEKUsage      = asn1.ObjectIdentifier{2, 23, 133, 8, 1}
)

// TPM is what a certificate says of the chip. It is worth as much as the certificate's chain.
type TPM struct {
	// Manufacturer is the maker's ID as text, such as IFX, NTC or STM.
	Manufacturer string `json:"manufacturer,omitempty"`
	Model        string `json:"model,omitempty"`
	// Version is that of the firmware that the chip left the factory with.
	Version string `json:"version,omitempty"`
}

// Describe reads the subject alternative name of the TCG EK Credential Profile. The result is clean text.
func Describe(cert *x509.Certificate) (tpm TPM) {
	const limit = 128
	names, _ := directoryNames(cert)
	for _, set := range names {
		for _, attribute := range set {
			value, _ := attribute.Value.(string)
			switch value = strings.TrimRight(value, "\x00 "); {
			case attribute.Type.Equal(oidManufacturer):
				tpm.Manufacturer = text.Line(vendorID(value), limit)
			case attribute.Type.Equal(oidModel):
				tpm.Model = text.Line(value, limit)
			case attribute.Type.Equal(oidVersion):
				tpm.Version = text.Line(strings.TrimPrefix(value, "id:"), limit)
			}
		}
	}
	return tpm
}

// vendorID turns "id:49465800" into "IFX", and leaves what does not spell a name as it is.
func vendorID(value string) string {
	id, err := hex.DecodeString(strings.TrimPrefix(value, "id:"))
	name := strings.TrimRight(string(id), "\x00 ")
	if err != nil || name == "" || text.Line(name, len(name)) != name {
		return value
	}
	return name
}

// directoryNames returns the directory names among the subject's alternative names, joined.
func directoryNames(cert *x509.Certificate) (all pkix.RDNSequence, ok bool) {
	for _, extension := range cert.Extensions {
		if !extension.Id.Equal(oidAltName) {
			continue
		}
		names, _ := readTree(extension.Value)
		for _, name := range names.children {
			if name.tag != tagDirectory || len(name.children) != 1 {
				continue
			}
			if parsed, readable := parseName(name.children[0]); readable {
				all, ok = append(all, parsed...), true
			}
		}
	}
	return all, ok
}

func parseName(name element) (parsed pkix.RDNSequence, ok bool) {
	relaxStrings(&name)
	_, err := asn1.Unmarshal(name.der(), &parsed)
	return parsed, err == nil
}

// Subject returns the subject of what has the shape of a certificate, without judging the rest of it:
// firmware honours certificates that Go refuses. The subject is "" if it cannot be read.
func Subject(der []byte) (subject string, isCertificate bool) {
	if len(der) > maxCertificate {
		return "", false
	}
	tree, ok := readTree(der)
	fields, complete := fieldsOf(tree)
	if !ok || !complete {
		return "", false
	}
	if sequence, ok := parseName(fields[fieldSubject]); ok {
		var name pkix.Name
		name.FillFromRDNSequence(&sequence)
		// Go would print the other attributes, such as a mail address, in hex.
		name.Names = nil
		subject = name.String()
	}
	return subject, true
}
