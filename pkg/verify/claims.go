package verify

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"reflect"
	"slices"
	"strconv"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const (
	pcrApplications = 4
	pcrSecureBoot   = 7
	pcrIMA          = 10
)

// conclude draws claims from a fresh quote, and takes from last what has not changed.
func (v *Verifier) conclude(signed *quote.Signed, q *wire.Quote, last *Verified) (*Verified, error) {
	if err := signed.Covers(v.selection, q.PCRs); err != nil {
		return nil, err
	}
	claims := &v1alpha1.Claims{
		Bank: v.Bank(),
		TPM:  v1alpha1.TPMClaims{ResetCount: int64(signed.ResetCount), RestartCount: int64(signed.RestartCount)},
	}
	verified := &Verified{Bank: v.Bank(), Claims: claims, Others: map[v1alpha1.Bank][][]byte{}}
	values := cutBank(slices.Clone(q.PCRs), v.Bank(), verified.PCRs[:])
	for _, probe := range v.selection[1:] {
		pcrs := make([][]byte, bits.OnesCount32(probe.Mask))
		values, verified.Others[probe.Bank] = cutBank(values, probe.Bank, pcrs), pcrs
		// Secrets are sealed to these two, and every measured boot extends them.
		if eventlog.Unextended(pcrs[pcrApplications]) || eventlog.Unextended(pcrs[pcrSecureBoot]) {
			claims.UnmeasuredBanks = append(claims.UnmeasuredBanks, probe.Bank)
		}
	}
	if v.key.showsFirmware(signed.Signer) {
		claims.TPM.FirmwareVersion = v1alpha1.Hex(hex.EncodeToString(binary.BigEndian.AppendUint64(nil, signed.FirmwareVersion)))
	}

	if len(q.BootLog) == 0 && sameBoot(last, verified) {
		claims.PCRs, claims.Boot = last.Claims.PCRs, last.Claims.Boot
	} else if err := readBoot(verified, q); err != nil {
		return nil, err
	}
	// DeepEqual stops at a shared map or pointer, so this is cheap on a steady node.
	if last != nil && reflect.DeepEqual(last.Claims, claims) {
		verified.Claims = last.Claims
	}
	return verified, nil
}

func sameBoot(last, now *Verified) bool {
	for i := range now.PCRs {
		if last == nil || i != pcrIMA && !bytes.Equal(last.PCRs[i], now.PCRs[i]) {
			return false
		}
	}
	return true
}

// cutBank fills pcrs from the front of values, and returns the rest.
func cutBank(values []byte, bank v1alpha1.Bank, pcrs [][]byte) []byte {
	size := bank.Hash().Size()
	for i := range pcrs {
		pcrs[i], values = values[:size:size], values[size:]
	}
	return values
}

// readBoot sets the claims that rest on the boot PCRs.
func readBoot(verified *Verified, q *wire.Quote) error {
	measured := func(pcr int) bool { return !eventlog.Unextended(verified.PCRs[pcr]) }
	// This comes before the log, which in such a bank would only fail to match.
	if err := checkBank(verified.Bank, measured); err != nil {
		return err
	}
	if len(q.BootLog) > 0 {
		log, err := eventlog.Parse(q.BootLog)
		if err != nil {
			return err
		}
		matched, err := log.Match(verified.Bank, verified.PCRs)
		if err != nil {
			return err
		}
		measured = matched.Separated
		if err := checkBank(verified.Bank, measured); err != nil {
			return err
		}
		verified.Claims.Boot = matched.Claims(q.Cmdline)
	}
	verified.Claims.PCRs = make(map[string]v1alpha1.Hex, len(verified.PCRs))
	for pcr, value := range verified.PCRs {
		if pcr != pcrIMA && (pcr >= eventlog.FirmwarePCRs || measured(pcr)) {
			verified.Claims.PCRs[strconv.Itoa(pcr)] = v1alpha1.Hex(hex.EncodeToString(value))
		}
	}
	return nil
}

// checkBank refuses a bank that the firmware did not use. PCR 0 does not count: the CPU may extend it
// in every bank before the firmware runs.
func checkBank(bank v1alpha1.Bank, measured func(pcr int) bool) error {
	for pcr := 1; pcr < eventlog.FirmwarePCRs; pcr++ {
		if measured(pcr) {
			return nil
		}
	}
	return reason.Errorf(reason.BankUnmeasured, "the firmware did not measure the boot into the %s bank, so the OS could "+
		"put any values there: turn on measured boot for that bank in the firmware's setup, or deactivate the bank", bank)
}
