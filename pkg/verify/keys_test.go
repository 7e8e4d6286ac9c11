package verify_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

func sum(data []byte) []byte { return quote.Sum(crypto.SHA256, data) }

func edited(public []byte, edit func(*tpm2.TPMTPublic)) []byte {
	area := must(tpm2.Unmarshal[tpm2.TPMTPublic](public))
	edit(area)
	return tpm2.Marshal(area)
}

func TestUnsafeKeysAreRefused(t *testing.T) {
	tpm := must(softtpm.New(nil))
	for name, edit := range map[string]func(*tpm2.TPMTPublic){
		"unrestricted":      func(p *tpm2.TPMTPublic) { p.ObjectAttributes.Restricted = false },
		"not fixed to TPM":  func(p *tpm2.TPMTPublic) { p.ObjectAttributes.FixedTPM = false },
		"free of a parent":  func(p *tpm2.TPMTPublic) { p.ObjectAttributes.FixedParent = false },
		"imported":          func(p *tpm2.TPMTPublic) { p.ObjectAttributes.SensitiveDataOrigin = false },
		"for both uses":     func(p *tpm2.TPMTPublic) { p.ObjectAttributes.Decrypt, p.ObjectAttributes.SignEncrypt = true, true },
		"for no use":        func(p *tpm2.TPMTPublic) { p.ObjectAttributes.Decrypt, p.ObjectAttributes.SignEncrypt = false, false },
		"named with SHA-1":  func(p *tpm2.TPMTPublic) { p.NameAlg = tpm2.TPMAlgSHA1 },
		"named with no sum": func(p *tpm2.TPMTPublic) { p.NameAlg = tpm2.TPMAlgNull },
		"off its curve":     func(p *tpm2.TPMTPublic) { must(p.Unique.ECC()).X.Buffer[0]++ },
		"with no scheme or cipher": func(p *tpm2.TPMTPublic) {
			p.Parameters = tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{CurveID: tpm2.TPMECCNistP256})
		},
	} {
		t.Run(name, func(t *testing.T) {
			key := &wire.Key{Public: edited(tpm.Key().Public, edit), Banks: tpm.Key().Banks}
			_, err := verify.New(key, "", binding)
			wantReason(t, err, reason.BadAttestationKey)
			_, err = verify.NewActivation(tpm.Endorsement(), key, binding)
			wantReason(t, err, reason.BadAttestationKey)
			_, err = verify.NewActivation(&wire.Endorsement{Public: edited(tpm.Endorsement().Public, edit)}, tpm.Key(), binding)
			wantReason(t, err, reason.BadEndorsementKey)
		})
	}
}

func TestSHA1SignaturesGoOnlyWithTheSHA1Bank(t *testing.T) {
	public := edited(newNode(nil).Key().Public, func(p *tpm2.TPMTPublic) {
		must(must(p.Parameters.ECCDetail()).Scheme.Details.ECDSA()).HashAlg = tpm2.TPMAlgSHA1
	})
	_, err := verify.New(&wire.Key{Public: public, Banks: []v1alpha1.Bank{v1alpha1.SHA256}}, "", binding)
	wantReason(t, err, reason.BadAttestationKey)
	_, err = verify.New(&wire.Key{Public: public, Banks: []v1alpha1.Bank{v1alpha1.SHA1}}, "", binding)
	wantReason(t, err, "")
}

func certificateFor(tpm *softtpm.TPM, padding int) []byte {
	template := &x509.Certificate{SubjectKeyId: make([]byte, padding)}
	public := must(tpm2.Pub(*must(tpm2.Unmarshal[tpm2.TPMTPublic](tpm.Endorsement().Public))))
	return must(x509.CreateCertificate(rand.Reader, template, template, public, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
}

func enrol(tpm *softtpm.TPM, certificate, intermediates []byte) (*v1alpha1.Proof, error) {
	ek := &wire.Endorsement{Public: tpm.Endorsement().Public, Certificate: certificate, Intermediates: intermediates}
	activation, err := verify.NewActivation(ek, tpm.Key(), binding)
	if err != nil {
		return nil, err
	}
	return activation.Finish(must(tpm.Activate(activation.Challenge(), binding)))
}

func TestCertificatesInAProof(t *testing.T) {
	tpm := must(softtpm.New(nil))
	own, other := certificateFor(tpm, 1), certificateFor(must(softtpm.New(nil)), 1)
	fill := bytes.Repeat([]byte{0xff}, 300)

	proof := must(enrol(tpm, slices.Concat(own, fill), slices.Concat(other, fill, other, fill)))
	if !bytes.Equal(proof.Certificate, own) || len(proof.Intermediates) != 2 || !bytes.Equal(proof.Intermediates[1], other) ||
		proof.EndorsementKey != must(ekcert.KeyHash(tpm.Endorsement().Public)) {
		t.Errorf("got %+v", proof)
	}
	if proof := must(enrol(tpm, fill, nil)); proof.Certificate != nil {
		t.Error("an index that was never written passes for a certificate")
	}
	for _, refused := range [][2][]byte{{other, nil}, {own, bytes.Repeat(other, 9)}, {certificateFor(tpm, 6000), nil}, {own, certificateFor(tpm, 6000)}} {
		_, err := enrol(tpm, refused[0], refused[1])
		wantReason(t, err, reason.BadEndorsementKey)
	}
}

func TestActivationNeedsBothKeysInOneTPM(t *testing.T) {
	genuine, forger := must(softtpm.New(nil)), must(softtpm.New(nil))
	activation := must(verify.NewActivation(genuine.Endorsement(), forger.Key(), binding))
	for _, tpm := range []*softtpm.TPM{genuine, forger} {
		if _, err := tpm.Activate(activation.Challenge(), binding); err == nil {
			t.Error("a TPM with one of the keys recovered the secret")
		}
	}
}

func TestActivationTakesOneAttempt(t *testing.T) {
	tpm := must(softtpm.New(nil))
	activation := must(verify.NewActivation(tpm.Endorsement(), tpm.Key(), binding))
	right, relayed := must(tpm.Activate(activation.Challenge(), binding)), must(tpm.Activate(activation.Challenge(), wire.Binding{9}))
	for _, answer := range []*wire.Activated{relayed, right, {}} {
		_, err := activation.Finish(answer)
		wantReason(t, err, reason.ActivationFailed)
		if message := err.Error(); strings.Contains(message, hex.EncodeToString(right.Proof[:6])) || strings.Contains(message, base64.StdEncoding.EncodeToString(right.Proof[:6])) {
			t.Errorf("the error gives the answer away: %s", message)
		}
	}
}

func TestOffline(t *testing.T) {
	tpm := must(softtpm.New(good))
	challenge := must(bundle.Challenge(tpm.Key().Banks, []byte("any nonce")))
	var file bytes.Buffer
	must(0, (&bundle.Bundle{
		Nonce: challenge.Nonce, Binding: binding, Endorsement: tpm.Endorsement(), Key: tpm.Key(),
		Selection: challenge.Selection, Quote: must(tpm.Quote(challenge, binding)),
	}).Write(&file))
	read := func() *bundle.Bundle { return must(bundle.Read(bytes.NewReader(file.Bytes()))) }
	if got := *must(verify.Offline(read())).Claims.Boot.Cmdline; got != sampleboot.Good.Cmdline() {
		t.Errorf("the command line is %q", got)
	}
	other := must(softtpm.New(good))
	for want, change := range map[reason.Code]func(*bundle.Bundle){
		reason.WrongNonce:        func(b *bundle.Bundle) { b.Nonce[0]++ },
		reason.BadSignature:      func(b *bundle.Bundle) { b.Key = other.Key() },
		reason.BadEndorsementKey: func(b *bundle.Bundle) { b.Endorsement.Certificate = certificateFor(other, 1) },
		reason.EventLogMismatch:  func(b *bundle.Bundle) { b.Quote.BootLog = sampleboot.SecureBootOff.EventLog() },
		reason.QuoteMalformed:    func(b *bundle.Bundle) { b.Selection = nil },
		reason.WrongPCRSelection: func(b *bundle.Bundle) {
			b.Selection[0].Mask <<= 1
			b.Quote = must(tpm.Quote(&wire.Challenge{Nonce: b.Nonce, Selection: b.Selection}, binding))
		},
	} {
		b := read()
		change(b)
		_, err := verify.Offline(b)
		wantReason(t, err, want)
	}
}

func FuzzKeys(f *testing.F) {
	tpm := must(softtpm.New(nil))
	rsa := tpm2.RSAEKTemplate
	rsa.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: bytes.Repeat([]byte{0xcd}, 256)})
	for _, public := range [][]byte{tpm.Key().Public, tpm.Endorsement().Public, tpm2.Marshal(rsa)} {
		f.Add(public)
	}
	f.Fuzz(func(t *testing.T, public []byte) {
		_, asAK := verify.New(&wire.Key{Public: public, Banks: v1alpha1.Banks}, "", binding)
		_, asEK := verify.NewActivation(&wire.Endorsement{Public: public}, tpm.Key(), binding)
		if asAK == nil && asEK == nil || asAK != nil && reason.Of(asAK) != reason.BadAttestationKey || asEK != nil && reason.Of(asEK) != reason.BadEndorsementKey {
			t.Errorf("as an attestation key: %v; as an endorsement key: %v", asAK, asEK)
		}
	})
}
