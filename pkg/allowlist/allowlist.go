// Package allowlist holds what admits a measured file: digests, signing keys and exclusions. It reads
// them from checksum files and Keylime runtime policies, and stores lists of any size in ConfigMaps.
package allowlist

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"plinth.dev/plinth/pkg/ima"
)

// Limits.
const (
	// MaxDigests bounds a List.
	MaxDigests = 2_000_000
	// MaxFile bounds one file that is read into it, in bytes.
	MaxFile = 512 << 20
)

// List is a set of digests, and what else a Keylime policy says. The zero value is empty. Once filled,
// it is safe for concurrent reading.
type List struct {
	// sha256 is apart because nearly every digest is one.
	sha256 table
	others map[string]struct{}

	// Keys are the keys whose signatures admit a file.
	Keys []Key
	// Excludes are regular expressions. A name that starts with a match is not judged.
	Excludes []string
	// IgnoredKeyrings names the kernel keyrings whose keys are not judged; "*" is all.
	IgnoredKeyrings []string
}

// Len returns the number of digests.
func (l *List) Len() int { return l.sha256.used + len(l.others) }

// Empty reports whether the list admits nothing at all.
func (l *List) Empty() bool { return l.Len()+len(l.Keys)+len(l.Excludes) == 0 }

// Has reports whether digest is listed.
func (l *List) Has(digest []byte) bool {
	if len(digest) == sha256.Size {
		return l.sha256.has((*digest256)(digest))
	}
	_, ok := l.others[string(digest)]
	return ok
}

// Add lists a digest.
func (l *List) Add(digest []byte) error {
	if l.others == nil {
		l.others = map[string]struct{}{}
	}
	switch size := len(digest); {
	case size != sha1.Size && size != sha256.Size && size != sha512.Size384 && size != sha512.Size:
		return fmt.Errorf("a digest of %d hex digits is not SHA-1, SHA-256, SHA-384 or SHA-512", 2*size)
	case l.Len() >= MaxDigests && !l.Has(digest):
		return fmt.Errorf("there are more digests than the limit of %d", MaxDigests)
	case ima.IsZero(digest):
		// The kernel logs this for any file that it cannot hash, so a list made from a log may have it.
	case size == sha256.Size:
		l.sha256.add((*digest256)(digest))
	default:
		l.others[string(digest)] = struct{}{}
	}
	return nil
}

// AddHex lists a digest in hex of either case, which may follow "0x" or a name such as "sha256:".
func (l *List) AddHex(digest []byte) error {
	digits := digest[bytes.IndexByte(digest, ':')+1:]
	if len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x' {
		digits = digits[2:]
	}
	var room [sha512.Size]byte
	raw, err := hex.AppendDecode(room[:0], digits[:min(len(digits), 4*sha512.Size)])
	if err != nil {
		return fmt.Errorf("%.80q is not a digest in hex", digest)
	}
	return l.Add(raw)
}

// Digests yields the digests in no order. They must not be changed.
func (l *List) Digests() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for digest := range l.sha256.all {
			if !yield(digest[:]) {
				return
			}
		}
		for digest := range l.others {
			if !yield([]byte(digest)) {
				return
			}
		}
	}
}

// Read adds what a file holds: the output of sha256sum and its kin, or a Keylime runtime policy.
func (l *List) Read(file []byte) error {
	if len(file) > MaxFile {
		return fmt.Errorf("it is larger than the limit of %d MiB", MaxFile>>20)
	}
	file, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), file)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(bytes.TrimSpace(file), []byte("{")) {
		return l.readKeylime(file)
	}
	number := 0
	for line := range bytes.Lines(file) {
		number++
		line = bytes.TrimSpace(line)
		// Otherwise all but the first digest of such a file would pass for a name.
		if bytes.IndexByte(line, '\r') >= 0 {
			return fmt.Errorf("line %d holds a carriage return: end lines with LF or CRLF", number)
		}
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		if err := l.AddHex(digestOf(line)); err != nil {
			return fmt.Errorf("line %d: %w; a line holds a digest and then a name, as sha256sum prints them, or starts with #", number, err)
		}
	}
	return nil
}

// digestOf picks the digest from "DIGEST  NAME" or, as sha256sum --tag prints, "SHA256 (NAME) = DIGEST".
func digestOf(line []byte) []byte {
	// sha256sum starts a line with a backslash if it had to escape the name.
	line = bytes.TrimPrefix(line, []byte(`\`))
	if i := bytes.LastIndex(line, []byte("= ")); i >= 0 && bytes.HasPrefix(line, []byte("SHA")) {
		return line[i+2:]
	}
	if i := bytes.IndexAny(line, " \t"); i >= 0 {
		return line[:i]
	}
	return line
}

// union returns the strings of both, in order and each once.
func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
