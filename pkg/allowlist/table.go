package allowlist

import (
	"crypto/sha256"
	"hash/maphash"
)

type digest256 = [sha256.Size]byte

// table is a set of SHA-256 digests, none of them zero, in one open-addressed array. A look-up in a large
// Go map misses the cache twice, which costs as much as replaying the entry; here it misses once.
type table struct {
	// slots has a power of two for its length, and zeros where it is free.
	slots []digest256
	used  int
}

var seed = maphash.MakeSeed()

// find returns the slot that holds digest, or the free one where it belongs.
func (t *table) find(digest *digest256) *digest256 {
	for i := maphash.Bytes(seed, digest[:]); ; i++ {
		if slot := &t.slots[i&uint64(len(t.slots)-1)]; *slot == *digest || *slot == (digest256{}) {
			return slot
		}
	}
}

func (t *table) has(digest *digest256) bool { return t.used > 0 && *t.find(digest) != digest256{} }

func (t *table) add(digest *digest256) {
	if 5*t.used >= 4*len(t.slots) {
		old := *t
		t.slots = make([]digest256, max(2*len(old.slots), 16))
		for kept := range old.all {
			*t.find(kept) = *kept
		}
	}
	if slot := t.find(digest); *slot != *digest {
		*slot = *digest
		t.used++
	}
}

func (t *table) all(yield func(*digest256) bool) {
	for i := range t.slots {
		if t.slots[i] != (digest256{}) && !yield(&t.slots[i]) {
			return
		}
	}
}
