package wrap

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
)

// Destination is the Vault that shares may be sent to, and how it is told from an impostor.
type Destination struct {
	// StatefulSet is in the owner's namespace. An external Vault has Addresses in its place.
	StatefulSet string   `json:"statefulSet,omitempty"`
	Addresses   []string `json:"addresses,omitempty"`
	PlainHTTP   bool     `json:"plainHTTP,omitempty"`
	ServerName  string   `json:"serverName,omitempty"`
	// CAKeys are the digests of the CAs' public keys, so that a CA can be renewed under the same key.
	// None means the system's roots.
	CAKeys []string `json:"caKeys,omitempty"`
}

// Covers returns nil if all that other would reach is within d, and otherwise says how they differ.
func (d Destination) Covers(other Destination) error {
	switch {
	case d.StatefulSet != other.StatefulSet:
		return fmt.Errorf("the shares were wrapped for the StatefulSet %q, not %q", d.StatefulSet, other.StatefulSet)
	case !subset(other.Addresses, d.Addresses):
		return fmt.Errorf("the shares were wrapped for the addresses %q only", d.Addresses)
	case d.PlainHTTP != other.PlainHTTP:
		return fmt.Errorf("the shares were wrapped for tls.disabled: %t", d.PlainHTTP)
	case d.ServerName != other.ServerName:
		return fmt.Errorf("the shares were wrapped for the server name %q, not %q", d.ServerName, other.ServerName)
	case !subset(other.CAKeys, d.CAKeys) || len(other.CAKeys) == 0 && len(d.CAKeys) > 0:
		return errors.New("the shares were wrapped for other CAs")
	}
	return nil
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

// CAKeys returns the digests for a Destination that trusts a bundle in PEM.
func CAKeys(bundle []byte) []string {
	var keys []string
	eachCA(bundle, func(key string, _ *pem.Block) { keys = append(keys, key) })
	slices.Sort(keys)
	return slices.Compact(keys)
}

// KnownCAs returns the part of a bundle that d trusts. While a new CA stands beside the old one, the
// shares still go to a Vault that has the old.
func (d Destination) KnownCAs(bundle []byte) (known []byte) {
	eachCA(bundle, func(key string, block *pem.Block) {
		if slices.Contains(d.CAKeys, key) {
			known = append(known, pem.EncodeToMemory(block)...)
		}
	})
	return known
}

// eachCA sees every certificate that x509.CertPool would take from the bundle.
func eachCA(bundle []byte, see func(key string, block *pem.Block)) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			see(digest(certificate.RawSubjectPublicKeyInfo), block)
		}
	}
}
