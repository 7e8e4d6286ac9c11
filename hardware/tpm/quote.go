package tpm

import (
	"bytes"
	"crypto/sha256"
	"iter"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// quoteAttempts bounds the signatures that one quote may cost while PCRs are moving.
const quoteAttempts = 5

// akTemplate gives the attestation key. As a primary key it comes out the same each time, so nothing
// has to be stored. In the endorsement hierarchy its quotes show the true reset count, and it outlasts
// TPM2_Clear. Any change here makes every node enrol again.
var akTemplate = tpm2.TPMTPublic{
	Type:    tpm2.TPMAlgECC,
	NameAlg: tpm2.TPMAlgSHA256,
	ObjectAttributes: tpm2.TPMAObject{
		FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true, UserWithAuth: true,
		NoDA: true, Restricted: true, SignEncrypt: true,
	},
	Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
		Scheme: tpm2.TPMTECCScheme{
			Scheme:  tpm2.TPMAlgECDSA,
			Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA256}),
		},
		CurveID: tpm2.TPMECCNistP256,
	}),
	// This keeps the key apart from one that another program derives with the same attributes.
	Unique: tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{X: tpm2.TPM2BECCParameter{Buffer: []byte("plinth.dev attestation key")}}),
}

func isAttestationKey(area *tpm2.TPMTPublic) bool {
	if area.Type != akTemplate.Type {
		return false
	}
	blank := *area
	blank.Unique = akTemplate.Unique
	return bytes.Equal(tpm2.Marshal(blank), tpm2.Marshal(akTemplate))
}

// attestationKey returns the attestation key, which stays loaded: deriving it costs several quotes.
func (t *TPM) attestationKey() (*object, error) {
	if t.ak != nil && t.holds(t.ak) {
		return t.ak, nil
	}
	t.ak = nil
	if !t.keys.managed() {
		if err := t.sweep(); err != nil {
			return nil, err
		}
	}
	ak, err := t.derive(akTemplate)
	if err != nil {
		return nil, err
	}
	if name := string(ak.name.Buffer); name != t.akName {
		// This is another TPM, or its endorsement seed is new.
		t.akName, t.shown = name, nil
		clear(t.derived)
	}
	t.ak = ak
	return ak, nil
}

// Key returns the attestation key and the banks that it can quote.
func (t *TPM) Key() (*wire.Key, error) {
	return with(t, "making the attestation key", func() (*wire.Key, error) {
		ak, err := t.attestationKey()
		if err != nil {
			return nil, err
		}
		layout, err := t.currentLayout()
		if err != nil {
			return nil, err
		}
		return describe(ak, layout), nil
	})
}

func describe(ak *object, layout *layout) *wire.Key {
	key := &wire.Key{Public: ak.public}
	for _, s := range layout.banks {
		key.Banks = append(key.Banks, s.Bank)
	}
	return key
}

// Quote is a signed statement of PCRs.
type Quote struct {
	// Key made Signature, a TPMT_SIGNATURE, over Attest, a TPMS_ATTEST.
	Key               *wire.Key
	Attest, Signature []byte
	// PCRs are the values that Attest covers, end to end.
	PCRs []byte
	// State holds the epoch that Attest names, those same values, and the other PCRs as they were before.
	State *State
}

// History yields values that RuntimePCR of a bank has had since it had the value from.
type History func(bank v1alpha1.Bank, from []byte) iter.Seq[[]byte]

// Quote signs the selected PCRs together with qualifying.
//
// A quote holds only a digest of the values, so they are read apart from it, and may move in between.
// On a busy node RuntimePCR moves between any two commands. Then only history, if it is not nil, can
// say what was signed.
func (t *TPM) Quote(qualifying []byte, selection []wire.Selection, history History) (*Quote, error) {
	return with(t, "quoting", func() (*Quote, error) {
		for range quoteAttempts {
			if quote, err := t.tryQuote(qualifying, selection, history); quote != nil || err != nil {
				return quote, err
			}
		}
		return nil, reason.Errorf(reason.TPMBusy, "PCRs moved during each of %d quotes in a row; the agent keeps trying", quoteAttempts)
	})
}

// tryQuote returns nil if it cannot tell which values it has signed.
func (t *TPM) tryQuote(qualifying []byte, selection []wire.Selection, history History) (*Quote, error) {
	ak, err := t.attestationKey()
	if err != nil {
		return nil, err
	}
	state, err := t.state(selection)
	if err != nil {
		return nil, err
	}
	response, err := tpm2.Quote{
		SignHandle:     ak.with(tpm2.PasswordAuth(nil)),
		QualifyingData: tpm2.TPM2BData{Buffer: qualifying},
		InScheme:       tpm2.TPMTSigScheme{Scheme: tpm2.TPMAlgNull},
		PCRSelect:      encode(selection),
	}.Execute(t.keys)
	if err != nil {
		return nil, err
	}
	attest, err := response.Quoted.Contents()
	if err != nil {
		return nil, err
	}
	info, err := attest.Attested.Quote()
	if err != nil {
		return nil, err
	}
	if epochOf(attest.ClockInfo) != state.Epoch {
		return nil, nil
	}
	if found, err := t.settle(state, selection, info.PCRDigest.Buffer, history); !found {
		return nil, err
	}
	return &Quote{
		Key: describe(ak, state.layout), Attest: response.Quoted.Bytes(), Signature: tpm2.Marshal(response.Signature),
		PCRs: state.join(selection), State: state,
	}, nil
}

// settle looks for the value of RuntimePCR with which the selected PCRs of state have the digest that
// was signed, and leaves it in state.
func (t *TPM) settle(state *State, selection []wire.Selection, digest []byte, history History) (found bool, err error) {
	// The digest is made with the hash of the signature, whatever the banks are.
	signed := func() bool {
		sum := sha256.Sum256(state.join(selection))
		return bytes.Equal(sum[:], digest)
	}
	if signed() {
		return true, nil
	}
	i := slices.IndexFunc(selection, func(s wire.Selection) bool { return s.Mask&(1<<RuntimePCR) != 0 })
	if i < 0 {
		return false, nil
	}
	runtime := register{selection[i].Bank, RuntimePCR}
	before := state.values[runtime]
	if _, err := t.read(state.layout.narrow(1<<RuntimePCR), state.values); err != nil {
		return false, err
	}
	if signed() {
		return true, nil
	} else if history == nil || bytes.Equal(before, state.values[runtime]) {
		return false, nil
	}
	for value := range history(selection[i].Bank, before) {
		if state.values[runtime] = value; signed() {
			return true, nil
		}
	}
	return false, nil
}
