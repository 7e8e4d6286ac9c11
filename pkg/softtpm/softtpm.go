// Package softtpm plays a TPM with keys in memory, for tests, load generators and trials. It gives real
// signed quotes over a boot log's PCRs and activates credentials. Its keys are on P-256.
package softtpm

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/wire"
)

// FirmwareVersion is what every quote gives as the TPM's.
const FirmwareVersion = 0x0001000200030004

// TPM is safe for concurrent use.
type TPM struct {
	ek, ak             *ecdsa.PrivateKey
	ekPublic, akPublic []byte
	banks              []v1alpha1.Bank

	// mu guards what a boot or an extension changes.
	mu         sync.Mutex
	pcrs       map[v1alpha1.Bank]*[eventlog.NumPCRs][]byte
	bootLog    []byte
	resetCount uint32
	// lastQuoted is the fingerprint in the last quote.
	lastQuoted string
}

// New returns a TPM with new keys that has booted with a log, which may be nil. It has the SHA-256
// bank unless others are given.
func New(bootLog []byte, banks ...v1alpha1.Bank) (*TPM, error) {
	if len(banks) == 0 {
		banks = []v1alpha1.Bank{v1alpha1.SHA256}
	}
	t := &TPM{banks: banks}
	var err error
	if t.ek, t.ekPublic, err = newKey(tpm2.ECCEKTemplate); err != nil {
		return nil, err
	}
	if t.ak, t.akPublic, err = newKey(AttestationTemplate); err != nil {
		return nil, err
	}
	if err := t.Boot(bootLog); err != nil {
		return nil, err
	}
	return t, nil
}

// AttestationTemplate is the attestation key's.
var AttestationTemplate = tpm2.TPMTPublic{
	Type:    tpm2.TPMAlgECC,
	NameAlg: tpm2.TPMAlgSHA256,
	ObjectAttributes: tpm2.TPMAObject{
		FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true, UserWithAuth: true, NoDA: true, Restricted: true, SignEncrypt: true,
	},
	Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
		CurveID: tpm2.TPMECCNistP256,
		Scheme: tpm2.TPMTECCScheme{
			Scheme:  tpm2.TPMAlgECDSA,
			Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA256}),
		},
	}),
}

const coordinateSize = 32

func newKey(template tpm2.TPMTPublic) (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, fmt.Errorf("making a key: %w", err)
	}
	return describe(template, key)
}

// describe returns the key with its TPMT_PUBLIC.
func describe(template tpm2.TPMTPublic, key *ecdsa.PrivateKey) (*ecdsa.PrivateKey, []byte, error) {
	point, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, nil, fmt.Errorf("encoding a key: %w", err)
	}
	template.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
		X: tpm2.TPM2BECCParameter{Buffer: point[1 : 1+coordinateSize]},
		Y: tpm2.TPM2BECCParameter{Buffer: point[1+coordinateSize:]},
	})
	return key, tpm2.Marshal(template), nil
}

// Key returns the attestation key.
func (t *TPM) Key() *wire.Key {
	return &wire.Key{Public: slices.Clone(t.akPublic), Banks: slices.Clone(t.banks)}
}

// Endorsement returns the endorsement key, with no certificate.
func (t *TPM) Endorsement() *wire.Endorsement {
	return &wire.Endorsement{Public: slices.Clone(t.ekPublic)}
}

// Boot resets the TPM and replays a log into it. The log is kept, not copied.
func (t *TPM) Boot(bootLog []byte) error {
	log := new(eventlog.Log)
	if bootLog != nil {
		var err error
		if log, err = eventlog.Parse(bootLog); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bootLog, t.pcrs = bootLog, map[v1alpha1.Bank]*[eventlog.NumPCRs][]byte{}
	t.resetCount++
	for _, bank := range t.banks {
		pcrs := log.Replay(bank)
		for i := range pcrs {
			if pcrs[i] == nil {
				pcrs[i] = make([]byte, bank.Hash().Size())
			}
		}
		t.pcrs[bank] = &pcrs
	}
	return nil
}

// Measure extends a PCR, in every bank, with the hash of content. It logs nothing.
func (t *TPM) Measure(pcr int, content []byte) {
	for _, bank := range t.banks {
		t.Extend(bank, pcr, quote.Sum(bank.Hash(), content))
	}
}

// Extend extends one PCR of one bank with a digest.
func (t *TPM) Extend(bank v1alpha1.Bank, pcr int, digest []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pcrs[bank][pcr] = quote.Sum(bank.Hash(), slices.Concat(t.pcrs[bank][pcr], digest))
}

// Quote answers a challenge as an agent does: with the boot log if that is asked for or the boot has changed.
func (t *TPM) Quote(challenge *wire.Challenge, binding wire.Binding) (*wire.Quote, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := &wire.Quote{BootID: fmt.Sprintf("00000000-0000-4000-8000-%012x", t.resetCount)}
	selection, values := t.read(challenge.Selection)
	q.PCRs = slices.Concat(values...)
	steady := slices.Clone(challenge.Selection)
	for i := range steady {
		steady[i].Mask &^= 1 << pcrIMA
	}
	_, boot := t.read(steady)
	q.Fingerprint = hex.EncodeToString(sum(append([]byte(q.BootID), slices.Concat(boot...)...))[:16])
	if challenge.BootLog || q.Fingerprint != t.lastQuoted {
		q.BootLog = t.bootLog
	}
	t.lastQuoted = q.Fingerprint

	q.Attest = t.attest(binding.Qualify(challenge.Nonce), selection, q.PCRs)
	var err error
	q.Signature, err = t.Sign(q.Attest)
	return q, err
}

// read returns the selected PCRs, and the TPML_PCR_SELECTION that names them.
func (t *TPM) read(wanted []wire.Selection) (selection []byte, values [][]byte) {
	selection = be.AppendUint32(nil, uint32(len(wanted)))
	for _, selected := range wanted {
		pcrs, mask := t.pcrs[selected.Bank], selected.Mask
		if pcrs == nil {
			// A TPM drops a bank that it lacks, and says nothing.
			mask = 0
		}
		selection = append(be.AppendUint16(selection, uint16(quote.Algorithm(selected.Bank))), 3, byte(mask), byte(mask>>8), byte(mask>>16))
		for i := range eventlog.NumPCRs {
			if mask>>i&1 != 0 {
				values = append(values, pcrs[i])
			}
		}
	}
	return selection, values
}

// attest returns the TPMS_ATTEST of a quote.
func (t *TPM) attest(qualifying, selection, pcrs []byte) []byte {
	out := be.AppendUint16(be.AppendUint32(nil, uint32(tpm2.TPMGeneratedValue)), uint16(tpm2.TPMSTAttestQuote))
	out = t.appendClock(appendSized(appendSized(out, qualifiedNameOf(t.akPublic)), qualifying))
	return appendSized(append(be.AppendUint64(out, FirmwareVersion), selection...), sum(pcrs))
}

// appendClock writes a TPMS_CLOCK_INFO.
func (t *TPM) appendClock(out []byte) []byte {
	const clock, restartCount, safe = 0, 0, 1
	return append(be.AppendUint32(be.AppendUint32(be.AppendUint64(out, clock), t.resetCount), restartCount), safe)
}

// qualifiedNameOf is for a primary key of the endorsement hierarchy.
func qualifiedNameOf(public []byte) []byte {
	return nameOf(slices.Concat(tpm2.HandleName(tpm2.TPMRHEndorsement).Buffer, nameOf(public)))
}

const pcrIMA = 10

// Sign returns a TPMT_SIGNATURE over anything, which a real TPM would not. Tests forge quotes with it.
func (t *TPM) Sign(message []byte) ([]byte, error) {
	r, s, err := ecdsa.Sign(rand.Reader, t.ak, sum(message))
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	scheme := binary.BigEndian.AppendUint32(nil, uint32(tpm2.TPMAlgECDSA)<<16|uint32(tpm2.TPMAlgSHA256))
	return appendSized(appendSized(scheme, r.FillBytes(make([]byte, coordinateSize))), s.FillBytes(make([]byte, coordinateSize))), nil
}

func sum(data []byte) []byte { return quote.Sum(crypto.SHA256, data) }

func nameOf(data []byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(tpm2.TPMAlgSHA256)), sum(data)...)
}

// appendSized writes a TPM2B.
func appendSized(out, data []byte) []byte {
	return append(binary.BigEndian.AppendUint16(out, uint16(len(data))), data...)
}
