package allowlist

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"plinth.dev/plinth/pkg/ima"
)

// keylimePolicy is the part of a Keylime runtime policy that Plinth uses.
type keylimePolicy struct {
	Digests map[string][]string `json:"digests"`
	// Hashes is what the allow lists of Keylime 6 call Digests.
	Hashes   map[string][]string `json:"hashes,omitempty"`
	Keyrings map[string][]string `json:"keyrings,omitempty"`
	Buffers  map[string][]string `json:"ima-buf,omitempty"`
	Excludes []string            `json:"excludes,omitempty"`
	IMA      struct {
		IgnoredKeyrings []string `json:"ignored_keyrings,omitempty"`
	} `json:"ima,omitzero"`
	// VerificationKeys is a keylimeKeyring, as JSON in a string.
	VerificationKeys string `json:"verification-keys,omitempty"`
	// Payload is set if the file is a signed envelope around the policy.
	Payload string `json:"payload,omitempty"`
}

type keylimeKeyring struct {
	PublicKeys [][]byte    `json:"pubkeys"`
	IDs        []ima.KeyID `json:"keyids"`
}

func (l *List) readKeylime(file []byte) error {
	var p keylimePolicy
	if err := json.Unmarshal(file, &p); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(file[:syntax.Offset], []byte("\n")), err)
		}
		return fmt.Errorf("not a Keylime runtime policy: %w", err)
	}
	switch {
	case p.Payload != "":
		return errors.New("this is a signed envelope: check its signature, and take the policy out with `jq -r .payload | base64 -d`")
	case p.Digests == nil && p.Hashes == nil:
		return errors.New(`not a Keylime runtime policy: it has no "digests"`)
	}
	for _, section := range []map[string][]string{p.Digests, p.Hashes, p.Keyrings, p.Buffers} {
		// Plinth derives the aggregate from each quote.
		delete(section, ima.BootAggregate)
		for _, name := range slices.Sorted(maps.Keys(section)) {
			for _, digest := range section[name] {
				if err := l.AddHex([]byte(digest)); err != nil {
					return fmt.Errorf("%.200q: %w", name, err)
				}
			}
		}
	}
	for i, exclude := range p.Excludes {
		if exclude == "" {
			return fmt.Errorf("excludes[%d] is empty, which would exclude every file", i)
		}
		if _, err := regexp.Compile(exclude); err != nil {
			return fmt.Errorf("excludes[%d] is not in RE2 syntax, which has no look-arounds or back-references: %w", i, err)
		}
	}
	l.Excludes, l.IgnoredKeyrings = union(l.Excludes, p.Excludes), union(l.IgnoredKeyrings, p.IMA.IgnoredKeyrings)
	if err := l.readKeyring(p.VerificationKeys); err != nil {
		return fmt.Errorf("verification-keys: %w", err)
	}
	return nil
}

func (l *List) readKeyring(encoded string) error {
	if encoded == "" {
		return nil
	}
	var ring keylimeKeyring
	if err := json.Unmarshal([]byte(encoded), &ring); err != nil {
		return err
	}
	for i, der := range ring.PublicKeys {
		key, err := parseKey(der)
		if err != nil {
			return fmt.Errorf("key %d: %w", i+1, err)
		}
		if i < len(ring.IDs) && ring.IDs[i] != 0 {
			key.ID = ring.IDs[i]
		}
		l.addKey(key)
	}
	return nil
}

// extras returns all that the list holds but its digests, as a Keylime policy; nil if there is nothing.
func (l *List) extras() ([]byte, error) {
	if len(l.Excludes)+len(l.IgnoredKeyrings)+len(l.Keys) == 0 {
		return nil, nil
	}
	p := keylimePolicy{Digests: map[string][]string{}, Excludes: l.Excludes}
	p.IMA.IgnoredKeyrings = l.IgnoredKeyrings
	var ring keylimeKeyring
	for _, key := range l.Keys {
		der, err := x509.MarshalPKIXPublicKey(key.Public)
		if err != nil {
			return nil, err
		}
		ring.PublicKeys, ring.IDs = append(ring.PublicKeys, der), append(ring.IDs, key.ID)
	}
	if len(l.Keys) > 0 {
		encoded, err := json.Marshal(ring)
		if err != nil {
			return nil, err
		}
		p.VerificationKeys = string(encoded)
	}
	return json.MarshalIndent(p, "", "  ")
}
