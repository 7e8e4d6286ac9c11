package vaultserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Certificates is a CA of its own and one certificate, for servers and clients alike. As in HashiCorp's
// examples it holds a name and 127.0.0.1, and no pod's address.
type Certificates struct {
	Name string
	// CA, Certificate and Key are in PEM, and in the three files.
	CA, Certificate, Key             []byte
	CAFile, CertificateFile, KeyFile string

	client *tls.Config
}

// NewCertificates makes them for a name, and writes them to dir.
func NewCertificates(dir, name string) (*Certificates, error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, keyErr, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "CA of " + name}, caKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: ca.NotBefore, NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca, key.Public(), caKey)
	if err != nil {
		return nil, err
	}
	c := &Certificates{
		Name:        name,
		CA:          pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: ca.Raw}),
		Certificate: pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: leaf}),
		CAFile:      filepath.Join(dir, "ca.crt"), CertificateFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key"),
		client: &tls.Config{ServerName: name, RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}},
	}
	c.client.RootCAs.AddCert(ca)
	if c.Key, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
		return nil, err
	}
	return c, errors.Join(os.WriteFile(c.CAFile, c.CA, 0o600), os.WriteFile(c.CertificateFile, c.Certificate, 0o600), os.WriteFile(c.KeyFile, c.Key, 0o600))
}

func (c *Certificates) httpClient() *http.Client {
	transport := &http.Transport{}
	if c != nil {
		transport.TLSClientConfig = c.client.Clone()
	}
	return &http.Client{Transport: transport}
}
