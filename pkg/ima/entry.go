// Package ima reads the kernel's IMA measurement log and replays it against PCR 10. A decoded entry
// proves nothing until a Replay has reached a quoted value with it.
package ima

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
)

// PCR is the register that IMA extends unless its policy names another.
const PCR = 10

// BootAggregate is the name of the entry with which each kernel opens the log.
const BootAggregate = "boot_aggregate"

// Template is the layout of an entry. No hash covers its name, so a node can pass one template off as
// another that has the same number of fields.
type Template string

// The templates that kernels use by default.
const (
	Original Template = "ima"
	NG       Template = "ima-ng"
	Sig      Template = "ima-sig"
	Buf      Template = "ima-buf"
)

// layout describes a template whose fields each follow their length. The first is a digest and the
// second a name.
type layout struct {
	template Template
	fields   int
	// signed is true if the third field is the file's security.ima attribute.
	signed bool
}

var layouts = []layout{
	{NG, 2, false}, {Sig, 3, true}, {Buf, 3, false},
	{"ima-ngv2", 2, false}, {"ima-sigv2", 3, true}, {"ima-modsig", 5, true}, {"evm-sig", 9, false},
}

func layoutOf(name []byte) *layout {
	for i := range layouts {
		if string(name) == string(layouts[i].template) {
			return &layouts[i]
		}
	}
	return nil
}

// originalName is the size to which the original template pads a name before it is hashed.
const originalName = 256

// Entry is one measurement. Its slices point into the log that it came from.
type Entry struct {
	PCR uint32
	// TemplateHash is the log's own word for the hash of Data. Only its being zero is believed.
	TemplateHash []byte
	Template     Template
	// Data is what the kernel hashed into the PCR. The fields below are parts of it.
	Data []byte

	// Algorithm is the kernel's name for the hash that made Digest, such as "sha256".
	Algorithm []byte
	Digest    []byte
	// Name is a file's path as the process that opened it saw it, with '_' for each space, or a buffer's label.
	Name []byte
	// Signature is the file's security.ima attribute, if it has a signature and the template shows it.
	Signature []byte
	// Buffer is what an ima-buf entry measured.
	Buffer []byte
}

var zeros [sha512.Size]byte

// IsZero reports whether a digest is all zeros, which is what the kernel logs when it has none.
func IsZero(digest []byte) bool {
	return len(digest) <= len(zeros) && bytes.Equal(digest, zeros[:len(digest)])
}

// Violation reports whether the kernel could not vouch for a file because it was open for writing
// while it was read. The PCR then covers nothing of the entry, not even its name.
func (e *Entry) Violation() bool { return IsZero(e.TemplateHash) }

// HoldsBuffer reports whether Digest is the hash of Buffer, which tells a buffer from a file whose
// template has been renamed.
func (e *Entry) HoldsBuffer() bool {
	hash := hashes[string(e.Algorithm)]
	return e.Template == Buf && hash != 0 && bytes.Equal(appendSum(nil, hash, e.Buffer), e.Digest)
}

// Extend returns the digest with which the kernel extended a bank for this entry.
func (e *Entry) Extend(bank crypto.Hash) []byte { return e.appendExtend(nil, bank, bank) }

// appendExtend appends the entry's hash under by, padded with zeros to the size of bank.
func (e *Entry) appendExtend(b []byte, bank, by crypto.Hash) []byte {
	if e.Violation() {
		for range by.Size() {
			b = append(b, 0xFF)
		}
	} else {
		b = appendSum(b, by, e.Data)
	}
	return append(b, zeros[:bank.Size()-by.Size()]...)
}

// hashes maps the kernel's names to the hashes that are also PCR banks.
var hashes = map[string]crypto.Hash{"sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512}

// appendSum calls each hash directly: going through hash.Hash would double the cost of an entry.
func appendSum(b []byte, hash crypto.Hash, data []byte) []byte {
	switch hash {
	case crypto.SHA1:
		sum := sha1.Sum(data)
		return append(b, sum[:]...)
	case crypto.SHA384:
		sum := sha512.Sum384(data)
		return append(b, sum[:]...)
	case crypto.SHA512:
		sum := sha512.Sum512(data)
		return append(b, sum[:]...)
	default:
		sum := sha256.Sum256(data)
		return append(b, sum[:]...)
	}
}

// NewFile returns the ima-sig entry that a kernel logs for an unsigned file with this content.
func NewFile(path string, content []byte) *Entry {
	return NewEntry(Sig, path, "sha256", appendSum(nil, crypto.SHA256, content), nil)
}

// NewEntry returns an entry as a kernel logs it. extra is the signature for Sig and the buffer for Buf.
func NewEntry(template Template, name, algorithm string, digest, extra []byte) *Entry {
	e := &Entry{PCR: PCR, Template: template, Algorithm: []byte(algorithm), Digest: digest}
	e.Name = bytes.ReplaceAll([]byte(name), []byte(" "), []byte("_"))
	switch template {
	case Original:
		e.Data = originalData(digest, e.Name)
	case Sig:
		e.Signature = extra
		e.Data = appendField(digestAndName(algorithm, digest, e.Name), extra)
	case Buf:
		e.Buffer = extra
		e.Data = appendField(digestAndName(algorithm, digest, e.Name), extra)
	default:
		e.Data = digestAndName(algorithm, digest, e.Name)
	}
	e.TemplateHash = appendSum(nil, crypto.SHA1, e.Data)
	return e
}

// NewViolation returns the entry that a kernel logs for a file that is read while open for writing.
func NewViolation(path string) *Entry {
	e := NewEntry(Sig, path, "sha256", make([]byte, sha256.Size), nil)
	e.TemplateHash = make([]byte, sha1.Size)
	return e
}

// Append appends the entry as binary_runtime_measurements holds it.
func (e *Entry) Append(log []byte) []byte {
	log = binary.LittleEndian.AppendUint32(log, e.PCR)
	log = append(log, e.TemplateHash...)
	log = appendField(log, []byte(e.Template))
	if e.Template == Original {
		return appendField(append(log, e.Digest...), e.Name)
	}
	return appendField(log, e.Data)
}

func appendField(b, field []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(b, uint32(len(field))), field...)
}

func digestAndName(algorithm string, digest, name []byte) []byte {
	data := appendField(nil, append([]byte(algorithm+":\x00"), digest...))
	return appendField(data, append(bytes.Clone(name), 0))
}

func originalData(digest, name []byte) []byte {
	data := make([]byte, sha1.Size+originalName)
	copy(data, digest)
	copy(data[sha1.Size:], name)
	return data
}
