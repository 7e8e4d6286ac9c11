package verify_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/eventlog/logtest"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

// chip is swtpm with all four banks, driven without the agent so that it can have keys that the agent never makes.
type chip struct {
	transport.TPM
	log []byte
}

func startChip(t *testing.T) chip {
	if _, err := exec.LookPath("swtpm"); err != nil {
		t.Skip("swtpm is not installed; `make test` installs it")
	}
	dir := t.TempDir()
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "s")}))
	defer listener.Close()
	ours := must(net.Dial("unix", listener.Addr().String()))
	accepted := must(listener.AcceptUnix())
	defer accepted.Close()
	theirs := must(accepted.File())
	defer theirs.Close()
	// It ends when the connection does.
	swtpm := exec.Command("swtpm", "socket", "--tpm2", "--fd", "3", "--tpmstate", "dir="+dir, "--flags", "not-need-init,startup-clear", "--terminate")
	swtpm.ExtraFiles, swtpm.Stderr = []*os.File{theirs}, os.Stderr
	must(0, swtpm.Start())
	t.Cleanup(func() {
		ours.Close()
		_ = swtpm.Process.Kill()
		_ = swtpm.Wait()
	})

	events := append(logtest.Firmware("1.0", true), logtest.GRUBLinux("/vmlinuz", "kernel", "quiet")...)
	c := chip{transport.FromReadWriter(ours), logtest.Encode(events, v1alpha1.Banks...)}
	for e := range must(eventlog.Parse(c.log)).Measurements() {
		extend := tpm2.PCRExtend{PCRHandle: tpm2.AuthHandle{Handle: tpm2.TPMHandle(e.PCR), Auth: tpm2.PasswordAuth(nil)}}
		for _, bank := range v1alpha1.Banks {
			extend.Digests.Digests = append(extend.Digests.Digests, tpm2.TPMTHA{HashAlg: quote.Algorithm(bank), Digest: e.Digest(bank)})
		}
		must(extend.Execute(c))
	}
	return c
}

func (c chip) create(t *testing.T, hierarchy tpm2.TPMHandle, template tpm2.TPMTPublic) (tpm2.NamedHandle, []byte) {
	created := must(tpm2.CreatePrimary{PrimaryHandle: hierarchy, InPublic: tpm2.New2B(template)}.Execute(c))
	t.Cleanup(func() { must(tpm2.FlushContext{FlushHandle: created.ObjectHandle}.Execute(c)) })
	return tpm2.NamedHandle{Handle: created.ObjectHandle, Name: created.Name}, created.OutPublic.Bytes()
}

func (c chip) quote(key tpm2.NamedHandle, challenge *wire.Challenge) *wire.Quote {
	q := &wire.Quote{BootLog: c.log}
	command := tpm2.Quote{SignHandle: key, QualifyingData: tpm2.TPM2BData{Buffer: binding.Qualify(challenge.Nonce)}}
	for _, s := range challenge.Selection {
		selection := func(mask uint32) []tpm2.TPMSPCRSelection {
			return []tpm2.TPMSPCRSelection{{Hash: quote.Algorithm(s.Bank), PCRSelect: []byte{byte(mask), byte(mask >> 8), 0}}}
		}
		command.PCRSelect.PCRSelections = append(command.PCRSelect.PCRSelections, selection(s.Mask)...)
		for _, half := range []uint32{0xff, 0xff00} {
			read := must(tpm2.PCRRead{PCRSelectionIn: tpm2.TPMLPCRSelection{PCRSelections: selection(s.Mask & half)}}.Execute(c))
			for _, value := range read.PCRValues.Digests {
				q.PCRs = append(q.PCRs, value.Buffer...)
			}
		}
	}
	quoted := must(command.Execute(c))
	q.Attest, q.Signature = quoted.Quoted.Bytes(), tpm2.Marshal(quoted.Signature)
	return q
}

func signingTemplate(kind tpm2.TPMAlgID, parameters tpm2.TPMUPublicParms) tpm2.TPMTPublic {
	template := softtpm.AttestationTemplate
	template.Type, template.Parameters = kind, parameters
	return template
}

func rsaTemplate(scheme tpm2.TPMAlgID, details tpm2.TPMUAsymScheme) tpm2.TPMTPublic {
	return signingTemplate(tpm2.TPMAlgRSA, tpm2.NewTPMUPublicParms(tpm2.TPMAlgRSA, &tpm2.TPMSRSAParms{
		KeyBits: 2048, Scheme: tpm2.TPMTRSAScheme{Scheme: scheme, Details: details},
	}))
}

func TestSwtpmQuotes(t *testing.T) {
	c := startChip(t)
	for name, template := range map[string]tpm2.TPMTPublic{
		"P-256": softtpm.AttestationTemplate,
		"P-384": signingTemplate(tpm2.TPMAlgECC, tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
			CurveID: tpm2.TPMECCNistP384,
			Scheme: tpm2.TPMTECCScheme{
				Scheme: tpm2.TPMAlgECDSA, Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA384}),
			},
		})),
		"PKCS 1": rsaTemplate(tpm2.TPMAlgRSASSA, tpm2.NewTPMUAsymScheme(tpm2.TPMAlgRSASSA, &tpm2.TPMSSigSchemeRSASSA{HashAlg: tpm2.TPMAlgSHA256})),
		"PSS":    rsaTemplate(tpm2.TPMAlgRSAPSS, tpm2.NewTPMUAsymScheme(tpm2.TPMAlgRSAPSS, &tpm2.TPMSSigSchemeRSAPSS{HashAlg: tpm2.TPMAlgSHA256})),
	} {
		t.Run(name, func(t *testing.T) {
			key, public := c.create(t, tpm2.TPMRHEndorsement, template)
			for _, bank := range v1alpha1.Banks {
				v := must(verify.New(&wire.Key{Public: public, Banks: v1alpha1.Banks}, bank, binding))
				claims := must(v.Check(c.quote(key, v.Challenge()))).Claims
				if claims.Bank != bank || *claims.Boot.Cmdline != "BOOT_IMAGE=/vmlinuz quiet" || claims.UnmeasuredBanks != nil || claims.TPM.FirmwareVersion == "" {
					t.Errorf("%s: got %+v", bank, claims)
				}
				q := c.quote(key, v.Challenge())
				q.Signature[len(q.Signature)-1]++
				_, err := v.Check(q)
				wantReason(t, err, reason.BadSignature)
			}
		})
	}
	t.Run("the owner's keys mask the firmware version", func(t *testing.T) {
		key, public := c.create(t, tpm2.TPMRHOwner, softtpm.AttestationTemplate)
		v := must(verify.New(&wire.Key{Public: public, Banks: v1alpha1.Banks}, "", binding))
		if got := must(v.Check(c.quote(key, v.Challenge()))).Claims.TPM.FirmwareVersion; got != "" {
			t.Errorf("%s is claimed", got)
		}
	})
}

func TestSwtpmActivation(t *testing.T) {
	c := startChip(t)
	key, keyPublic := c.create(t, tpm2.TPMRHEndorsement, softtpm.AttestationTemplate)
	p384 := tpm2.TPMTPublic{
		Type: tpm2.TPMAlgECC, NameAlg: tpm2.TPMAlgSHA384, ObjectAttributes: tpm2.ECCEKTemplate.ObjectAttributes,
		Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
			CurveID: tpm2.TPMECCNistP384,
			Symmetric: tpm2.TPMTSymDefObject{
				Algorithm: tpm2.TPMAlgAES,
				KeyBits:   tpm2.NewTPMUSymKeyBits(tpm2.TPMAlgAES, tpm2.TPMKeyBits(256)),
				Mode:      tpm2.NewTPMUSymMode(tpm2.TPMAlgAES, tpm2.TPMAlgCFB),
			},
		}),
	}
	for name, template := range map[string]tpm2.TPMTPublic{"RSA-2048": tpm2.RSAEKTemplate, "P-256": tpm2.ECCEKTemplate, "P-384": p384} {
		t.Run(name, func(t *testing.T) {
			// The key's own policy is the agent's business, and a password spares this test the session.
			template.ObjectAttributes.UserWithAuth, template.ObjectAttributes.NoDA = true, true
			ek, public := c.create(t, tpm2.TPMRHEndorsement, template)
			activate := func(keyPublic []byte) (*v1alpha1.Proof, error) {
				activation := must(verify.NewActivation(&wire.Endorsement{Public: public}, &wire.Key{Public: keyPublic}, binding))
				recovered, err := tpm2.ActivateCredential{
					ActivateHandle: key, KeyHandle: ek,
					CredentialBlob: tpm2.TPM2BIDObject{Buffer: activation.Challenge().Credential},
					Secret:         tpm2.TPM2BEncryptedSecret{Buffer: activation.Challenge().Seed},
				}.Execute(c)
				if err != nil {
					return nil, err
				}
				return activation.Finish(&wire.Activated{Proof: binding.Prove(recovered.CertInfo.Buffer)})
			}
			if proof, err := activate(keyPublic); err != nil || !slices.Equal(proof.EndorsementPublic, public) {
				t.Errorf("got %+v, %v", proof, err)
			}
			if _, err := activate(edited(keyPublic, func(p *tpm2.TPMTPublic) { p.ObjectAttributes.NoDA = false })); err == nil {
				t.Error("the TPM vouched for attributes that its key does not have")
			}
		})
	}
}
