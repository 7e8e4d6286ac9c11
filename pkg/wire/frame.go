package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/fxamacker/cbor/v2"

	"plinth.dev/plinth/pkg/reason"
)

// Limits, in bytes.
const (
	// MaxHello bounds the one message that is read before the caller is known.
	MaxHello = 16 << 10
	// MaxBootLog bounds a boot log. Real ones are below 200 kB.
	MaxBootLog = 2 << 20
	// MaxMeasurements bounds one part of the IMA log.
	MaxMeasurements = 1 << 20
	// MaxMessage bounds every other message.
	MaxMessage = 4 << 20
)

const headerSize = 4

var decoder = func() cbor.DecMode {
	mode, err := cbor.DecOptions{
		DupMapKey:         cbor.DupMapKeyEnforcedAPF,
		IndefLength:       cbor.IndefLengthForbidden,
		TagsMd:            cbor.TagsForbidden,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		// Text from firmware and sysfs need not be UTF-8; the receiver cleans what it keeps.
		UTF8:             cbor.UTF8DecodeInvalid,
		MaxNestedLevels:  12,
		MaxArrayElements: 1024,
		MaxMapPairs:      1024,
	}.DecMode()
	if err != nil {
		panic(err)
	}
	return mode
}()

// Message is a message in either direction.
type Message interface{ ToAggregator | ToAgent }

// Write sends one message in one call of w.Write: its length as four big-endian bytes, then its CBOR.
func Write[M Message](w io.Writer, message *M) error {
	frame := bytes.NewBuffer(make([]byte, headerSize, 256))
	// A message may hold a secret.
	defer func() { clear(frame.Bytes()) }()
	if err := cbor.MarshalToBuffer(message, frame); err != nil {
		return fmt.Errorf("encoding a message: %w", err)
	}
	size := frame.Len() - headerSize
	if size > MaxMessage {
		return tooLarge(int64(size), MaxMessage)
	}
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(size))
	_, err := w.Write(frame.Bytes())
	return err
}

// Read receives one message of at most limit bytes. Fields that it does not know are skipped, so that
// the two ends can be upgraded apart. Memory is spent as bytes arrive, not as the header claims.
func Read[M Message](r io.Reader, limit int) (*M, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > int64(limit) {
		return nil, tooLarge(size, limit)
	}
	body := bytes.NewBuffer(make([]byte, 0, min(size, MaxHello)+bytes.MinRead))
	defer func() { clear(body.Bytes()) }()
	if _, err := io.CopyN(body, r, size); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	message := new(M)
	if err := decoder.Unmarshal(body.Bytes(), message); err != nil {
		return nil, reason.Errorf(reason.MessageMalformed, "the message is not valid: %w", err)
	}
	return message, nil
}

func tooLarge(size int64, limit int) error {
	return reason.Errorf(reason.MessageTooLarge, "a message of %d bytes is past the limit of %d", size, limit)
}
