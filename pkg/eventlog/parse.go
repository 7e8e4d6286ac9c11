package eventlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// Limits. Real logs have a few hundred events and up to three banks.
const (
	NumPCRs   = 24
	MaxSize   = wire.MaxBootLog
	MaxEvents = 16384
	maxBanks  = 16
)

const (
	specSignature     = "Spec ID Event03\x00"
	localitySignature = "StartupLocality\x00"
	hcrtmLocality     = 4
)

// Parse reads a log in the crypto-agile format or the older SHA-1 one. The Log points into data.
func Parse(data []byte) (*Log, error) {
	if len(data) > MaxSize {
		return nil, malformed(MaxSize, fmt.Errorf("it goes on past the limit of %d bytes", MaxSize))
	}
	// Some firmware hands over its whole buffer, with the unused part as it found it.
	end := len(data)
	for end > 0 && (data[end-1] == 0 || data[end-1] == 0xff) {
		end--
	}
	if end == 0 {
		return nil, malformed(0, errors.New("it is empty (securityfs gives its size as 0: copy it with cat)"))
	}

	log := &Log{Banks: []v1alpha1.Bank{v1alpha1.SHA1}, Events: make([]Event, 0, 128)}
	var banks []loggedBank
	for c := (cursor{rest: data}); len(data)-len(c.rest) < end; {
		e := Event{Offset: len(data) - len(c.rest)}
		if len(log.Events) == MaxEvents {
			return nil, malformed(e.Offset, fmt.Errorf("it goes on past the limit of %d events", MaxEvents))
		}
		err := c.event(&e, banks)
		if err == nil && e.Offset == 0 && e.Type == NoAction && bytes.HasPrefix(e.Data, []byte(specSignature)) {
			banks, err = parseSpec(e.Data)
			log.Banks = knownBanks(banks)
		}
		if err != nil && e.Offset == 0 {
			err = fmt.Errorf("%w; a boot log is the binary file /sys/kernel/security/tpm0/binary_bios_measurements", err)
		}
		if err != nil {
			return nil, malformed(e.Offset, fmt.Errorf("event %d: %w", len(log.Events), err))
		}
		log.Events = append(log.Events, e)
	}
	log.Locality = startupLocality(log.Events)
	return log, nil
}

func malformed(offset int, cause error) error {
	return reason.Errorf(reason.EventLogMalformed, "the boot log is malformed at offset %d: %w", offset, cause)
}

// cursor reads little-endian fields. Past the end it sets cut and returns zeros.
type cursor struct {
	rest []byte
	cut  bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.cut = nil, true
		return nil
	}
	field := c.rest[:n:n]
	c.rest = c.rest[n:]
	return field
}

func (c *cursor) number(size uint64) uint64 {
	var field [8]byte
	copy(field[:], c.take(size))
	return binary.LittleEndian.Uint64(field[:])
}

var errCut = errors.New("the log ends inside it")

// event reads a TCG_PCR_EVENT2, or a TCG_PCR_EVENT if no banks are given.
func (c *cursor) event(e *Event, banks []loggedBank) error {
	e.PCR, e.Type = uint32(c.number(4)), Type(c.number(4))
	// Windows logs events that extend nothing under PCR 0xFFFFFFFF.
	if !c.cut && e.Type != NoAction && e.PCR >= NumPCRs {
		return fmt.Errorf("it extends PCR %d, and a TPM has %d", e.PCR, NumPCRs)
	}
	if banks == nil {
		e.digests[algSHA1] = c.take(uint64(algorithms[algSHA1].size))
	} else if err := c.digests(e, banks); err != nil {
		return err
	}
	size := c.number(4)
	if c.cut {
		return errCut
	}
	if size > uint64(len(c.rest)) {
		return fmt.Errorf("it claims %d bytes of data, and the log ends after %d", size, len(c.rest))
	}
	e.Data = c.take(size)
	return nil
}

func (c *cursor) digests(e *Event, banks []loggedBank) error {
	count := c.number(4)
	if count > uint64(len(banks)) {
		return fmt.Errorf("it has %d digests, and the header lists %d banks", count, len(banks))
	}
	var seen [maxBanks]bool
	for range count {
		id := uint16(c.number(2))
		i := indexOfBank(banks, id)
		switch {
		case c.cut:
			return errCut
		case i < 0:
			return fmt.Errorf("it has a digest of algorithm %#04x, which the header does not list", id)
		case seen[i]:
			return fmt.Errorf("it has two digests of algorithm %#04x", id)
		}
		seen[i] = true
		if digest := c.take(banks[i].size); banks[i].algorithm != algUnknown {
			e.digests[banks[i].algorithm] = digest
		}
	}
	return nil
}

// loggedBank is a bank as the header gives it. Its size lets the parser step over one that it does not know.
type loggedBank struct {
	id        uint16
	size      uint64
	algorithm algorithm
}

func indexOfBank(banks []loggedBank, id uint16) int {
	return slices.IndexFunc(banks, func(b loggedBank) bool { return b.id == id })
}

// parseSpec reads the banks of a TCG_EfiSpecIdEvent. The vendor's data after them is of no use.
func parseSpec(data []byte) ([]loggedBank, error) {
	const classAndVersion = 8
	c := cursor{rest: data}
	c.take(uint64(len(specSignature) + classAndVersion))
	count := c.number(4)
	if count == 0 || count > maxBanks || 4*count > uint64(len(c.rest)) {
		return nil, fmt.Errorf("the header lists %d banks in %d bytes", count, len(c.rest))
	}
	var banks []loggedBank
	for range count {
		bank := loggedBank{id: uint16(c.number(2)), size: c.number(2)}
		for bank.algorithm < algUnknown && algorithms[bank.algorithm].id != bank.id {
			bank.algorithm++
		}
		if bank.algorithm != algUnknown && bank.size != uint64(algorithms[bank.algorithm].size) {
			return nil, fmt.Errorf("the header gives %s digests %d bytes", algorithms[bank.algorithm].bank, bank.size)
		}
		if indexOfBank(banks, bank.id) >= 0 {
			return nil, fmt.Errorf("the header lists algorithm %#04x twice", bank.id)
		}
		banks = append(banks, bank)
	}
	return banks, nil
}

func knownBanks(logged []loggedBank) (banks []v1alpha1.Bank) {
	for _, b := range logged {
		if b.algorithm != algUnknown {
			banks = append(banks, algorithms[b.algorithm].bank)
		}
	}
	return banks
}

// startupLocality may be lied to: a wrong one does not replay to the quote.
func startupLocality(events []Event) (locality byte) {
	for i := range events {
		e := &events[i]
		if e.PCR != 0 {
			continue
		}
		if rest, ok := bytes.CutPrefix(e.Data, []byte(localitySignature)); ok && e.Type == NoAction && len(rest) > 0 {
			return rest[0]
		}
		// Firmware that logs its H-CRTM may leave the locality unsaid.
		if e.Type == HCRTM {
			locality = hcrtmLocality
		}
	}
	return locality
}
