package ima

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"encoding/binary"
)

// The header of a signature is the kernel's signature_v2_hdr: type, version, hash, key ID and length.
const (
	signatureHeader  = 9
	signatureType    = 3 // EVM_IMA_XATTR_DIGSIG
	signatureVersion = 2
)

// signatureHashes is indexed by the kernel's enum hash_algo.
var signatureHashes = map[byte]crypto.Hash{2: crypto.SHA1, 4: crypto.SHA256, 5: crypto.SHA384, 6: crypto.SHA512}

// KeyID is the last four bytes of a signing key's subject key identifier. It helps to find the key
// and proves nothing.
type KeyID uint32

// Signer returns the key that the entry's signature names, if it has a well-formed one of version 2.
func (e *Entry) Signer() (KeyID, bool) {
	s := e.Signature
	if len(s) <= signatureHeader || s[0] != signatureType || s[1] != signatureVersion ||
		int(binary.BigEndian.Uint16(s[7:])) != len(s)-signatureHeader {
		return 0, false
	}
	return KeyID(binary.BigEndian.Uint32(s[3:])), true
}

// SignedBy reports whether key, an RSA or ECDSA one, signed the entry's digest.
func (e *Entry) SignedBy(key crypto.PublicKey) bool {
	if _, ok := e.Signer(); !ok {
		return false
	}
	hash, signature := signatureHashes[e.Signature[2]], e.Signature[signatureHeader:]
	if hash == 0 || hash != hashes[string(e.Algorithm)] || hash.Size() != len(e.Digest) {
		return false
	}
	switch key := key.(type) {
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, hash, e.Digest, signature) == nil
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, e.Digest, signature)
	}
	return false
}
