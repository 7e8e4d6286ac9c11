package tpm

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/wire"
)

// maxIntermediates bounds the on-chip chain. Intel's has three certificates, in about 2 kB.
const maxIntermediates = 16 << 10

// endorsementKey is one of a TPM's endorsement keys, and how to load it.
type endorsementKey struct {
	public      []byte
	hash        v1alpha1.KeyHash
	certificate []byte
	// Either the key is at the handle persistent, or template gives it.
	persistent tpm2.TPMHandle
	template   *tpm2.TPMTPublic
}

// newEndorsementKey returns nil for a kind of key that the verifier could not use.
func newEndorsementKey(public []byte, persistent tpm2.TPMHandle, template *tpm2.TPMTPublic) *endorsementKey {
	if hash, err := ekcert.KeyHash(public); err == nil {
		return &endorsementKey{public: public, hash: hash, persistent: persistent, template: template}
	}
	return nil
}

// Endorsement returns the endorsement key whose hash is prefer. If the TPM has no such key, or prefer
// is empty, it returns the first that has a certificate, or failing that the first of all.
func (t *TPM) Endorsement(prefer v1alpha1.KeyHash) (*wire.Endorsement, error) {
	return with(t, "reading its endorsement key", func() (*wire.Endorsement, error) {
		// This tells whether what is remembered is about this TPM, and makes room in an emulator.
		if _, err := t.attestationKey(); err != nil {
			return nil, err
		}
		key, err := t.choose(prefer)
		if err != nil {
			return nil, err
		}
		endorsement := &wire.Endorsement{Public: key.public, Certificate: key.certificate}
		if key.certificate != nil {
			endorsement.Intermediates, err = t.intermediates()
		}
		return endorsement, err
	})
}

// intermediates joins the chain's indices. A certificate may run on from one into the next.
func (t *TPM) intermediates() ([]byte, error) {
	indices, err := t.handles(firstChainIndex, lastProfileIndex)
	if err != nil {
		return nil, err
	}
	var chain []byte
	for _, index := range indices {
		part, err := t.readNV(index)
		if err != nil {
			return nil, err
		}
		if len(chain)+len(part) > maxIntermediates {
			t.options.Log.Warn("the TPM's certificate chain is too long; leaving out the rest", "index", hexHandle(index), "limit", maxIntermediates)
			break
		}
		chain = append(chain, part...)
	}
	return chain, nil
}

func (t *TPM) choose(prefer v1alpha1.KeyHash) (*endorsementKey, error) {
	s, err := t.newSearch()
	if err != nil {
		return nil, err
	}
	var chosen *endorsementKey
	for key, err := range s.keys() {
		if err != nil {
			return nil, err
		}
		if prefer == "" || key.hash == prefer.Canonical() {
			chosen = key
			break
		} else if chosen == nil {
			chosen = key
		}
	}
	if chosen == nil {
		return nil, errors.New("it can make no endorsement key of the TCG's profile")
	}
	t.shown = chosen
	return chosen, nil
}

// search is one look through a TPM for its endorsement keys.
type search struct {
	*TPM
	defined []tpm2.TPMHandle
	stored  []*endorsementKey
}

func (t *TPM) newSearch() (*search, error) {
	defined, err := t.handles(firstProfileIndex, firstChainIndex-1)
	if err != nil {
		return nil, err
	}
	persistent, err := t.handles(firstPersistentEK, lastPersistentEK)
	if err != nil {
		return nil, err
	}
	s := &search{TPM: t, defined: defined}
	for _, handle := range persistent {
		// The owner can put any key at these handles.
		o, err := t.readObject(handle)
		if t.keys.broken || isBusy(err) || errors.Is(err, tpm2.TPMRCObjectMemory) {
			return nil, err
		} else if err != nil || !isEndorsementKey(o.area) || !isEndorsementPrimary(o) {
			continue
		}
		if key := newEndorsementKey(o.public, handle, nil); key != nil {
			s.stored = append(s.stored, key)
		}
	}
	return s, nil
}

// isEndorsementPrimary reports whether the endorsement hierarchy itself is the key's parent.
func isEndorsementPrimary(o *object) bool {
	const algorithmSize = 2
	hash, err := o.area.NameAlg.Hash()
	return err == nil && len(o.qualified) > algorithmSize &&
		bytes.Equal(o.qualified[algorithmSize:], sum(hash, endorsementName, o.name.Buffer))
}

// keys yields the keys in order of preference, some more than once, and makes each only when it is
// reached: those with a certificate, those that are persistent, and then all others.
func (s *search) keys() iter.Seq2[*endorsementKey, error] {
	return func(yield func(*endorsementKey, error) bool) {
		offer := func(key *endorsementKey, err error) bool { return key == nil && err == nil || yield(key, err) }
		for _, slot := range slots {
			if !offer(s.certified(slot)) {
				return
			}
		}
		for _, key := range s.stored {
			if !offer(key, nil) {
				return
			}
		}
		for _, slot := range slots {
			described := slices.Contains(s.defined, slot.certificate) || slices.Contains(s.defined, slot.template)
			if (described || !slot.slow) && !offer(s.generate(slot)) {
				return
			}
		}
	}
}

func (s *search) read(index tpm2.TPMHandle) ([]byte, error) {
	if !slices.Contains(s.defined, index) {
		return nil, nil
	}
	return s.readNV(index)
}

// certified returns the key that a slot's certificate names, or nil.
func (s *search) certified(slot slot) (*endorsementKey, error) {
	raw, err := s.read(slot.certificate)
	if len(raw) == 0 {
		return nil, err
	}
	log := s.options.Log.With("index", hexHandle(slot.certificate))
	var named v1alpha1.KeyHash
	certificate, err := ekcert.Parse(raw)
	if err == nil {
		named, err = ekcert.HashOf(certificate.PublicKey)
	}
	if err != nil {
		log.Warn("an endorsement certificate cannot be read; leaving it out", "error", err)
		return nil, nil
	}
	var key *endorsementKey
	if i := slices.IndexFunc(s.stored, func(k *endorsementKey) bool { return k.hash == named }); i >= 0 {
		key = s.stored[i]
	} else if key, err = s.generate(slot); err != nil {
		return nil, err
	} else if key == nil || key.hash != named {
		log.Warn("an endorsement certificate is for a key that the TPM does not have, as after a change of its seed; leaving it out")
		return nil, nil
	}
	key.certificate = raw
	return key, nil
}

// generate returns the key that a slot's template gives, or nil if the TPM cannot make it.
func (s *search) generate(slot slot) (*endorsementKey, error) {
	template, err := s.template(slot)
	if template == nil {
		return nil, err
	}
	id := string(tpm2.Marshal(template))
	if _, known := s.derived[id]; !known {
		o, err := s.derive(*template)
		// These blame a parameter: the TPM lacks the curve, the size or the hash.
		if isAny(err, tpm2.TPMRCCurve, tpm2.TPMRCValue, tpm2.TPMRCKeySize, tpm2.TPMRCHash, tpm2.TPMRCType, tpm2.TPMRCSize,
			tpm2.TPMRCSymmetric, tpm2.TPMRCAttributes, tpm2.TPMRCScheme) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		s.flush(o.handle)
		s.derived[id] = o.public
	}
	return newEndorsementKey(s.derived[id], 0, template), nil
}

// template returns a slot's template as NV amends it, or nil if that is not valid.
func (s *search) template(slot slot) (*tpm2.TPMTPublic, error) {
	stored, err := s.read(slot.template)
	if err != nil {
		return nil, err
	}
	template := &slot.standard
	if len(stored) > 0 {
		if template, err = tpm2.Unmarshal[tpm2.TPMTPublic](stored); err != nil {
			s.options.Log.Warn("an endorsement key's template cannot be read; leaving it out", "index", hexHandle(slot.template), "error", err)
			return nil, nil
		}
	}
	nonce, err := s.read(slot.nonce)
	if err != nil {
		return nil, err
	} else if len(nonce) > 0 {
		template = new(withNonce(*template, nonce))
	}
	return template, nil
}
