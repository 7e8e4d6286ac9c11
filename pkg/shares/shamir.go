package shares

import (
	"crypto/subtle"
	"iter"
	"slices"
)

// Subsets yields every choice of size shares. All choices among the first n come before any that has the
// next share, so one wrong share costs at most size+1 tries.
func (s Set) Subsets(size int) iter.Seq[Set] {
	return func(yield func(Set) bool) {
		if size == 0 {
			yield(nil)
			return
		}
		for last := size - 1; last < len(s); last++ {
			for rest := range s[:last].Subsets(size - 1) {
				if !yield(append(slices.Clip(rest), s[last])) {
					return
				}
			}
		}
	}
}

// Without returns the shares that other does not have.
func (s Set) Without(other Set) Set {
	return slices.DeleteFunc(slices.Clone(s), func(share Share) bool {
		return slices.ContainsFunc(other, func(o Share) bool { return slices.Equal(o.Key, share.Key) })
	})
}

// Predicts reports whether share lies on the polynomials through s, which holds exactly the threshold.
// It does so only if all come from one split. The key itself is never computed.
//
// Vault splits each byte of the key over GF(2^8) with AES's polynomial, and ends a share with its x.
func (s Set) Predicts(share Share) bool {
	if slices.ContainsFunc(append(Set{share}, s...), func(s Share) bool { return len(s.Key) != shareSize }) {
		return false
	}
	var predicted [keySize]byte
	for i, known := range s {
		above, below := byte(1), byte(1)
		for j, other := range s {
			if i != j {
				above = multiply(above, share.Key[keySize]^other.Key[keySize])
				below = multiply(below, known.Key[keySize]^other.Key[keySize])
			}
		}
		weight := multiply(above, inverse(below))
		for b := range predicted {
			predicted[b] ^= multiply(weight, known.Key[b])
		}
	}
	return subtle.ConstantTimeCompare(predicted[:], share.Key[:keySize]) == 1
}

// multiply takes the same time for any input.
func multiply(a, b byte) (product byte) {
	for range 8 {
		product ^= a & -(b & 1)
		a = a<<1 ^ 0x1b&-(a>>7)
		b >>= 1
	}
	return product
}

// inverse returns a^254.
func inverse(a byte) byte {
	result := byte(1)
	for range 7 {
		a = multiply(a, a)
		result = multiply(result, a)
	}
	return result
}
