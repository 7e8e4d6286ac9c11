package attest

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"plinth.dev/plinth/hardware/platform"
	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/hardware/tpm"
	"plinth.dev/plinth/pkg/wire"
)

// Hardware is where evidence comes from.
type Hardware struct {
	TPM        *tpm.TPM
	SecurityFS securityfs.FS
	Machine    platform.Machine
}

// sight is how the node stood when its TPM was read.
type sight struct {
	// fingerprint names the boot. It depends on no challenge, so that an agent can work it out alone.
	fingerprint string
	bootID      string
	// runtime is PCR 10 of every bank.
	runtime string
}

// sightOf must keep its formula: Nodes carry the fingerprint in a label, so with another each upgraded
// agent would taint its node.
func sightOf(state *tpm.State, bootID string) sight {
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, state.Resets), state.Restarts))
	hash.Write([]byte(bootID + "\x00"))
	hash.Write(state.Boot())
	return sight{fingerprint: hex.EncodeToString(hash.Sum(nil)[:16]), bootID: bootID, runtime: string(state.Runtime())}
}

func onWire(signed *tpm.Quote, seen sight) *wire.Quote {
	return &wire.Quote{Attest: signed.Attest, Signature: signed.Signature, PCRs: signed.PCRs, BootID: seen.bootID, Fingerprint: seen.fingerprint}
}

// attachBootLog adds to a quote what explains its boot PCRs.
func (h Hardware) attachBootLog(quote *wire.Quote) (err error) {
	if quote.BootLog, err = h.SecurityFS.BootLog(); err == nil {
		quote.Cmdline = h.Machine.Cmdline()
	}
	return err
}
