// Package keys makes and rotates the aggregator's keys: a CA for its TLS certificates, and a key that
// signs trust reports. It does no I/O.
package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// skew is how far behind ours a node's clock may be.
const skew = 24 * time.Hour

// generation is one CA and one signing key, which are replaced together.
type generation struct {
	// From is when it comes into use. It is published before that, so that everyone knows it by then.
	From   time.Time
	ca     *x509.Certificate
	caKey  *ecdsa.PrivateKey
	signer *ecdsa.PrivateKey
}

// Ring holds the generations that have not expired, oldest first.
type Ring []*generation

// Rotate returns the ring as it should be at now, whether that differs from r, and when to call again.
// Each generation lasts for lifetime. Its successor is published at half of that, and used a tenth later.
func (r Ring) Rotate(now time.Time, lifetime time.Duration) (next Ring, changed bool, again time.Time, err error) {
	next = slices.DeleteFunc(slices.Clone(r), func(g *generation) bool {
		return !now.Before(g.ca.NotAfter) || now.Before(g.ca.NotBefore)
	})
	changed = len(next) != len(r)
	if len(next) == 0 || !now.Before(next.renewal(lifetime)) {
		from := now
		if len(next) > 0 {
			from = now.Add(lifetime / 10)
		}
		g, err := generate(now, from, lifetime)
		if err != nil {
			return nil, false, time.Time{}, fmt.Errorf("making keys: %w", err)
		}
		next, changed = append(next, g), true
	}
	again = next.renewal(lifetime)
	for _, g := range next {
		for _, event := range []time.Time{g.From, g.ca.NotAfter} {
			if event.After(now) && event.Before(again) {
				again = event
			}
		}
	}
	return next, changed, again, nil
}

func (r Ring) renewal(lifetime time.Duration) time.Time {
	return r[len(r)-1].ca.NotAfter.Add(-lifetime / 2)
}

func generate(now, from time.Time, lifetime time.Duration) (*generation, error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	signer, signerErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, signerErr); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Plinth aggregator CA " + now.UTC().Format(time.RFC3339)},
		NotBefore: now.Add(-skew), NotAfter: now.Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, caKey.Public(), caKey)
	if err != nil {
		return nil, err
	}
	ca, err := x509.ParseCertificate(der)
	return &generation{From: from, ca: ca, caKey: caKey, signer: signer}, err
}

// active returns the newest generation that has come into use, or the oldest if none has.
func (r Ring) active(now time.Time) *generation {
	for _, g := range slices.Backward(r) {
		if !g.From.After(now) {
			return g
		}
	}
	return r[0]
}

// CABundle returns every generation's CA in PEM.
func (r Ring) CABundle() []byte {
	var bundle []byte
	for _, g := range r {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.ca.Raw})...)
	}
	return bundle
}

// Serving returns a certificate for hosts, names or addresses, from the CA in use at now. It returns
// last if that is one already.
func (r Ring) Serving(now time.Time, hosts []string, last *tls.Certificate) (*tls.Certificate, error) {
	g := r.active(now)
	if last != nil && last.Leaf.CheckSignatureFrom(g.ca) == nil {
		return last, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: hosts[0]}, NotBefore: g.ca.NotBefore, NotAfter: g.ca.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, g.ca, key.Public(), g.caKey)
	if err != nil {
		return nil, fmt.Errorf("issuing a certificate for %q: %w", hosts, err)
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func (g *generation) webKey() (jose.JSONWebKey, error) {
	key := jose.JSONWebKey{Key: g.signer, Algorithm: string(jose.ES256), Use: "sig"}
	thumbprint, err := key.Thumbprint(crypto.SHA256)
	key.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
	return key, err
}

// Signer returns what signs trust reports at now.
func (r Ring) Signer(now time.Time) (jose.Signer, error) {
	key, err := r.active(now).webKey()
	if err != nil {
		return nil, err
	}
	return jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, new(jose.SignerOptions).WithType("JWT"))
}

// KeySet returns the public half of every generation's signing key, as a JSON Web Key Set.
func (r Ring) KeySet() ([]byte, error) {
	var set jose.JSONWebKeySet
	for _, g := range r {
		key, err := g.webKey()
		if err != nil {
			return nil, err
		}
		set.Keys = append(set.Keys, key.Public())
	}
	return json.Marshal(set)
}
