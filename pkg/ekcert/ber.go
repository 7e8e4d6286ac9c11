package ekcert

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const (
	tagBoolean    = 0x01
	tagInteger    = 0x02
	tagNull       = 0x05
	tagUTF8       = 0x0c
	tagPrintable  = 0x13
	tagSequence   = 0x30
	tagSet        = 0x31
	tagVersion    = 0xa0
	tagExtensions = 0xa3
	tagDirectory  = 0xa4
	constructed   = 0x20

	maxDepth = 12
)

// element is an ASN.1 value. Go's decoders take only DER, and TPM makers have not always written that.
type element struct {
	tag     byte
	raw     []byte
	content []byte
	// children stands for content in a constructed element that readTree returned.
	children []element
}

// readElement accepts a length in more bytes than it needs.
func readElement(data []byte) (e element, rest []byte, err error) {
	if len(data) < 2 {
		return e, nil, errors.New("it ends inside an ASN.1 header")
	}
	header, size := 2, uint64(data[1])
	if size >= 0x80 {
		if header += int(size - 0x80); header == 2 || header > 6 || header > len(data) {
			return e, nil, errors.New("it has an ASN.1 length that is cut, indefinite or too long")
		}
		size = 0
		for _, b := range data[2:header] {
			size = size<<8 | uint64(b)
		}
	}
	if size > uint64(len(data)-header) {
		return e, nil, fmt.Errorf("it is cut: it claims %d bytes and has %d", size, len(data)-header)
	}
	end := header + int(size)
	return element{tag: data[0], raw: data[:end:end], content: data[header:end:end]}, data[end:], nil
}

// readTree reads data, which must be one element, and all that is nested in it.
func readTree(data []byte) (element, bool) {
	e, rest, err := readElement(data)
	ok := err == nil && len(rest) == 0 && e.expand(maxDepth)
	return e, ok
}

func (e *element) expand(depth int) bool {
	for rest := e.content; e.tag&constructed != 0 && len(rest) > 0; {
		child, after, err := readElement(rest)
		if err != nil || depth == 0 || !child.expand(depth-1) {
			return false
		}
		e.children, rest = append(e.children, child), after
	}
	return true
}

// der encodes the element in the one way that DER allows.
func (e element) der() []byte {
	content := e.content
	switch {
	case e.tag&constructed != 0:
		children := make([][]byte, len(e.children))
		for i, child := range e.children {
			children[i] = child.der()
		}
		if e.tag == tagSet {
			slices.SortFunc(children, slices.Compare)
		}
		content = slices.Concat(children...)
	case e.tag == tagBoolean && len(content) == 1 && content[0] != 0:
		content = []byte{0xff}
	case e.tag == tagInteger:
		for len(content) > 1 && content[0] == 0 && content[1] < 0x80 {
			content = content[1:]
		}
	}
	var b cryptobyte.Builder
	b.AddASN1(asn1.Tag(e.tag), func(b *cryptobyte.Builder) { b.AddBytes(content) })
	// The builder fails only on a tag of several bytes. No certificate has one, and nil will not parse.
	der, _ := b.Bytes()
	return der
}

// walk calls visit on e and all that is nested in it.
func (e *element) walk(visit func(*element)) {
	visit(e)
	for i := range e.children {
		e.children[i].walk(visit)
	}
}
