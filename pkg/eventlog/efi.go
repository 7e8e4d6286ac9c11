package eventlog

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
)

// Vendor GUIDs of variables, as they are laid out in memory.
const (
	// GlobalVariable is 8be4df61-93ca-11d2-aa0d-00e098032b8c.
	GlobalVariable = "\x61\xdf\xe4\x8b\xca\x93\xd2\x11\xaa\x0d\x00\xe0\x98\x03\x2b\x8c"
	// ShimVariable is 605dab50-e046-4300-abb6-3dd810dd8b23.
	ShimVariable = "\x50\xab\x5d\x60\x46\xe0\x00\x43\xab\xb6\x3d\xd8\x10\xdd\x8b\x23"

	guidSize = 16
)

// EncodeVariable returns the UEFI_VARIABLE_DATA by which a variable is measured.
func EncodeVariable(guid, name string, value []byte) []byte {
	encoded := EncodeUTF16(name)
	data := binary.LittleEndian.AppendUint64([]byte(guid), uint64(len(encoded)/2))
	data = binary.LittleEndian.AppendUint64(data, uint64(len(value)))
	return slices.Concat(data, encoded, value)
}

// parseVariable reads a UEFI_VARIABLE_DATA. Old shims leave bytes after it.
func parseVariable(data []byte) (name string, value []byte, ok bool) {
	c := cursor{rest: data}
	c.take(guidSize)
	nameLength, valueLength := c.number(8), c.number(8)
	if nameLength > uint64(len(data)) {
		return "", nil, false
	}
	name, value = decodeUTF16(c.take(2*nameLength)), c.take(valueLength)
	return name, value, !c.cut
}

// EncodeUTF16 returns s as UEFI holds text, with no terminator.
func EncodeUTF16(s string) []byte {
	data := make([]byte, 0, 2*len(s))
	for _, unit := range utf16.Encode([]rune(s)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return data
}

// decodeUTF16 drops terminators at the end, and keeps any within.
func decodeUTF16(data []byte) string {
	units := make([]uint16, (len(data)+1)/2)
	for i, b := range data {
		units[i/2] |= uint16(b) << (i % 2 * 8)
	}
	return strings.TrimRight(string(utf16.Decode(units)), "\x00")
}

// plain reports whether s is printable ASCII.
func plain(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// imagePath returns the file's name in a UEFI_IMAGE_LOAD_EVENT, if it has one.
func imagePath(data []byte) string {
	const addressesAndLengths, nodeHeader, media, filePath = 32, 4, 4, 4
	var parts []string
	c := cursor{rest: data}
	for c.take(addressesAndLengths); !c.cut; {
		kind, subtype, size := c.number(1), c.number(1), c.number(2)
		// A size below the header's wraps around, and so ends the walk.
		if node := c.take(size - nodeHeader); kind == media && subtype == filePath && !c.cut {
			parts = append(parts, decodeUTF16(node))
		}
	}
	return strings.ReplaceAll(strings.Join(parts, `\`), `\\`, `\`)
}

// Describe returns what the event says of itself, as one clean line. No digest need bind it.
func (e *Event) Describe() string {
	const variableBoot, variableBoot2, bootDriver, runtimeDriver, tagHeader = 0x80000002, 0x8000000c, 0x80000004, 0x80000005, 8
	var description string
	switch e.Type {
	case VariableConfig, VariableAuthority, variableBoot, variableBoot2:
		description, _, _ = parseVariable(e.Data)
	case BootApplication, bootDriver, runtimeDriver:
		description = imagePath(e.Data)
	case EventTag:
		description = anyText(e.Data[min(tagHeader, len(e.Data)):])
	case NoAction:
		signature, _, _ := bytes.Cut(e.Data, []byte{0})
		description = anyText(signature)
	default:
		description = anyText(e.Data)
	}
	return text.Line(description, v1alpha1.MaxClaimName)
}

// anyText returns the text in data, which firmware writes in ASCII or UTF-16, or "" if it is binary.
func anyText(data []byte) string {
	if s := strings.Join(strings.Fields(string(bytes.TrimRight(data, "\x00"))), " "); plain(s) {
		return s
	}
	if s := decodeUTF16(data); plain(s) {
		return strings.TrimSpace(s)
	}
	return ""
}
