package softtpm

// This file answers the commands that the agent sends (TPM 2.0 Library, part 3). It checks no password.

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/google/go-tpm/tpm2"
	"golang.org/x/crypto/cryptobyte"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/wire"
)

const (
	headerSize, maxCommand = 10, 4096
	// Both keys are always loaded.
	akHandle, ekHandle uint32 = 0x80000000, 0x80000001
	// emptySession answers a password: no nonce, continueSession, no HMAC.
	emptySession = "\x00\x00\x01\x00\x00"
)

var be = binary.BigEndian

// call is one command on its way through.
type call struct {
	handles []uint32
	in      cryptobyte.String
	// created is the handle that the response starts with, if any.
	created, out []byte
}

// commands says how many handles each takes, and how many of them need a password.
var commands = map[tpm2.TPMCC]struct {
	handles, passwords int
	run                func(*TPM, *call) tpm2.TPMRC
}{
	tpm2.TPMCCGetCapability:      {0, 0, (*TPM).getCapability},
	tpm2.TPMCCReadClock:          {0, 0, (*TPM).readClock},
	tpm2.TPMCCPCRRead:            {0, 0, (*TPM).readPCRs},
	tpm2.TPMCCFlushContext:       {0, 0, func(*TPM, *call) tpm2.TPMRC { return tpm2.TPMRCSuccess }},
	tpm2.TPMCCReadPublic:         {1, 0, (*TPM).readPublic},
	tpm2.TPMCCCreatePrimary:      {1, 1, (*TPM).createPrimary},
	tpm2.TPMCCQuote:              {1, 1, (*TPM).quote},
	tpm2.TPMCCActivateCredential: {2, 2, (*TPM).activateCredential},
}

// Serve reads one command and writes its response.
func (t *TPM) Serve(stream io.ReadWriter) error {
	command := make([]byte, headerSize, maxCommand)
	if _, err := io.ReadFull(stream, command); err != nil {
		return err
	}
	size := be.Uint32(command[2:])
	if size < headerSize || size > maxCommand {
		return fmt.Errorf("a command cannot have %d bytes", size)
	}
	if _, err := io.ReadFull(stream, command[headerSize:size]); err != nil {
		return err
	}
	tag, code, body := t.execute(tpm2.TPMCC(be.Uint32(command[6:])), command[headerSize:size])
	header := be.AppendUint32(be.AppendUint32(be.AppendUint16(nil, uint16(tag)), uint32(headerSize+len(body))), uint32(code))
	_, err := stream.Write(append(header, body...))
	return err
}

func (t *TPM) execute(code tpm2.TPMCC, body []byte) (tpm2.TPMST, tpm2.TPMRC, []byte) {
	command, known := commands[code]
	if !known {
		return tpm2.TPMSTNoSessions, tpm2.TPMRCCommandCode, nil
	}
	c, complete := &call{in: body, handles: make([]uint32, command.handles)}, true
	for i := range c.handles {
		complete = complete && c.in.ReadUint32(&c.handles[i])
	}
	if size := uint32(0); command.passwords > 0 {
		complete = complete && c.in.ReadUint32(&size) && c.in.Skip(int(size))
	}
	if !complete {
		return tpm2.TPMSTNoSessions, tpm2.TPMRCInsufficient, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if result := command.run(t, c); result != tpm2.TPMRCSuccess {
		return tpm2.TPMSTNoSessions, result, nil
	} else if command.passwords == 0 {
		return tpm2.TPMSTNoSessions, result, c.out
	}
	sessions := slices.Repeat([]byte(emptySession), command.passwords)
	return tpm2.TPMSTSessions, tpm2.TPMRCSuccess, slices.Concat(be.AppendUint32(c.created, uint32(len(c.out))), c.out, sessions)
}

func (t *TPM) getCapability(c *call) tpm2.TPMRC {
	var capability, property uint32
	if !c.in.ReadUint32(&capability) || !c.in.ReadUint32(&property) {
		return tpm2.TPMRCInsufficient
	}
	const noMoreData = 0
	c.out = be.AppendUint32([]byte{noMoreData}, capability)
	switch {
	case tpm2.TPMCap(capability) == tpm2.TPMCapPCRs:
		var all []wire.Selection
		for _, bank := range t.banks {
			all = append(all, wire.Selection{Bank: bank, Mask: 1<<eventlog.NumPCRs - 1})
		}
		selection, _ := t.read(all)
		c.out = append(c.out, selection...)
	case tpm2.TPMCap(capability) == tpm2.TPMCapTPMProperties && tpm2.TPMPT(property) == tpm2.TPMPTManufacturer:
		c.out = append(be.AppendUint32(be.AppendUint32(c.out, 1), property), v1alpha1.SimulatedManufacturer+"\x00"...)
	default:
		c.out = be.AppendUint32(c.out, 0)
	}
	return tpm2.TPMRCSuccess
}

func (t *TPM) readClock(c *call) tpm2.TPMRC {
	c.out = t.appendClock(be.AppendUint64(nil, 0))
	return tpm2.TPMRCSuccess
}

func (t *TPM) readPCRs(c *call) tpm2.TPMRC {
	wanted, ok := t.readSelection(&c.in)
	if !ok {
		return tpm2.TPMRCInsufficient
	}
	selection, values := t.read(wanted)
	// Only a boot moves the PCRs of a TPM that is served, so its count will do as their update counter.
	c.out = be.AppendUint32(append(be.AppendUint32(nil, t.resetCount), selection...), uint32(len(values)))
	for _, value := range values {
		c.out = appendSized(c.out, value)
	}
	return tpm2.TPMRCSuccess
}

// readSelection reads a TPML_PCR_SELECTION, less the banks that the TPM lacks.
func (t *TPM) readSelection(in *cryptobyte.String) (selection []wire.Selection, ok bool) {
	var count uint32
	if !in.ReadUint32(&count) || int(count) > len(t.banks) {
		return nil, false
	}
	for range count {
		var algorithm uint16
		var bits cryptobyte.String
		if !in.ReadUint16(&algorithm) || !in.ReadUint8LengthPrefixed(&bits) || len(bits) != 3 {
			return nil, false
		}
		for _, bank := range t.banks {
			if uint16(quote.Algorithm(bank)) == algorithm {
				selection = append(selection, wire.Selection{Bank: bank, Mask: uint32(bits[0]) | uint32(bits[1])<<8 | uint32(bits[2])<<16})
			}
		}
	}
	return selection, true
}

func (t *TPM) readPublic(c *call) tpm2.TPMRC {
	public, ok := map[uint32][]byte{akHandle: t.akPublic, ekHandle: t.ekPublic}[c.handles[0]]
	if !ok {
		return tpm2.TPMRCHandle
	}
	c.out = appendSized(appendSized(appendSized(nil, public), nameOf(public)), qualifiedNameOf(public))
	return tpm2.TPMRCSuccess
}

// createPrimary gives the attestation key for any ECC template that signs, and the endorsement key for the rest.
func (t *TPM) createPrimary(c *call) tpm2.TPMRC {
	var sensitive, template cryptobyte.String
	var kind, nameAlgorithm uint16
	var attributes uint32
	if !c.in.ReadUint16LengthPrefixed(&sensitive) || !c.in.ReadUint16LengthPrefixed(&template) ||
		!template.ReadUint16(&kind) || !template.ReadUint16(&nameAlgorithm) || !template.ReadUint32(&attributes) {
		return tpm2.TPMRCInsufficient
	}
	if tpm2.TPMAlgID(kind) != tpm2.TPMAlgECC {
		return tpm2.TPMRCType
	}
	const signs = 1 << 18
	handle, public := ekHandle, t.ekPublic
	if attributes&signs != 0 {
		handle, public = akHandle, t.akPublic
	}
	creation := appendSized(appendSized(nil, nil), nil)
	ticket := tpm2.Marshal(tpm2.TPMTTKCreation{Tag: tpm2.TPMSTCreation, Hierarchy: tpm2.TPMRHNull})
	c.created, c.out = be.AppendUint32(nil, handle), appendSized(slices.Concat(appendSized(nil, public), creation, ticket), nameOf(public))
	return tpm2.TPMRCSuccess
}

func (t *TPM) quote(c *call) tpm2.TPMRC {
	const nullSchemeSize = 2
	var qualifying cryptobyte.String
	if !c.in.ReadUint16LengthPrefixed(&qualifying) || !c.in.Skip(nullSchemeSize) {
		return tpm2.TPMRCInsufficient
	}
	wanted, ok := t.readSelection(&c.in)
	if !ok {
		return tpm2.TPMRCInsufficient
	}
	selection, values := t.read(wanted)
	attest := t.attest(qualifying, selection, slices.Concat(values...))
	signature, err := t.Sign(attest)
	if err != nil {
		return tpm2.TPMRCFailure
	}
	c.out = append(appendSized(nil, attest), signature...)
	return tpm2.TPMRCSuccess
}

func (t *TPM) activateCredential(c *call) tpm2.TPMRC {
	var credential, seed cryptobyte.String
	if !c.in.ReadUint16LengthPrefixed(&credential) || !c.in.ReadUint16LengthPrefixed(&seed) {
		return tpm2.TPMRCInsufficient
	}
	secret, err := t.Recover(credential, seed)
	if err != nil {
		return tpm2.TPMRCIntegrity
	}
	c.out = appendSized(nil, secret)
	return tpm2.TPMRCSuccess
}
