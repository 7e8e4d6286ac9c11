package ima

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strconv"
)

// asciiEntries yields the entries of ascii_runtime_measurements, with Data as the kernel hashed it.
func asciiEntries(log []byte) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		number, offset := 0, 0
		for line := range bytes.Lines(log) {
			number++
			if len(bytes.TrimSpace(line)) > 0 {
				e, err := parseLine(line)
				if err != nil {
					yield(nil, fmt.Errorf("line %d (offset %d): %w", number, offset, err))
					return
				}
				if !yield(e, nil) {
					return
				}
			}
			offset += len(line)
		}
	}
}

func parseLine(line []byte) (*Entry, error) {
	if len(line) > 2*maxEncoded {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", 2*maxEncoded)
	}
	// Only a space parts columns. The kernel keeps spaces out of names, but not tabs.
	columns := bytes.FieldsFunc(bytes.TrimRight(line, "\r\n"), func(r rune) bool { return r == ' ' })
	if len(columns) < 5 {
		return nil, errors.New("want a PCR, a template hash, a template, a digest and a name")
	}
	pcr, err := strconv.ParseUint(string(columns[0]), 10, 6)
	if err != nil {
		return nil, fmt.Errorf("%.40q is not a PCR", columns[0])
	}
	e := &Entry{PCR: uint32(pcr)}
	if e.TemplateHash, err = unhex(columns[1], "template hash"); err != nil {
		return nil, err
	}
	if hashOfSize(len(e.TemplateHash)) == 0 {
		return nil, fmt.Errorf("no bank has a template hash of %d bytes", len(e.TemplateHash))
	}
	if string(columns[2]) == string(Original) {
		return e, e.parseOriginal(columns[3], bytes.Join(columns[4:], []byte(" ")))
	}
	l := layoutOf(columns[2])
	if l == nil || l.template == "evm-sig" {
		return nil, fmt.Errorf("template %.40q is not supported in a text log", columns[2])
	}
	return e, e.parseFields(l, columns[3:])
}

func (e *Entry) parseOriginal(digest, name []byte) error {
	raw, err := unhex(digest, "digest")
	if err != nil {
		return err
	}
	if len(raw) != sha1.Size {
		return fmt.Errorf("template ima has a digest of %d bytes, not %d", sha1.Size, len(raw))
	}
	_, err = e.decodeOriginal(appendField(raw, name))
	return err
}

func (e *Entry) parseFields(l *layout, columns [][]byte) error {
	if len(columns) > l.fields {
		return fmt.Errorf("template %s has %d fields, not %d", l.template, l.fields, len(columns))
	}
	// An empty field leaves no column. The two that describe a module's appended signature come last.
	fields := make([][]byte, l.fields)
	copy(fields, columns)
	if l.template == "ima-modsig" && len(columns) == 4 {
		fields[2], fields[3], fields[4] = nil, columns[2], columns[3]
	}
	for i, column := range fields {
		if i == 1 {
			e.Data = appendField(e.Data, append(bytes.Clone(column), 0))
			continue
		}
		var value []byte
		colon := bytes.LastIndexByte(column, ':')
		if colon >= 0 {
			value = append(bytes.ToLower(column[:colon+1]), 0)
		}
		raw, err := unhex(column[colon+1:], "field")
		if err != nil {
			return err
		}
		e.Data = appendField(e.Data, append(value, raw...))
	}
	return e.split(l)
}

func unhex(column []byte, what string) ([]byte, error) {
	raw, err := hex.AppendDecode(nil, bytes.TrimPrefix(column, []byte("0x")))
	if err != nil {
		return nil, fmt.Errorf("the %s %.70q is not hex", what, column)
	}
	return raw, nil
}
