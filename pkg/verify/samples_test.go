package verify_test

import (
	"strconv"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

var binding = wire.Binding{1, 2, 3}

// must is for set-up that cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantReason(t *testing.T, err error, want reason.Code) {
	t.Helper()
	if got := reason.Of(err); got != want || (err == nil) != (want == "") {
		t.Fatalf("got %q (%v), want %q", got, err, want)
	}
}

// node is a TPM and the verifier of its connection.
type node struct {
	*softtpm.TPM
	*verify.Verifier
}

func newNode(log []byte, banks ...v1alpha1.Bank) node {
	tpm := must(softtpm.New(log, banks...))
	return node{tpm, must(verify.New(tpm.Key(), "", binding))}
}

func (n node) answer() *wire.Quote              { return must(n.Quote(n.Challenge(), binding)) }
func (n node) round() (*verify.Verified, error) { return n.Check(n.answer()) }

func TestSampleBootsGiveWhatTheGuestSaw(t *testing.T) {
	for _, boot := range []sampleboot.Boot{sampleboot.Good, sampleboot.CmdlineChanged, sampleboot.SecureBootOff} {
		t.Run(string(boot), func(t *testing.T) {
			claims := must(newNode(boot.EventLog()).round()).Claims
			for pcr, want := range boot.PCRs()[:16] {
				if pcr == 10 {
					want = ""
				}
				if got := claims.PCRs[strconv.Itoa(pcr)]; string(got) != want {
					t.Errorf("PCR %d is %q, want %q", pcr, got, want)
				}
			}
			if got := *claims.Boot.Cmdline; got != boot.Cmdline() {
				t.Errorf("the command line is %q, want %q", got, boot.Cmdline())
			}
			on := boot != sampleboot.SecureBootOff
			if *claims.Boot.SecureBoot != on || (len(claims.Boot.Authorities) == 2) != on {
				t.Errorf("Secure Boot is %v under %v", *claims.Boot.SecureBoot, claims.Boot.Authorities)
			}
			if apps := claims.Boot.Applications; len(apps) != 3 || apps[2].File == on {
				t.Errorf("want shim, GRUB and the kernel, got %v", apps)
			}
			if claims.TPM.FirmwareVersion != "0001000200030004" {
				t.Errorf("the TPM's firmware is %q", claims.TPM.FirmwareVersion)
			}
		})
	}
}

func TestActivationProvesBothKeys(t *testing.T) {
	tpm := must(softtpm.New(nil))
	activation := must(verify.NewActivation(tpm.Endorsement(), tpm.Key(), binding))
	proof := must(activation.Finish(must(tpm.Activate(activation.Challenge(), binding))))
	if string(proof.EndorsementPublic) != string(tpm.Endorsement().Public) || string(proof.AttestationPublic) != string(tpm.Key().Public) {
		t.Errorf("the proof names other keys: %+v", proof)
	}
}
