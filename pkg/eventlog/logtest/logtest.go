// Package logtest writes boot logs for tests.
package logtest

import (
	"encoding/binary"
	"slices"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/quote"
)

// Event is one entry to write.
type Event struct {
	PCR  uint32
	Type eventlog.Type
	// Data is what is logged, and Content what is hashed.
	Data, Content []byte
}

// Bound returns an event that logs just what it hashes.
func Bound(pcr uint32, kind eventlog.Type, data []byte) Event { return Event{pcr, kind, data, data} }

// Separator ends the firmware's part of a PCR.
func Separator(pcr uint32) Event { return Bound(pcr, eventlog.Separator, make([]byte, 4)) }

// SecureBoot measures that variable.
func SecureBoot(value ...byte) Event {
	return Bound(7, eventlog.VariableConfig, eventlog.EncodeVariable(eventlog.GlobalVariable, "SecureBoot", value))
}

// Firmware returns what a firmware of some version measures before it starts the first application.
func Firmware(version string, secureBoot bool) []Event {
	state := SecureBoot(0)
	if secureBoot {
		state = SecureBoot(1)
	}
	events := []Event{
		Bound(0, eventlog.CRTMVersion, eventlog.EncodeUTF16(version+"\x00")),
		{0, eventlog.FirmwareBlob, make([]byte, 16), []byte("the code of " + version)},
		state,
		Bound(4, eventlog.EFIAction, []byte("Calling EFI Application from Boot Option")),
	}
	for pcr := range uint32(eventlog.FirmwarePCRs) {
		events = append(events, Separator(pcr))
	}
	return events
}

// Application measures a program that the firmware starts.
func Application(path, content string) Event {
	name := eventlog.EncodeUTF16(path + "\x00")
	node := binary.LittleEndian.AppendUint16([]byte{4, 4}, uint16(4+len(name)))
	devicePath := slices.Concat(node, name, []byte{0x7f, 0xff, 4, 0})
	header := binary.LittleEndian.AppendUint64(make([]byte, 24), uint64(len(devicePath)))
	return Event{4, eventlog.BootApplication, append(header, devicePath...), []byte(content)}
}

// GRUBText measures a line as GRUB does: the prefix is logged and not hashed.
func GRUBText(prefix, line string) Event {
	return Event{8, eventlog.IPL, []byte(prefix + line + "\x00"), []byte(line)}
}

// GRUBFile measures a file that GRUB reads.
func GRUBFile(path, content string) Event {
	return Event{9, eventlog.IPL, []byte(path + "\x00"), []byte(content)}
}

// GRUBLinux returns what GRUB measures when it loads a kernel.
func GRUBLinux(path, content, arguments string) []Event {
	line := path + " " + arguments
	return []Event{GRUBText("grub_cmd: ", "linux "+line), GRUBFile(path, content), GRUBText("kernel_cmdline: ", line)}
}

// Encode returns a crypto-agile log with the given banks, or with SHA-256 if none is given.
func Encode(events []Event, banks ...v1alpha1.Bank) []byte {
	if len(banks) == 0 {
		banks = []v1alpha1.Bank{v1alpha1.SHA256}
	}
	le := binary.LittleEndian
	spec := le.AppendUint32([]byte("Spec ID Event03\x00\x00\x00\x00\x00\x00\x02\x00\x02"), uint32(len(banks)))
	for _, bank := range banks {
		spec = le.AppendUint16(le.AppendUint16(spec, uint16(quote.Algorithm(bank))), uint16(bank.Hash().Size()))
	}
	log := Event{Type: eventlog.NoAction, Data: append(spec, 0)}.Append(nil, make([]byte, 20))
	for _, e := range events {
		digests := le.AppendUint32(nil, uint32(len(banks)))
		for _, bank := range banks {
			digests = append(le.AppendUint16(digests, uint16(quote.Algorithm(bank))), quote.Sum(bank.Hash(), e.Content)...)
		}
		log = e.Append(log, digests)
	}
	return log
}

// Append writes the event around digests that are already encoded.
func (e Event) Append(log, digests []byte) []byte {
	le := binary.LittleEndian
	log = append(le.AppendUint32(le.AppendUint32(log, e.PCR), uint32(e.Type)), digests...)
	return append(le.AppendUint32(log, uint32(len(e.Data))), e.Data...)
}
