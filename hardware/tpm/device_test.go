package tpm

import (
	"os"
	"testing"

	"plinth.dev/plinth/pkg/wire"
)

// TestDevice uses a machine's own TPM, and changes nothing in it.
func TestDevice(t *testing.T) {
	path := os.Getenv("PLINTH_TPM")
	if path == "" {
		t.Skip("set PLINTH_TPM=" + DefaultPath + " to test this machine's TPM")
	}
	// These are more users than a TPM has slots, and none of them lets go of its key.
	for range 5 {
		tpm := use(t, path)
		bank := must(tpm.Key())(t).Banks[0]
		for range 3 {
			endorsement := mustActivate(t, tpm, "")
			mustQuote(t, tpm, []wire.Selection{{Bank: bank, Mask: 0xffff}}, nil)
			must(tpm.Counter())(t)
			t.Logf("%+v: key %s, certificate of %d bytes", must(tpm.Info())(t), hashOf(t, endorsement.Public).Short(), len(endorsement.Certificate))
		}
	}
}
