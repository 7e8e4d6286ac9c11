package attest

import (
	"io"

	"plinth.dev/plinth/agent/report"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/version"
	"plinth.dev/plinth/pkg/wire"
)

// maxSavedIMA is the most of the IMA log that fits in a bundle, in base64, beside a boot log.
const maxSavedIMA = bundle.MaxSize/4*3 - 2*wire.MaxBootLog

// Gather returns a machine's evidence for nonce. Only the quote is essential: whatever else is missing
// is among the problems of its SelfReported.
func (h Hardware) Gather(nonce []byte, withIMA bool) (*bundle.Bundle, error) {
	info, err := h.TPM.Info()
	if err != nil {
		return nil, err
	}
	bootID, err := h.Machine.BootID()
	if err != nil {
		return nil, err
	}
	key, err := h.TPM.Key()
	if err != nil {
		return nil, err
	}
	challenge, err := bundle.Challenge(key.Banks, nonce)
	if err != nil {
		return nil, err
	}
	past := history{log: h.SecurityFS.IMA()}
	defer past.log.Close()
	b := &bundle.Bundle{Nonce: nonce, Selection: challenge.Selection}
	signed, err := h.TPM.Quote(b.Binding.Qualify(nonce), challenge.Selection, past.since)
	if err != nil {
		return nil, err
	}
	b.Key, b.Quote = signed.Key, onWire(signed, sightOf(signed.State, bootID))

	self := &v1alpha1.SelfReported{AgentVersion: version.String(), Platform: h.Machine.Facts()}
	self.Platform.TPMManufacturer, self.Platform.TPMFirmware, self.Platform.Lockdown = info.Manufacturer, info.Firmware, h.SecurityFS.Lockdown()
	note := func(err error) {
		if err != nil {
			self.Problems = append(self.Problems, report.Finding(err))
		}
	}
	note(info.Lockout)
	note(h.attachBootLog(b.Quote))
	if withIMA {
		b.IMA, err = readWhole(past.log.From(0))
		note(err)
	}
	b.Endorsement, err = h.TPM.Endorsement("")
	note(err)
	b.SelfReported = self
	return b, nil
}

func readWhole(log io.Reader, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(log, maxSavedIMA+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxSavedIMA {
		return nil, reason.Errorf(reason.NoIMALog, "the IMA log is past the limit of %d MiB for saved evidence; a reboot starts a new one", maxSavedIMA>>20)
	}
	return data, nil
}
