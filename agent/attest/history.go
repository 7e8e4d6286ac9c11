package attest

import (
	"bufio"
	"bytes"
	"crypto"
	"iter"
	"slices"

	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ima"
)

// history works out from the IMA log which values PCR 10 has had. It is asked only when PCR 10 moved
// both just before a quote and just after, and goes on from where it last was.
type history struct {
	log *securityfs.IMA
	// The log up to offset gives the values at in bank.
	bank   crypto.Hash
	offset int64
	at     []replay
}

// replay is PCR 10 in software, for a kernel that extends it with each entry's hash under by. Kernels
// before 5.8 use SHA-1 for every bank, and pad it with zeros.
type replay struct {
	by    crypto.Hash
	value []byte
}

func (r *replay) extend(bank crypto.Hash, entry *ima.Entry) {
	hash := bank.New()
	hash.Write(r.value)
	hash.Write(entry.Extend(r.by))
	hash.Write(make([]byte, bank.Size()-r.by.Size()))
	r.value = hash.Sum(nil)
}

// since is a tpm.History.
func (h *history) since(name v1alpha1.Bank, from []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if bank := name.Hash(); bank != h.bank {
			zero := make([]byte, bank.Size())
			h.bank, h.offset, h.at = bank, 0, []replay{{bank, zero}, {crypto.SHA1, zero}}
		}
		reached := func() bool {
			i := slices.IndexFunc(h.at, func(r replay) bool { return bytes.Equal(r.value, from) })
			if i >= 0 {
				h.at = h.at[i : i+1]
			}
			return i >= 0
		}
		// ahead runs on from the value from, and leaves h there for the next quote.
		var ahead *replay
		for entry, size := range h.entries() {
			if ahead == nil && reached() {
				ahead = new(h.at[0])
			}
			if ahead == nil {
				h.offset += size
			}
			if entry.PCR != ima.PCR {
				continue
			}
			if ahead == nil {
				for i := range h.at {
					h.at[i].extend(h.bank, entry)
				}
			} else if ahead.extend(h.bank, entry); !yield(ahead.value) {
				return
			}
		}
		if !reached() {
			// This is another boot's log, or none. Start again next time.
			h.bank = 0
		}
	}
}

// entries yields the entries from offset on, with their sizes, as far as they can be read.
func (h *history) entries() iter.Seq2[*ima.Entry, int64] {
	return func(yield func(*ima.Entry, int64) bool) {
		log, err := h.log.From(h.offset)
		if err != nil {
			return
		}
		window := bufio.NewReaderSize(log, 2*ima.MaxEntry)
		var encoded []byte
		for {
			// The window ends in the middle of an entry, or where the log does.
			data, _ := window.Peek(window.Size())
			whole := 0
			for entry, err := range ima.Entries(data) {
				if err != nil {
					break
				}
				encoded = entry.Append(encoded[:0])
				if whole += len(encoded); !yield(entry, int64(len(encoded))) {
					return
				}
			}
			if skipped, _ := window.Discard(whole); skipped == 0 {
				return
			}
		}
	}
}
