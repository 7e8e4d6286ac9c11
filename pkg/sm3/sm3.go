// Package sm3 is the hash of GB/T 32905-2016, which TPMs made for China keep a PCR bank of. Plinth
// uses it only to show that bank's replay; no verdict rests on it.
package sm3

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Size is the length of a digest.
const Size = 32

const blockSize = 64

// Sum returns the digest of data.
func Sum(data []byte) (digest [Size]byte) {
	padded := slices.Concat(data, []byte{0x80}, make([]byte, (blockSize-(len(data)+9)%blockSize)%blockSize))
	padded = binary.BigEndian.AppendUint64(padded, uint64(len(data))*8)
	state := [8]uint32{0x7380166f, 0x4914b2b9, 0x172442d7, 0xda8a0600, 0xa96f30bc, 0x163138aa, 0xe38dee4d, 0xb0fb0e4e}
	for block := range slices.Chunk(padded, blockSize) {
		compress(&state, block)
	}
	for i, word := range state {
		binary.BigEndian.PutUint32(digest[4*i:], word)
	}
	return digest
}

// compress keeps the standard's names for its variables.
func compress(state *[8]uint32, block []byte) {
	rotate := bits.RotateLeft32
	var w [68]uint32
	for j := range 16 {
		w[j] = binary.BigEndian.Uint32(block[4*j:])
	}
	for j := 16; j < len(w); j++ {
		x := w[j-16] ^ w[j-9] ^ rotate(w[j-3], 15)
		w[j] = x ^ rotate(x, 15) ^ rotate(x, 23) ^ rotate(w[j-13], 7) ^ w[j-6]
	}
	a, b, c, d, e, f, g, h := state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]
	for j := range 64 {
		t, ff, gg := uint32(0x79cc4519), a^b^c, e^f^g
		if j >= 16 {
			t, ff, gg = 0x7a879d8a, a&b|a&c|b&c, e&f|^e&g
		}
		ss1 := rotate(rotate(a, 12)+e+rotate(t, j), 7)
		tt1 := ff + d + (ss1 ^ rotate(a, 12)) + (w[j] ^ w[j+4])
		tt2 := gg + h + ss1 + w[j]
		a, b, c, d = tt1, a, rotate(b, 9), c
		e, f, g, h = tt2^rotate(tt2, 9)^rotate(tt2, 17), e, rotate(f, 19), g
	}
	for i, word := range [8]uint32{a, b, c, d, e, f, g, h} {
		state[i] ^= word
	}
}
