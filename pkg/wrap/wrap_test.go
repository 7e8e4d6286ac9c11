package wrap_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/wrap"
)

const owner = "vault/vault"

var (
	set  = shares.Set{{Name: "one", Key: bytes.Repeat([]byte{0xab}, 33)}}
	home = wrap.Destination{StatefulSet: "vault", ServerName: "vault.vault.svc", CAKeys: []string{"a", "b"}}
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTPM(t testing.TB, node string) (wrap.Recipient, wrap.Activate) {
	t.Helper()
	tpm, err := softtpm.New(nil)
	must(t, err)
	hash, err := ekcert.KeyHash(tpm.Endorsement().Public)
	must(t, err)
	return wrap.Recipient{Node: node, EndorsementKey: hash, EndorsementPublic: tpm.Endorsement().Public, AttestationPublic: tpm.Key().Public},
		func(_ v1alpha1.KeyHash, credential, seed []byte) ([]byte, error) {
			return tpm.Recover(credential, seed)
		}
}

func wantOpen(t *testing.T, e *wrap.Envelope, to wrap.Destination, r wrap.Recipient, activate wrap.Activate) {
	t.Helper()
	opened, err := e.Open(owner, to, r.EndorsementKey, activate)
	if must(t, err); opened.Revision() != set.Revision() {
		t.Fatalf("opened %v", opened)
	}
}

func TestOpen(t *testing.T) {
	a, activateA := newTPM(t, "a")
	_, activateB := newTPM(t, "b")
	envelope, err := wrap.New(owner, set, home, []wrap.Recipient{a})
	must(t, err)
	stored := envelope.Bytes()
	for _, form := range []string{set[0].Encode()[:12], hex.EncodeToString(set[0].Key)} {
		if strings.Contains(string(stored), form) {
			t.Fatal("the envelope has the share")
		}
	}
	wantOpen(t, envelope, home, a, activateA)

	type attempt struct {
		*wrap.Envelope
		owner    string
		to       wrap.Destination
		activate wrap.Activate
	}
	for name, change := range map[string]func(*attempt){
		"another TPM":         func(a *attempt) { a.activate = activateB },
		"another owner":       func(a *attempt) { a.owner, a.Owner = "other/vault", "other/vault" },
		"altered shares":      func(a *attempt) { a.Shares[20] ^= 1 },
		"another StatefulSet": func(a *attempt) { a.to.StatefulSet = "other" },
		"an address":          func(a *attempt) { a.to.Addresses = []string{"https://other"} },
		"plain HTTP":          func(a *attempt) { a.to.PlainHTTP = true },
		"another name":        func(a *attempt) { a.to.ServerName = "other" },
		"a further CA":        func(a *attempt) { a.to.CAKeys = []string{"a", "c"} },
		"the system's CAs":    func(a *attempt) { a.to.CAKeys = nil },
		"an altered envelope": func(a *attempt) { a.to.CAKeys, a.Destination.CAKeys = []string{"c"}, []string{"c"} },
	} {
		parsed, err := wrap.Parse(stored)
		must(t, err)
		try := attempt{parsed, owner, home, activateA}
		change(&try)
		if opened, err := try.Open(try.owner, try.to, a.EndorsementKey, try.activate); err == nil || opened != nil {
			t.Errorf("it opened for %s", name)
		}
	}
}

func TestTheCountInsideIsBounded(t *testing.T) {
	a, activate := newTPM(t, "a")
	for _, count := range []int{0, shares.Max + 1} {
		envelope, err := wrap.New(owner, slices.Repeat(set, count), home, []wrap.Recipient{a})
		must(t, err)
		envelope.Count = 1
		if _, err := envelope.Open(owner, home, a.EndorsementKey, activate); err == nil {
			t.Errorf("it opened with %d shares", count)
		}
	}
}

func TestRewrap(t *testing.T) {
	a, activateA := newTPM(t, "a")
	b, activateB := newTPM(t, "b")
	envelope, err := wrap.New(owner, set, home, []wrap.Recipient{a})
	must(t, err)
	moved := wrap.Destination{StatefulSet: "vault", CAKeys: []string{"c"}}
	order, err := wrap.ParseOrder((&wrap.Order{Version: wrap.Version, Envelope: envelope.ID(), Destination: moved, Recipients: []wrap.Recipient{b}}).String())
	must(t, err)

	other, err := wrap.New(owner, set, home, []wrap.Recipient{a})
	must(t, err)
	if _, err := other.Fill(owner, order, a.EndorsementKey, activateA); err == nil {
		t.Error("the order was filled from another envelope")
	}
	if _, err := envelope.Fill("other/vault", order, a.EndorsementKey, activateA); err == nil {
		t.Error("another VaultUnseal's order was filled")
	}
	answer, err := envelope.Fill(owner, order, a.EndorsementKey, activateA)
	must(t, err)
	if err := envelope.Amend(&wrap.Order{}, answer); err == nil {
		t.Error("an answer added a holder that was not ordered")
	}
	must(t, envelope.Amend(order, answer))
	wantOpen(t, envelope, moved, a, activateA)
	wantOpen(t, envelope, moved, b, activateB)
}

func TestAFalseAnswerLocksNoHolderOut(t *testing.T) {
	a, activate := newTPM(t, "a")
	b, _ := newTPM(t, "b")
	envelope, err := wrap.New(owner, set, home, []wrap.Recipient{a})
	must(t, err)
	answer, err := json.Marshal(wrap.Answer{Version: wrap.Version, Approval: []byte("false"), Holders: []wrap.Holder{{Recipient: b}}})
	must(t, err)
	must(t, envelope.Amend(&wrap.Order{Destination: home, Recipients: []wrap.Recipient{b}}, answer))
	wantOpen(t, envelope, home, a, activate)

	t.Log("an order with no new holder mends a spoilt approval")
	envelope.Approval = nil
	order := &wrap.Order{Envelope: envelope.ID(), Destination: home}
	answer, err = envelope.Fill(owner, order, a.EndorsementKey, activate)
	must(t, err)
	must(t, envelope.Amend(order, answer))
	wantOpen(t, envelope, home, a, activate)
}

func TestKnownCAs(t *testing.T) {
	old, _, err := cert.GenerateSelfSignedCertKey("old", nil, nil)
	must(t, err)
	fresh, _, err := cert.GenerateSelfSignedCertKey("new", nil, nil)
	must(t, err)
	if known := (wrap.Destination{CAKeys: wrap.CAKeys(old)}).KnownCAs(slices.Concat(fresh, old)); !bytes.Equal(known, old) {
		t.Errorf("got\n%s\nwant\n%s", known, old)
	}
}

func TestALaterVersionIsNamed(t *testing.T) {
	if _, err := wrap.Parse([]byte(`{"version": 2}`)); err == nil || !strings.Contains(err.Error(), "version is 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzEnvelope(f *testing.F) {
	a, activate := newTPM(f, "a")
	envelope, err := wrap.New(owner, set, home, []wrap.Recipient{a})
	must(f, err)
	f.Add(envelope.Bytes(), (&wrap.Order{Version: wrap.Version, Envelope: envelope.ID(), Recipients: []wrap.Recipient{a}}).String())
	f.Fuzz(func(t *testing.T, data []byte, annotation string) {
		parsed, err := wrap.Parse(data)
		if err != nil {
			return
		}
		if opened, err := parsed.Open(owner, parsed.Destination, a.EndorsementKey, activate); err == nil &&
			(opened.Revision() != set.Revision() || home.Covers(parsed.Destination) != nil) {
			t.Fatalf("it opened as %v for %+v", opened, parsed.Destination)
		}
		if order, err := wrap.ParseOrder(annotation); err == nil {
			_, _ = parsed.Fill(owner, order, a.EndorsementKey, activate)
		}
	})
}
