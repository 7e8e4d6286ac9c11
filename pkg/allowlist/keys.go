package allowlist

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/ima"
)

// Key is a key that signs files.
type Key struct {
	ID     ima.KeyID
	Public PublicKey
}

// PublicKey is an RSA or ECDSA key.
type PublicKey interface{ Equal(crypto.PublicKey) bool }

// ReadKeys adds the certificates and public keys of a PEM file, or the one of a DER file.
// A certificate only carries its key: neither its issuer nor its dates are checked.
func (l *List) ReadKeys(file []byte) error {
	blocks := [][]byte{file}
	if start := bytes.Index(file, []byte("-----BEGIN ")); start >= 0 {
		blocks = nil
		for block, rest := pem.Decode(file[start:]); block != nil; block, rest = pem.Decode(rest) {
			if strings.Contains(block.Type, "PRIVATE") {
				return errors.New("this holds a private key, which does not belong in a ConfigMap: give the certificate or the public key")
			}
			blocks = append(blocks, block.Bytes)
		}
		if len(blocks) != bytes.Count(file, []byte("-----BEGIN ")) {
			return errors.New("a PEM block is cut or damaged")
		}
	}
	for i, der := range blocks {
		key, err := parseKey(der)
		if err != nil {
			return fmt.Errorf("key %d: %w", i+1, err)
		}
		l.addKey(key)
	}
	return nil
}

func (l *List) addKey(key Key) {
	if !slices.ContainsFunc(l.Keys, func(k Key) bool { return k.ID == key.ID && k.Public.Equal(key.Public) }) {
		l.Keys = append(l.Keys, key)
	}
}

func parseKey(der []byte) (Key, error) {
	certificate, certificateErr := x509.ParseCertificate(der)
	if certificateErr == nil {
		return newKey(certificate.PublicKey, certificate.SubjectKeyId)
	}
	if public, err := x509.ParsePKIXPublicKey(der); err == nil {
		return newKey(public, nil)
	}
	if public, err := x509.ParsePKCS1PublicKey(der); err == nil {
		return newKey(public, nil)
	}
	return Key{}, fmt.Errorf("neither a public key nor a certificate in PEM or DER: %w", certificateErr)
}

// newKey names the key as signatures do: by the end of its identifier, which by default is the SHA-1 of its bits.
func newKey(public crypto.PublicKey, identifier []byte) (Key, error) {
	var key Key
	var bits []byte
	switch public := public.(type) {
	case *rsa.PublicKey:
		key.Public, bits = public, x509.MarshalPKCS1PublicKey(public)
	case *ecdsa.PublicKey:
		point, err := public.Bytes()
		if err != nil {
			return Key{}, err
		}
		key.Public, bits = public, point
	default:
		return Key{}, errors.New("only RSA and ECDSA keys can sign files")
	}
	if len(identifier) < 4 {
		sum := sha1.Sum(bits)
		identifier = sum[:]
	}
	key.ID = ima.KeyID(binary.BigEndian.Uint32(identifier[len(identifier)-4:]))
	return key, nil
}
