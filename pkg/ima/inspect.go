package ima

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read yields the entries of a saved log in any form that securityfs offers: binary or text, with the
// template hashes of any bank.
func Read(log []byte) iter.Seq2[*Entry, error] {
	// A binary log starts with a small PCR number in four bytes.
	if len(log) < 4 || log[2] != 0 || log[3] != 0 {
		// With a byte order mark the decoder replaces what is invalid; it has no errors.
		text, _, _ := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), log)
		return asciiEntries(text)
	}
	for _, hash := range hashes {
		if _, err := new(Entry).decode(log, hash.Size()); err == nil && hash != crypto.SHA1 {
			return binaryEntries(log, hash.Size())
		}
	}
	return binaryEntries(log, sha1.Size)
}

func hashOfSize(size int) crypto.Hash {
	for _, hash := range hashes {
		if hash.Size() == size {
			return hash
		}
	}
	return 0
}

// Summary describes a saved log. Nothing in it is proved until PCR10 is compared with a quote.
type Summary struct {
	Entries    int `json:"entries"`
	Violations int `json:"violations"`
	// Signed counts the entries that carry a signature, good or bad.
	Signed int `json:"signed"`
	// OtherPCRs counts the entries that the kernel's policy sent to another PCR than 10.
	OtherPCRs int              `json:"otherPCRs"`
	Templates map[Template]int `json:"templates"`
	// BootAggregate is the digest of the entry that opens the log, as "algorithm:hex".
	BootAggregate string `json:"bootAggregate,omitempty"`
	// PCR10 is what the log replays to, by bank.
	PCR10 map[string]string `json:"pcr10"`
	// PaddedPCR10 is the same for a kernel that extends every bank with SHA-1 digests, as those before 5.8 do.
	PaddedPCR10 map[string]string `json:"paddedPCR10"`
	// Altered counts the entries whose template hash is not the hash of their data.
	Altered int `json:"altered"`
	// FirstAltered is the number of the first of them, from 1.
	FirstAltered int `json:"firstAltered,omitempty"`
	// Cut is set if the log ends inside an entry, and says where. The rest is about the whole ones before it.
	Cut string `json:"cut,omitempty"`
	// Measurements has every entry, if they were asked for.
	Measurements []Measurement `json:"measurements,omitempty"`
}

// Measurement is one entry, for people.
type Measurement struct {
	Name string `json:"name"`
	// Digest is "algorithm:hex", and empty for a violation.
	Digest string `json:"digest,omitempty"`
}

func measurementOf(e *Entry) Measurement {
	m := Measurement{Name: string(e.Name)}
	if !e.Violation() {
		m.Digest = fmt.Sprintf("%s:%x", e.Algorithm, e.Digest)
	}
	return m
}

// Inspect reads a saved log, binary or text, and replays it in every bank. list asks for Measurements.
func Inspect(log []byte, list bool) (*Summary, error) {
	if len(log) > MaxLog {
		return nil, fmt.Errorf("the log is larger than the limit of %d MiB", MaxLog>>20)
	}
	s := &Summary{Templates: map[Template]int{}, PCR10: map[string]string{}, PaddedPCR10: map[string]string{}}
	type replayed struct {
		name string
		into map[string]string
		*register
	}
	var banks []replayed
	for name, hash := range hashes {
		banks = append(banks, replayed{name, s.PCR10, newRegister(hash, hash)})
		if hash != crypto.SHA1 {
			banks = append(banks, replayed{name, s.PaddedPCR10, newRegister(hash, crypto.SHA1)})
		}
	}
	for e, err := range Read(log) {
		if errors.Is(err, errCut) && s.Entries > 0 {
			s.Cut = err.Error()
			break
		} else if err != nil {
			return nil, err
		}
		if s.count(e); list {
			s.Measurements = append(s.Measurements, measurementOf(e))
		}
		if e.PCR == PCR {
			for _, bank := range banks {
				bank.extend(e)
			}
		}
	}
	if s.Entries == 0 {
		return nil, errors.New("the log is empty: securityfs files report a size of 0, so copy them with cat")
	}
	for _, bank := range banks {
		bank.into[bank.name] = hex.EncodeToString(bank.value())
	}
	return s, nil
}

func (s *Summary) count(e *Entry) {
	s.Entries++
	s.Templates[e.Template]++
	if e.PCR != PCR {
		s.OtherPCRs++
	}
	if len(e.Signature) > 0 {
		s.Signed++
	}
	if s.Entries == 1 && string(e.Name) == BootAggregate {
		s.BootAggregate = measurementOf(e).Digest
	}
	if e.Violation() {
		s.Violations++
	} else if !bytes.Equal(e.TemplateHash, e.Extend(hashOfSize(len(e.TemplateHash)))) {
		if s.Altered++; s.Altered == 1 {
			s.FirstAltered = s.Entries
		}
	}
}
