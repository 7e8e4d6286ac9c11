package quote_test

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"strconv"
	"testing"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/corpus"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

type recorded struct {
	Public                   hexBytes `json:"ak_tpmt_public"`
	PEM                      string   `json:"ak_pem"`
	Nonce, Attest, Signature hexBytes
	PCRs                     map[v1alpha1.Bank]map[string]hexBytes
	EventLog                 string
}

func (r *recorded) key() (*quote.Key, error) {
	if block, _ := pem.Decode([]byte(r.PEM)); block != nil {
		public, err := x509.ParsePKIXPublicKey(block.Bytes)
		return &quote.Key{Public: public, Scheme: tpm2.TPMAlgRSASSA, Hash: crypto.SHA256}, err
	}
	area, public, err := ekcert.ParsePublic(r.Public)
	if err != nil {
		return nil, err
	}
	return quote.NewKey(area, public)
}

func TestRecordedQuotes(t *testing.T) {
	for _, name := range corpus.Glob(t, "quotes/*.json") {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			var r recorded
			check(json.Unmarshal(corpus.Read(t, name), &r))
			key, err := r.key()
			check(err)
			signed, err := key.Verify(r.Attest, r.Signature)
			check(err)
			if !bytes.Equal(signed.QualifyingData, r.Nonce) {
				t.Errorf("the nonce is %x, want %x", signed.QualifyingData, r.Nonce)
			}

			var selection []wire.Selection
			var values []byte
			for _, bank := range v1alpha1.Banks {
				if r.PCRs[bank] == nil {
					continue
				}
				var pcrs [eventlog.NumPCRs][]byte
				for i := range pcrs {
					pcrs[i] = r.PCRs[bank][strconv.Itoa(i)]
					values = append(values, pcrs[i]...)
				}
				selection = append(selection, wire.Selection{Bank: bank, Mask: 1<<eventlog.NumPCRs - 1})
				if r.EventLog != "" {
					log, err := eventlog.Parse(corpus.Read(t, r.EventLog))
					check(err)
					matched, err := log.Match(bank, [eventlog.QuotedPCRs][]byte(pcrs[:]))
					check(err)
					if matched.SecureBoot() == nil {
						t.Error("the Secure Boot state is not proved")
					}
				}
			}
			check(signed.Covers(selection, values))
			values[0]++
			if err := signed.Covers(selection, values); reason.Of(err) != reason.WrongPCRValues {
				t.Errorf("with a changed PCR: %v", err)
			}
		})
	}
}
