// Package sampleboot holds recorded boots of Debian 12 under QEMU, OVMF and swtpm, with only the
// SHA-256 bank active. Tests and the testbed replay them.
package sampleboot

import (
	"embed"
	"path"
	"strings"
)

//go:embed boots
var files embed.FS

// Boot names one recorded boot.
type Boot string

// The recorded boots.
const (
	// Good went through Secure Boot, shim, GRUB and a signed kernel.
	Good Boot = "good"
	// CmdlineChanged is Good with mitigations=off, which moves PCRs 8, 9 and 10.
	CmdlineChanged Boot = "cmdline-changed"
	// SecureBootOff had an empty variable store, which moves PCRs 0, 4, 7 and 10.
	SecureBootOff Boot = "secureboot-off"
	// NoEventLog had a TPM, but its kernel found no boot log.
	NoEventLog Boot = "no-eventlog"
)

// All lists every boot.
var All = []Boot{Good, CmdlineChanged, SecureBootOff, NoEventLog}

// file returns nil for a file that the boot does not have.
func (b Boot) file(name string) []byte {
	data, _ := files.ReadFile(path.Join("boots", string(b), name))
	return data
}

// EventLog returns the firmware's log, or nil for NoEventLog.
func (b Boot) EventLog() []byte { return b.file("binary_bios_measurements") }

// IMA returns the binary IMA log.
func (b Boot) IMA() []byte { return b.file("binary_runtime_measurements") }

// IMAText returns the ASCII IMA log.
func (b Boot) IMAText() []byte { return b.file("ascii_runtime_measurements") }

// Cmdline returns what the guest read in /proc/cmdline.
func (b Boot) Cmdline() string { return strings.TrimSpace(string(b.file("cmdline.txt"))) }

// PCRs returns the final SHA-256 values that the guest read from its TPM, in lower-case hex, by index.
func (b Boot) PCRs() []string {
	var values []string
	for line := range strings.Lines(string(b.file("pcrs-sha256.txt"))) {
		_, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values = append(values, strings.ToLower(value))
	}
	return values
}
