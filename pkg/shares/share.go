// Package shares reads Vault's unseal key shares as people save them, and tells which belong together.
// No error or printed form in it holds a share.
package shares

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

const (
	// keySize is the size of Vault's unseal key, which is the one share of a Vault that has only one.
	keySize = 32
	// shareSize is a point for each byte of the key, and their common x.
	shareSize = keySize + 1
	// Max is the most shares that Vault makes.
	Max = 255
)

// Share is one key share.
type Share struct {
	// Name says where it was found, so that a person can find it again.
	Name string `cbor:"name"`
	Key  []byte `cbor:"key" json:"-"`
}

// Format prints the name, whatever the verb.
func (s Share) Format(f fmt.State, _ rune) { fmt.Fprint(f, s.Name) }

// LogValue logs the name.
func (s Share) LogValue() slog.Value { return slog.StringValue(s.Name) }

// Encode returns the share as Vault prints it.
func (s Share) Encode() string { return base64.StdEncoding.EncodeToString(s.Key) }

// Set is the shares of one Vault, each once.
type Set []Share

// Clone returns a copy that outlives Erase.
func (s Set) Clone() Set {
	clone := slices.Clone(s)
	for i := range clone {
		clone[i].Key = bytes.Clone(clone[i].Key)
	}
	return clone
}

// Erase overwrites the shares.
func (s Set) Erase() {
	for _, share := range s {
		clear(share.Key)
	}
}

// Revision changes when the shares do. It can be shown: each share is 256 random bits.
func (s Set) Revision() string {
	digest := sha256.New()
	for _, share := range s {
		fmt.Fprintf(digest, "%q %x\n", share.Name, share.Key)
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// Last returns the set with the named shares at its end.
func (s Set) Last(names []string) Set {
	var first, last Set
	for _, share := range s {
		if slices.Contains(names, share.Name) {
			last = append(last, share)
		} else {
			first = append(first, share)
		}
	}
	return append(first, last...)
}

// decode reads one share in hex or base64.
func decode(value string) ([]byte, error) {
	value = strings.Trim(strings.Join(strings.Fields(value), ""), "\"'`,")
	key, err := hex.DecodeString(value)
	if err != nil {
		key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	}
	switch {
	case value == "":
		return nil, errors.New("is empty")
	case err != nil:
		return nil, errors.New("is neither hex nor base64")
	case len(key) == keySize || len(key) == shareSize:
		return key, nil
	case len(key) > shareSize && bare.Match(bytes.TrimSpace(key)):
		return nil, errors.New("is base64-encoded twice: in a Secret, put it under stringData, or encode it only once")
	case len(key) > 2*shareSize && (key[0] == 0xc1 || key[0]&0xfc == 0x84):
		// The two forms of an OpenPGP encrypted session key's tag (RFC 9580, sections 4.2 and 5.1).
		return nil, errors.New("is encrypted with PGP: decrypt it first")
	}
	return nil, fmt.Errorf("has %d bytes where a share has %d: was it copied whole?", len(key), shareSize)
}
