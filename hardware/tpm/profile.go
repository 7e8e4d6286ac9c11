package tpm

// This file holds what the TCG EK Credential Profile for TPM Family 2.0 fixes.

import (
	"bytes"
	"crypto"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/google/go-tpm/tpm2"
)

const (
	// The NV indices of certificates, nonces and templates.
	firstProfileIndex, lastProfileIndex tpm2.TPMHandle = 0x01c00000, 0x01c001ff
	// firstChainIndex starts those that hold the certificates of on-chip CAs.
	firstChainIndex tpm2.TPMHandle = 0x01c00100
	// The persistent handles of endorsement keys.
	firstPersistentEK, lastPersistentEK tpm2.TPMHandle = 0x81010000, 0x810100ff
)

// slot is one kind of endorsement key, with the NV indices that may describe it.
type slot struct {
	// nonce is 0 in the high range, which has none.
	certificate, nonce, template tpm2.TPMHandle
	// standard is the template unless the TPM stores one.
	standard tpm2.TPMTPublic
	// slow is set for keys that take a chip minutes to make. They are tried only if NV describes them.
	slow bool
}

// slots are in order of preference. Inventories and other tools mean the first by "the" endorsement key.
var slots = []slot{
	{0x01c00002, 0x01c00003, 0x01c00004, tpm2.RSAEKTemplate, false},                     // L-1
	{0x01c0000a, 0x01c0000b, 0x01c0000c, tpm2.ECCEKTemplate, false},                     // L-2
	{0x01c00014, 0, 0x01c00015, highECC(tpm2.TPMECCNistP256, policySHA256, 128), false}, // H-2
	{0x01c00016, 0, 0x01c00017, highECC(tpm2.TPMECCNistP384, policySHA384, 256), false}, // H-3
	{0x01c00018, 0, 0x01c00019, highECC(tpm2.TPMECCNistP521, policySHA512, 256), false}, // H-4
	{0x01c00012, 0, 0x01c00013, highRSA(2048, policySHA256, 128), false},                // H-1
	{0x01c0001c, 0, 0x01c0001d, highRSA(3072, policySHA384, 256), true},                 // H-6
	{0x01c0001e, 0, 0x01c0001f, highRSA(4096, policySHA384, 256), true},                 // H-7
}

// ekPolicy holds the policies of the endorsement keys that have one name algorithm.
type ekPolicy struct {
	algorithm tpm2.TPMAlgID
	// a is the low range's: show the endorsement password. c defers to an NV index. b is the high
	// range's: a or c.
	a, b, c []byte
}

var (
	policySHA256 = newPolicy(tpm2.TPMAlgSHA256, crypto.SHA256,
		"3767e2edd43ff45a3a7e1eaefcef78643dca964632e7aad82c673a30d8633fde")
	policySHA384 = newPolicy(tpm2.TPMAlgSHA384, crypto.SHA384,
		"d6032ce61f2fb3c240eb3cf6a33237ef2b6a16f4293c22b455e261cffd217ad5b4947c2d73e63005eed2dc2b3593d165")
	policySHA512 = newPolicy(tpm2.TPMAlgSHA512, crypto.SHA512,
		"589ee1e146544716e8deafe6db247b01b81e9f9c7dd16b814aa159138749105fba5388dd1dea702f35240c184933121e2c61b8f50d3ef91393a49a38c3f73fc8")
)

func newPolicy(algorithm tpm2.TPMAlgID, hash crypto.Hash, policyC string) ekPolicy {
	c, err := hex.DecodeString(policyC)
	if err != nil {
		panic(err)
	}
	start := func(command tpm2.TPMCC) []byte {
		return binary.BigEndian.AppendUint32(make([]byte, hash.Size()), uint32(command))
	}
	// TPM2_PolicySecret hashes twice: the second time with its policyRef, which is empty.
	a := sum(hash, sum(hash, start(tpm2.TPMCCPolicySecret), endorsementName))
	return ekPolicy{algorithm: algorithm, a: a, b: sum(hash, start(tpm2.TPMCCPolicyOR), a, c), c: c}
}

var endorsementName = tpm2.HandleName(tpm2.TPMRHEndorsement).Buffer

func sum(hash crypto.Hash, parts ...[]byte) []byte {
	h := hash.New()
	h.Write(slices.Concat(parts...))
	return h.Sum(nil)
}

func findPolicy(digest []byte) (ekPolicy, bool) {
	for _, p := range []ekPolicy{policySHA256, policySHA384, policySHA512} {
		if bytes.Equal(digest, p.a) || bytes.Equal(digest, p.b) {
			return p, true
		}
	}
	return ekPolicy{}, false
}

// isEndorsementKey reports whether a key has the attributes and a policy of the profile.
func isEndorsementKey(area *tpm2.TPMTPublic) bool {
	_, known := findPolicy(area.AuthPolicy.Buffer)
	attributes := area.ObjectAttributes
	return known && attributes.FixedTPM && attributes.Restricted && attributes.Decrypt &&
		(area.Type == tpm2.TPMAlgRSA || area.Type == tpm2.TPMAlgECC)
}

func high(kind tpm2.TPMAlgID, policy ekPolicy, parameters tpm2.TPMUPublicParms, unique tpm2.TPMUPublicID) tpm2.TPMTPublic {
	attributes := tpm2.RSAEKTemplate.ObjectAttributes
	attributes.UserWithAuth = true
	return tpm2.TPMTPublic{
		Type: kind, NameAlg: policy.algorithm, ObjectAttributes: attributes,
		AuthPolicy: tpm2.TPM2BDigest{Buffer: policy.b}, Parameters: parameters, Unique: unique,
	}
}

func highRSA(bits tpm2.TPMKeyBits, policy ekPolicy, aesBits tpm2.TPMKeyBits) tpm2.TPMTPublic {
	return high(tpm2.TPMAlgRSA, policy,
		tpm2.NewTPMUPublicParms(tpm2.TPMAlgRSA, &tpm2.TPMSRSAParms{Symmetric: aes(aesBits), KeyBits: bits}),
		tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{}))
}

func highECC(curve tpm2.TPMECCCurve, policy ekPolicy, aesBits tpm2.TPMKeyBits) tpm2.TPMTPublic {
	return high(tpm2.TPMAlgECC, policy,
		tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{Symmetric: aes(aesBits), CurveID: curve}),
		tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{}))
}

func aes(bits tpm2.TPMKeyBits) tpm2.TPMTSymDefObject {
	return tpm2.TPMTSymDefObject{
		Algorithm: tpm2.TPMAlgAES,
		KeyBits:   tpm2.NewTPMUSymKeyBits(tpm2.TPMAlgAES, bits),
		Mode:      tpm2.NewTPMUSymMode(tpm2.TPMAlgAES, tpm2.TPMAlgCFB),
	}
}

// withNonce puts a nonce of the low range at the start of a template's unique field, and zeros after it.
func withNonce(template tpm2.TPMTPublic, nonce []byte) tpm2.TPMTPublic {
	padded := func(size int) []byte { return append(slices.Clone(nonce), make([]byte, max(size-len(nonce), 0))...) }
	switch template.Type {
	case tpm2.TPMAlgRSA:
		template.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: padded(256)})
	case tpm2.TPMAlgECC:
		template.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
			X: tpm2.TPM2BECCParameter{Buffer: padded(32)}, Y: tpm2.TPM2BECCParameter{Buffer: make([]byte, 32)},
		})
	}
	return template
}
