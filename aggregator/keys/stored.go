package keys

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const formatVersion = 1

type storedRing struct {
	Version     int                `json:"version"`
	Generations []storedGeneration `json:"generations"`
}

// storedGeneration holds DER.
type storedGeneration struct {
	From   time.Time `json:"from"`
	CA     []byte    `json:"ca"`
	CAKey  []byte    `json:"caKey"`
	Signer []byte    `json:"signer"`
}

// Marshal returns the ring with its private keys, for a Secret.
func (r Ring) Marshal() ([]byte, error) {
	stored := storedRing{Version: formatVersion}
	for _, g := range r {
		caKey, caErr := x509.MarshalECPrivateKey(g.caKey)
		signer, signerErr := x509.MarshalECPrivateKey(g.signer)
		if err := errors.Join(caErr, signerErr); err != nil {
			return nil, err
		}
		stored.Generations = append(stored.Generations, storedGeneration{From: g.From, CA: g.ca.Raw, CAKey: caKey, Signer: signer})
	}
	return json.Marshal(stored)
}

// Parse reads what Marshal wrote. No data is an empty ring.
func Parse(data []byte) (Ring, error) {
	if len(data) == 0 {
		return nil, nil
	}
	var stored storedRing
	if json.Unmarshal(data, &stored) != nil {
		// The decoder's message could quote a key.
		return nil, errors.New("the keys are not valid JSON")
	}
	if stored.Version != formatVersion {
		return nil, fmt.Errorf("the keys have format version %d, and this aggregator reads %d", stored.Version, formatVersion)
	}
	var ring Ring
	for i, s := range stored.Generations {
		ca, caErr := x509.ParseCertificate(s.CA)
		caKey, keyErr := x509.ParseECPrivateKey(s.CAKey)
		signer, signerErr := x509.ParseECPrivateKey(s.Signer)
		if err := errors.Join(caErr, keyErr, signerErr); err != nil {
			return nil, fmt.Errorf("generation %d: %w", i, err)
		}
		ring = append(ring, &generation{From: s.From, ca: ca, caKey: caKey, signer: signer})
	}
	return ring, nil
}
