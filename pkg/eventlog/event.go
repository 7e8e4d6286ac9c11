// Package eventlog reads the firmware's boot log (TCG PC Client Platform Firmware Profile), replays it
// and draws claims from it. docs/evidence.md says what each claim rests on.
//
// A quote binds only the digests of a log and their order within each PCR. Root on the node can rewrite
// types and data, reorder events across PCRs and extend further events. So Parse proves nothing, and
// claims come only from a Matched.
package eventlog

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"iter"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sm3"
)

// SM3 is a bank that can be replayed but is never quoted.
const SM3 v1alpha1.Bank = "sm3"

// algorithm is an index into algorithms.
type algorithm int

const (
	algSHA1 algorithm = iota
	algSHA256
	algSHA384
	algSHA512
	algSM3
	algUnknown
)

// algorithms has the identifiers of the TCG Algorithm Registry.
var algorithms = [...]struct {
	bank v1alpha1.Bank
	id   uint16
	size int
}{
	algSHA1:   {v1alpha1.SHA1, 0x04, sha1.Size},
	algSHA256: {v1alpha1.SHA256, 0x0b, sha256.Size},
	algSHA384: {v1alpha1.SHA384, 0x0c, sha512.Size384},
	algSHA512: {v1alpha1.SHA512, 0x0d, sha512.Size},
	algSM3:    {SM3, 0x12, sm3.Size},
}

func algorithmOf(bank v1alpha1.Bank) algorithm {
	for a := range algUnknown {
		if algorithms[a].bank == bank {
			return a
		}
	}
	return algUnknown
}

// sum appends the digest of data to dst. Unlike a hash.Hash it allocates nothing.
func (a algorithm) sum(dst, data []byte) []byte {
	switch a {
	case algSHA1:
		digest := sha1.Sum(data)
		return append(dst, digest[:]...)
	case algSHA256:
		digest := sha256.Sum256(data)
		return append(dst, digest[:]...)
	case algSHA384:
		digest := sha512.Sum384(data)
		return append(dst, digest[:]...)
	case algSHA512:
		digest := sha512.Sum512(data)
		return append(dst, digest[:]...)
	default:
		digest := sm3.Sum(data)
		return append(dst, digest[:]...)
	}
}

// binds reports whether data hashes to digest.
func (a algorithm) binds(digest, data []byte) bool {
	var buffer [sha512.Size]byte
	return bytes.Equal(a.sum(buffer[:0], data), digest)
}

// Type is what the log says that an event is. No digest binds it.
type Type uint32

// The types that this package names in its code.
const (
	PostCode          Type = 0x01
	NoAction          Type = 0x03
	Separator         Type = 0x04
	EventTag          Type = 0x06
	CRTMVersion       Type = 0x08
	IPL               Type = 0x0d
	VariableConfig    Type = 0x80000001
	BootApplication   Type = 0x80000003
	EFIAction         Type = 0x80000007
	FirmwareBlob      Type = 0x80000008
	HCRTM             Type = 0x80000010
	VariableAuthority Type = 0x800000e0
)

var typeNames = map[Type]string{
	0x00: "PREBOOT_CERT", PostCode: "POST_CODE", NoAction: "NO_ACTION", Separator: "SEPARATOR", 0x05: "ACTION",
	EventTag: "EVENT_TAG", 0x07: "S_CRTM_CONTENTS", CRTMVersion: "S_CRTM_VERSION", 0x09: "CPU_MICROCODE",
	0x0a: "PLATFORM_CONFIG_FLAGS", 0x0b: "TABLE_OF_DEVICES", 0x0c: "COMPACT_HASH", IPL: "IPL",
	0x0e: "IPL_PARTITION_DATA", 0x0f: "NONHOST_CODE", 0x10: "NONHOST_CONFIG", 0x11: "NONHOST_INFO",
	0x12: "OMIT_BOOT_DEVICE_EVENTS", 0x13: "POST_CODE2",
	VariableConfig: "EFI_VARIABLE_DRIVER_CONFIG", 0x80000002: "EFI_VARIABLE_BOOT",
	BootApplication: "EFI_BOOT_SERVICES_APPLICATION", 0x80000004: "EFI_BOOT_SERVICES_DRIVER",
	0x80000005: "EFI_RUNTIME_SERVICES_DRIVER", 0x80000006: "EFI_GPT_EVENT", EFIAction: "EFI_ACTION",
	FirmwareBlob: "EFI_PLATFORM_FIRMWARE_BLOB", 0x80000009: "EFI_HANDOFF_TABLES",
	0x8000000a: "EFI_PLATFORM_FIRMWARE_BLOB2", 0x8000000b: "EFI_HANDOFF_TABLES2", 0x8000000c: "EFI_VARIABLE_BOOT2",
	HCRTM: "EFI_HCRTM_EVENT", VariableAuthority: "EFI_VARIABLE_AUTHORITY",
}

// String returns the profile's name for the type, or its number if a vendor made it up.
func (t Type) String() string {
	if name, ok := typeNames[t]; ok {
		return "EV_" + name
	}
	return fmt.Sprintf("%#x", uint32(t))
}

// Event is one entry of a log. Its slices point into the bytes that were parsed.
type Event struct {
	// Offset is where it starts in the log.
	Offset int
	// PCR is below NumPCRs unless Type is NoAction.
	PCR  uint32
	Type Type
	Data []byte

	// The last one is always nil, for banks that are not known.
	digests [algUnknown + 1][]byte
}

// Digest returns what the event extends into a bank, or nil if it has nothing for it.
func (e *Event) Digest(bank v1alpha1.Bank) []byte { return e.digests[algorithmOf(bank)] }

// Log is a well-formed boot log. Nothing in it is verified.
type Log struct {
	// Banks are those of its banks that can be replayed.
	Banks []v1alpha1.Bank
	// Locality is where the TPM was started from, and so the last byte of PCR 0 before its first event.
	Locality byte
	// Events includes those that extend nothing.
	Events []Event
}

// Measurements yields, in order, the events that were extended into a PCR.
func (l *Log) Measurements() iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		for i := range l.Events {
			if e := &l.Events[i]; e.Type != NoAction && !yield(e) {
				return
			}
		}
	}
}
