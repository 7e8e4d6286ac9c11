package ima

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
)

// Limits, in bytes.
const (
	// MaxEntry bounds one entry's data. The largest that kernels write hold a certificate or a file's attributes.
	MaxEntry = 256 << 10
	// MaxLog bounds a log: some eight million entries.
	MaxLog = 1 << 30

	maxTemplateName = 255
	// maxEncoded is more than any entry takes in a log.
	maxEncoded = MaxEntry + 512
)

// errCut means that the bytes end inside an entry, which more of them may mend.
var errCut = errors.New("the log ends in the middle of an entry")

var sha1Name = []byte("sha1")

// Entries yields the entries of binary_runtime_measurements, or an error that names the offset.
// The entry is reused from one step to the next.
func Entries(log []byte) iter.Seq2[*Entry, error] { return binaryEntries(log, sha1.Size) }

func binaryEntries(log []byte, hashSize int) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		var e Entry
		for offset := 0; offset < len(log); {
			n, err := e.decode(log[offset:], hashSize)
			if err != nil {
				yield(nil, fmt.Errorf("entry at offset %d: %w", offset, err))
				return
			}
			if !yield(&e, nil) {
				return
			}
			offset += n
		}
	}
}

// decode reads the entry at the start of b and returns its length.
func (e *Entry) decode(b []byte, hashSize int) (int, error) {
	if len(b) < 4+hashSize {
		return 0, errCut
	}
	*e = Entry{PCR: binary.LittleEndian.Uint32(b), TemplateHash: b[4 : 4+hashSize]}
	// An IMA policy can name any PCR below 64.
	if e.PCR >= 64 {
		return 0, fmt.Errorf("there is no PCR %d", e.PCR)
	}
	name, rest, err := field(b[4+hashSize:], maxTemplateName, "template name")
	if err != nil {
		return 0, err
	}
	if string(name) == string(Original) {
		rest, err = e.decodeOriginal(rest)
		return len(b) - len(rest), err
	}
	l := layoutOf(name)
	if l == nil {
		return 0, fmt.Errorf("template %.40q is not supported", name)
	}
	if e.Data, rest, err = field(rest, MaxEntry, "template data"); err != nil {
		return 0, err
	}
	return len(b) - len(rest), e.split(l)
}

// field cuts a length and that many bytes from the start of b.
func field(b []byte, limit uint32, what string) (value, rest []byte, err error) {
	if len(b) < 4 {
		return nil, nil, errCut
	}
	n := binary.LittleEndian.Uint32(b)
	if n > limit {
		return nil, nil, fmt.Errorf("the %s claims %d bytes, over the limit of %d", what, n, limit)
	}
	if len(b)-4 < int(n) {
		return nil, nil, errCut
	}
	return b[4 : 4+n], b[4+n:], nil
}

func (e *Entry) decodeOriginal(b []byte) (rest []byte, err error) {
	if len(b) < sha1.Size {
		return nil, errCut
	}
	e.Template, e.Algorithm, e.Digest = Original, sha1Name, b[:sha1.Size]
	if e.Name, rest, err = field(b[sha1.Size:], originalName-1, "name"); err != nil {
		return nil, err
	}
	// Otherwise the data of another template, whose lengths hold zeros, could pass for a digest and a name.
	if bytes.IndexByte(e.Name, 0) >= 0 {
		return nil, errors.New("the name holds a zero byte")
	}
	e.Data = originalData(e.Digest, e.Name)
	return rest, nil
}

// split finds the fields in Data. They must fill it, so that it can be read in only one way.
func (e *Entry) split(l *layout) error {
	e.Template = l.template
	var fields [3][]byte
	rest := e.Data
	for i := range l.fields {
		value, after, err := field(rest, MaxEntry, "field")
		if err != nil {
			return fmt.Errorf("field %d of template %s runs past the entry's end", i+1, l.template)
		}
		if i < len(fields) {
			fields[i] = value
		}
		rest = after
	}
	if len(rest) > 0 {
		return fmt.Errorf("%d bytes follow the last field of template %s", len(rest), l.template)
	}

	end := bytes.IndexByte(fields[0], 0)
	if end < 2 || fields[0][end-1] != ':' {
		return errors.New("the digest does not name its algorithm")
	}
	// The v2 templates put "ima:" or "verity:" before the algorithm.
	e.Algorithm, e.Digest = bytes.TrimPrefix(fields[0][:end-1], []byte("ima:")), fields[0][end+1:]
	if len(e.Digest) == 0 || len(e.Digest) > len(zeros) {
		return fmt.Errorf("no hash gives a digest of %d bytes", len(e.Digest))
	}
	end = bytes.IndexByte(fields[1], 0)
	if end < 0 || end != len(fields[1])-1 {
		return errors.New("the name does not end at its zero byte")
	}
	e.Name = fields[1][:end]
	if l.signed {
		e.Signature = fields[2]
	} else if l.template == Buf {
		e.Buffer = fields[2]
	}
	return nil
}
