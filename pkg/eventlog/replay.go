package eventlog

import (
	"bytes"
	"crypto/sha512"
	"slices"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// What each PCR holds, by the firmware profile and the Linux TPM PCR Registry.
const (
	pcrFirmware     = 0
	pcrApplications = 4
	pcrBootConfig   = 5
	pcrSecureBoot   = 7
	pcrCommands     = 8
	pcrFiles        = 9
	pcrIMA          = 10
	pcrKernelConfig = 12

	// FirmwarePCRs is how many PCRs, from 0, belong to the firmware.
	FirmwarePCRs = 8
	// QuotedPCRs is how many PCRs, from 0, software cannot reset.
	QuotedPCRs = 16
)

// Replay returns the values that the log gives a bank's PCRs, and nil for those that it never extends.
func (l *Log) Replay(bank v1alpha1.Bank) (pcrs [NumPCRs][]byte) {
	a := algorithmOf(bank)
	for e := range l.Measurements() {
		if e.digests[a] == nil {
			continue
		}
		if pcrs[e.PCR] == nil {
			pcrs[e.PCR] = a.reset(int(e.PCR), l.Locality)
		}
		a.extend(pcrs[e.PCR], e.digests[a])
	}
	return pcrs
}

func (a algorithm) reset(pcr int, locality byte) []byte {
	value := make([]byte, algorithms[a].size)
	if pcr == pcrFirmware {
		value[len(value)-1] = locality
	}
	return value
}

func (a algorithm) extend(value, digest []byte) {
	var buffer [2 * sha512.Size]byte
	a.sum(value[:0], append(append(buffer[:0], value...), digest...))
}

// Unextended reports whether a PCR still has the value that it starts with, from any locality.
func Unextended(value []byte) bool {
	rest := bytes.TrimLeft(value, "\x00")
	return len(rest) == 0 || len(rest) == 1 && rest[0] <= hcrtmLocality
}

// measurement is an event whose digest is proved.
type measurement struct {
	*Event
	digest []byte
}

// Matched is a log whose digests replay to known PCR values.
type Matched struct {
	algorithm algorithm
	pcrs      [QuotedPCRs][]measurement
	// outside marks the PCRs that hold more than the log tells. Their events are dropped.
	outside [QuotedPCRs]bool
}

// Unquoted takes the log at its word, for a person who wants to read it. It proves nothing.
func (l *Log) Unquoted(bank v1alpha1.Bank) (*Matched, error) {
	m := &Matched{algorithm: algorithmOf(bank)}
	if !slices.Contains(l.Banks, bank) {
		return nil, reason.Errorf(reason.EventLogMismatch, "the boot log has no %s digests, only %v: "+
			"make %[1]s an active bank in the firmware's setup", bank, l.Banks)
	}
	for e := range l.Measurements() {
		if digest := e.digests[m.algorithm]; digest != nil && e.PCR < QuotedPCRs {
			m.pcrs[e.PCR] = append(m.pcrs[e.PCR], measurement{e, digest})
		}
	}
	return m, nil
}

// Match checks that the log replays to the quoted values of PCRs 0 to 9, those without events too.
// The OS extends the higher ones outside the log, so a difference there only voids that PCR's events.
func (l *Log) Match(bank v1alpha1.Bank, quoted [QuotedPCRs][]byte) (*Matched, error) {
	m, err := l.Unquoted(bank)
	if err != nil {
		return nil, err
	}
	for pcr, want := range quoted {
		got := m.replay(pcr, l.Locality)
		switch {
		case bytes.Equal(got, want), m.reachesByQuirk(pcr, got, want):
		case pcr >= pcrIMA, pcr == pcrFiles && Unextended(quoted[pcrCommands]):
			// Where GRUB did not run, PCR 9 is shared with systemd, which keeps a log of its own.
			m.pcrs[pcr], m.outside[pcr] = nil, true
		default:
			return nil, reason.Errorf(reason.EventLogMismatch, "the boot log does not replay to PCR %d: its %d events "+
				"give %.8x, and the TPM quoted %.8x; the log was altered, or the PCR was extended after the boot",
				pcr, len(m.pcrs[pcr]), got, want)
		}
	}
	return m, nil
}

func (m *Matched) replay(pcr int, locality byte) []byte {
	value := m.algorithm.reset(pcr, locality)
	for _, e := range m.pcrs[pcr] {
		m.algorithm.extend(value, e.digest)
	}
	return value
}

const (
	exitInvoked   = "Exit Boot Services Invocation"
	exitFailed    = "Exit Boot Services Returned with Failure"
	exitSucceeded = "Exit Boot Services Returned with Success"
)

// unloggedExits are the ways in which a call of ExitBootServices, or a failed one and its retry, is measured.
var unloggedExits = [][]string{
	{exitInvoked, exitSucceeded},
	{exitInvoked, exitFailed, exitSucceeded},
	{exitFailed, exitInvoked, exitSucceeded},
	{exitInvoked, exitFailed, exitInvoked, exitSucceeded},
}

// reachesByQuirk tries what some firmware does without logging it. Each way still has to reach the quote.
func (m *Matched) reachesByQuirk(pcr int, replayed, quoted []byte) bool {
	switch pcr {
	case pcrFirmware:
		return slices.ContainsFunc([]byte{0, 3, hcrtmLocality}, func(locality byte) bool {
			return bytes.Equal(m.replay(pcr, locality), quoted)
		})
	case pcrBootConfig:
		return slices.ContainsFunc(unloggedExits, func(actions []string) bool {
			value := slices.Clone(replayed)
			for _, action := range actions {
				m.algorithm.extend(value, m.algorithm.sum(nil, []byte(action)))
			}
			return bytes.Equal(value, quoted)
		})
	}
	return false
}

// separators holds, for each algorithm, the digests of the two good separators and then of the one
// that says that the firmware failed to measure something.
var separators = digestsOf([]byte{0, 0, 0, 0}, []byte{0xff, 0xff, 0xff, 0xff}, []byte{1, 0, 0, 0})

const errorSeparator = 2

// knownDigests lets events of fixed content be found by digest, whatever their type and data say.
type knownDigests [algUnknown][][]byte

func digestsOf(contents ...[]byte) (known knownDigests) {
	for a := range algUnknown {
		for _, content := range contents {
			known[a] = append(known[a], a.sum(nil, content))
		}
	}
	return known
}

// which returns the index of the content that e measured, or -1.
func (m *Matched) which(known *knownDigests, e measurement) int {
	return slices.IndexFunc(known[m.algorithm], func(digest []byte) bool { return bytes.Equal(digest, e.digest) })
}

// separator returns the position of a PCR's first separator, or -1 if there is none or it tells of an error.
func (m *Matched) separator(pcr int) int {
	for i, e := range m.pcrs[pcr] {
		switch m.which(&separators, e) {
		case -1:
		case errorSeparator:
			return -1
		default:
			return i
		}
	}
	return -1
}

// Separated reports whether the firmware marked the end of its own part of a PCR. Without the mark,
// its events cannot be told from those of the OS.
func (m *Matched) Separated(pcr int) bool { return m.separator(pcr) >= 0 }

// withoutSeparators returns the events of a PCR that measure something.
func (m *Matched) withoutSeparators(pcr int) []measurement {
	return slices.DeleteFunc(slices.Clone(m.pcrs[pcr]), func(e measurement) bool { return m.which(&separators, e) >= 0 })
}
