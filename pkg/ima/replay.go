package ima

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/sha512"
	"errors"
	"slices"

	"plinth.dev/plinth/pkg/reason"
)

// register is a PCR in software.
type register struct {
	bank, by crypto.Hash
	size     int
	// state is the value, and then room for the digest that extends it.
	state [2 * sha512.Size]byte
}

// newRegister returns a reset PCR of bank, which entries extend with their hash under by.
func newRegister(bank, by crypto.Hash) *register {
	return &register{bank: bank, by: by, size: bank.Size()}
}

func (r *register) value() []byte { return r.state[:r.size] }

func (r *register) extend(e *Entry) {
	appendSum(r.state[:0], r.bank, e.appendExtend(r.value(), r.bank, r.by))
}

// Quote is what a TPM has signed.
type Quote struct {
	Bank  crypto.Hash
	PCR10 []byte
	// Boot holds PCRs from 0 up, of each bank that was quoted. The kernel may have used another bank
	// than Bank for its boot aggregate.
	Boot map[crypto.Hash][][]byte
}

// Replay follows one boot's binary log, quote after quote, and keeps none of it. The log is read after
// the quote and may run ahead of it, so each round ends with the entry that reaches the quoted value;
// the rest is read again in the next. After an error the Replay is spent.
type Replay struct {
	// TryPadded also accepts a kernel that extends the bank with SHA-1 digests padded with zeros, as
	// those before 5.8 do. It doubles the cost of the first round. Set it before Begin.
	TryPadded bool

	quote Quote
	// candidates are the ways in which the kernel may extend the bank; one, once a quote has been reached.
	candidates []*register
	reached    bool
	offset     int64
	opened     bool
	// partial is the start of an entry that the last part cut.
	partial []byte
	entry   Entry
}

// Offset returns the length of the log that has been replayed, where the next round must start.
func (r *Replay) Offset() int64 { return r.offset }

// Padded reports whether the quotes were reached with SHA-1 digests in a bank of another hash.
func (r *Replay) Padded() bool { return r.reached && r.candidates[0].by != r.candidates[0].bank }

// Begin starts a round.
func (r *Replay) Begin(q Quote) {
	if r.offset == 0 {
		r.candidates = []*register{newRegister(q.Bank, q.Bank)}
		if r.TryPadded && q.Bank != crypto.SHA1 {
			r.candidates = append(r.candidates, newRegister(q.Bank, crypto.SHA1))
		}
	}
	r.quote, r.partial, r.reached = q, nil, false
	// A PCR that was never extended says nothing of how it would be.
	if r.opened {
		r.compare()
	}
}

func (r *Replay) compare() {
	for i, c := range r.candidates {
		if bytes.Equal(c.value(), r.quote.PCR10) {
			r.candidates, r.reached = r.candidates[i:i+1], true
			return
		}
	}
}

// Feed replays the next part of the log, cut anywhere, and shows visit each measurement of PCR 10 but
// the boot aggregate. What visit saw is proved only when End returns nil. Errors are *reason.Error.
func (r *Replay) Feed(part []byte, visit func(*Entry)) error {
	// The entry points into the part, which must not outlive this call.
	defer func() { r.entry = Entry{} }()
	for len(part) > 0 && !r.reached {
		held := len(r.partial)
		data := part
		if held > 0 {
			// Most entries are short, so copy little at first, and then twice as much each time.
			r.partial = append(r.partial, part[:min(len(part), max(held, 512))]...)
			data = r.partial
		}
		n, err := r.entry.decode(data, sha1.Size)
		if err != nil {
			if !errors.Is(err, errCut) {
				return reason.Errorf(reason.IMALogMalformed, "the IMA log's entry at offset %d: %w", r.offset, err)
			}
			part = part[len(data)-held:]
			if held == 0 {
				r.partial = bytes.Clone(data)
			}
			continue
		}
		part, r.partial = part[n-held:], nil
		if r.offset += int64(n); r.offset > MaxLog {
			return reason.Errorf(reason.IMALogMalformed, "the IMA log is larger than the limit of %d MiB", MaxLog>>20)
		}
		if err := r.step(&r.entry, visit); err != nil {
			return err
		}
	}
	return nil
}

func (r *Replay) step(e *Entry, visit func(*Entry)) error {
	// No hash covers the index, but an entry that lies about it is missed from PCR 10, or added to it.
	if e.PCR != PCR {
		return nil
	}
	aggregate := string(e.Name) == BootAggregate && !e.Violation()
	switch {
	case !r.opened && !aggregate:
		return reason.Errorf(reason.BootAggregate, "the IMA log does not start with %s, so nothing ties it to this boot", BootAggregate)
	case !r.opened:
		if err := r.checkAggregate(e); err != nil {
			return err
		}
		r.opened = true
	case aggregate:
		return reason.Errorf(reason.Kexec, "the IMA log has a second %s: the node started another kernel with kexec, which the boot log does not describe; reboot it", BootAggregate)
	default:
		visit(e)
	}
	for _, c := range r.candidates {
		c.extend(e)
	}
	r.compare()
	return nil
}

// checkAggregate ties the log to the boot. Kernels before 5.8, and all that use SHA-1 for it, hash
// PCRs 0 to 7; the others 0 to 9.
func (r *Replay) checkAggregate(e *Entry) error {
	if IsZero(e.Digest) {
		return reason.Errorf(reason.BootAggregate, "%s is zero: IMA started before the TPM's driver, which must be built into the kernel", BootAggregate)
	}
	hash := hashes[string(e.Algorithm)]
	pcrs := r.quote.Boot[hash]
	if len(pcrs) < 8 {
		return reason.Errorf(reason.BootAggregate, "%s is a %.20q digest, and the quote has no such bank to check it against", BootAggregate, e.Algorithm)
	}
	for _, count := range []int{8, 10} {
		if count <= len(pcrs) && bytes.Equal(e.Digest, appendSum(nil, hash, slices.Concat(pcrs[:count]...))) {
			return nil
		}
	}
	return reason.Errorf(reason.BootAggregate, "%s is not the hash of the quoted PCRs 0 to 7, nor of 0 to 9: the IMA log is from another boot, or one of them was extended after the kernel started", BootAggregate)
}

// End ends a round. It fails unless the log has reached the quoted value.
func (r *Replay) End() error {
	switch {
	case r.reached:
		return nil
	case len(r.partial) > 0:
		return reason.Errorf(reason.IMALogMalformed, "the IMA log's entry at offset %d: %w", r.offset, errCut)
	case IsZero(r.quote.PCR10) && r.offset == 0:
		return reason.Errorf(reason.NoIMALog, "the IMA log is empty and PCR 10 was never extended: the kernel has no IMA")
	}
	return reason.Errorf(reason.IMALogMismatch, "no prefix of the IMA log's %d bytes replays to the quoted PCR 10", r.offset)
}
