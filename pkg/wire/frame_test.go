package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

func frame(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func TestRoundTrip(t *testing.T) {
	for _, want := range []*wire.ToAggregator{
		{Changed: &struct{}{}},
		{Quote: &wire.Quote{Attest: []byte{1}, BootLog: bytes.Repeat([]byte{2}, wire.MaxBootLog), IMA: &wire.Measurements{}}},
	} {
		var conn bytes.Buffer
		if err := wire.Write(&conn, want); err != nil {
			t.Fatal(err)
		}
		got, err := wire.Read[wire.ToAggregator](&conn, wire.MaxMessage)
		if err != nil {
			t.Fatal(err)
		}
		if !cmp.Equal(got, want, cmp.Comparer(bytes.Equal)) {
			t.Error("the message changed on the way")
		}
	}
}

func TestReadRefuses(t *testing.T) {
	for name, tc := range map[string]struct {
		data []byte
		want reason.Code
	}{
		"too large":      {frame(make([]byte, wire.MaxHello+1)), reason.MessageTooLarge},
		"empty":          {frame(nil), reason.MessageMalformed},
		"trailing bytes": {frame([]byte{0xa0, 0}), reason.MessageMalformed},
		"too deep":       {frame(append([]byte("\xa1\x61x"), append(bytes.Repeat([]byte{0x81}, 100), 0)...)), reason.MessageMalformed},
		"a key twice":    {frame([]byte("\xa2\x63key\xa0\x63key\xa0")), reason.MessageMalformed},
	} {
		if _, err := wire.Read[wire.ToAggregator](bytes.NewReader(tc.data), wire.MaxHello); reason.Of(err) != tc.want {
			t.Errorf("%s: got %v, want %s", name, err, tc.want)
		}
	}
}

func TestReadSkipsUnknownFields(t *testing.T) {
	body, err := cbor.Marshal(map[string]map[string]string{"hello": {"node": "a", "later": "b"}})
	if err != nil {
		t.Fatal(err)
	}
	got, err := wire.Read[wire.ToAggregator](bytes.NewReader(frame(body)), wire.MaxHello)
	if err != nil || got.Hello.Node != "a" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestAHeaderAloneAllocatesLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := wire.Read[wire.ToAggregator](bytes.NewReader(binary.BigEndian.AppendUint32(nil, wire.MaxMessage)), wire.MaxMessage)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || spent > wire.MaxMessage/16 {
		t.Fatalf("got %v after allocating %d bytes", err, spent)
	}
}

func TestProofDependsOnTheBinding(t *testing.T) {
	secret := []byte("a secret that the TPM recovered.")
	a, b := wire.Binding{1}.Prove(secret), wire.Binding{2}.Prove(secret)
	if bytes.Equal(a, b) || bytes.Contains(a, secret) {
		t.Fatal("a proof can be used on another connection, or gives the secret away")
	}
}

func FuzzRead(f *testing.F) {
	var seed bytes.Buffer
	if err := wire.Write(&seed, &wire.ToAggregator{Hello: &wire.Hello{Node: "a"}, Quote: &wire.Quote{PCRs: []byte{1}}}); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes()[4:])
	f.Fuzz(func(t *testing.T, body []byte) {
		if m, err := wire.Read[wire.ToAggregator](bytes.NewReader(frame(body)), wire.MaxMessage); (m == nil) == (reason.Of(err) == "") {
			t.Fatalf("got %v, %v: neither a message nor a reason", m, err)
		}
	})
}
