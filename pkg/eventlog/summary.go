package eventlog

import (
	"errors"
	"slices"
	"strconv"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Summary is what a log would prove if a TPM quoted its PCRs.
type Summary struct {
	// PCRs has, by bank and index, each PCR that the log extends.
	PCRs     map[v1alpha1.Bank]map[string]v1alpha1.Hex `json:"pcrs"`
	Locality byte                                      `json:"startupLocality"`
	// Bank is the bank of the digests below.
	Bank v1alpha1.Bank `json:"bank"`
	// SecureBoot is the firmware's setting. A node's claim is false if there is a Bypass too.
	SecureBoot   *bool                `json:"secureBoot"`
	Bypass       string               `json:"secureBootBypass,omitempty"`
	Authorities  []v1alpha1.Authority `json:"authorities"`
	Firmware     *v1alpha1.Firmware   `json:"firmware"`
	Applications []v1alpha1.Measured  `json:"applications"`
	Cmdline      *string              `json:"cmdline"`
	Events       []EventSummary       `json:"events"`
}

// EventSummary is what an event says of itself.
type EventSummary struct {
	Offset      int          `json:"offset"`
	PCR         uint32       `json:"pcr"`
	Type        string       `json:"type"`
	Digest      v1alpha1.Hex `json:"digest,omitempty"`
	Description string       `json:"description,omitempty"`
}

// Summarize reads the log in one bank: the best one if bank is "". reported is as for Matched.Claims.
func (l *Log) Summarize(bank v1alpha1.Bank, reported string) (*Summary, error) {
	if len(l.Banks) == 0 {
		return nil, errors.New("the boot log has no bank that Plinth can replay")
	}
	if bank == "" {
		bank = l.bestBank()
	}
	m, err := l.Unquoted(bank)
	if err != nil {
		return nil, err
	}
	claims := m.Claims(reported)
	s := &Summary{
		PCRs: map[v1alpha1.Bank]map[string]v1alpha1.Hex{}, Locality: l.Locality, Bank: bank,
		SecureBoot: m.SecureBoot(), Bypass: m.Bypass(), Authorities: claims.Authorities,
		Firmware: claims.Firmware, Applications: claims.Applications, Cmdline: claims.Cmdline,
	}
	for _, bank := range l.Banks {
		s.PCRs[bank] = map[string]v1alpha1.Hex{}
		for pcr, value := range l.Replay(bank) {
			if value != nil {
				s.PCRs[bank][strconv.Itoa(pcr)] = hexOf(value)
			}
		}
	}
	for i := range l.Events {
		e := &l.Events[i]
		summary := EventSummary{Offset: e.Offset, PCR: e.PCR, Type: e.Type.String(), Description: e.Describe()}
		if e.Type != NoAction {
			summary.Digest = hexOf(e.Digest(bank))
		}
		s.Events = append(s.Events, summary)
	}
	return s, nil
}

// bestBank passes over a bank that the header lists and the firmware did not measure into.
func (l *Log) bestBank() v1alpha1.Bank {
	banks := slices.DeleteFunc(slices.Concat(v1alpha1.Banks, []v1alpha1.Bank{SM3}), func(b v1alpha1.Bank) bool { return !slices.Contains(l.Banks, b) })
	for _, bank := range banks {
		if m, err := l.Unquoted(bank); err == nil && m.Separated(pcrSecureBoot) {
			return bank
		}
	}
	return banks[0]
}
