package ima_test

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

func quoteOf(boot sampleboot.Boot) ima.Quote {
	var pcrs [][]byte
	for _, value := range boot.PCRs() {
		raw, _ := hex.DecodeString(value)
		pcrs = append(pcrs, raw)
	}
	return ima.Quote{Bank: crypto.SHA256, PCR10: pcrs[10], Boot: map[crypto.Hash][][]byte{crypto.SHA256: pcrs}}
}

func sum(hash crypto.Hash, parts ...[]byte) []byte {
	h := hash.New()
	h.Write(slices.Concat(parts...))
	return h.Sum(nil)
}

// measure extends a quote and a log as a kernel would.
func measure(q ima.Quote, log []byte, entries ...*ima.Entry) (ima.Quote, []byte) {
	log = bytes.Clone(log)
	for _, e := range entries {
		log, q.PCR10 = e.Append(log), sum(q.Bank, q.PCR10, e.Extend(q.Bank))
	}
	return q, log
}

// round feeds what r has not read of log in parts of size bytes, and returns the names that it saw.
func round(r *ima.Replay, q ima.Quote, log []byte, size int) ([]string, error) {
	var names []string
	r.Begin(q)
	for part := range slices.Chunk(log[r.Offset():], size) {
		if err := r.Feed(part, func(e *ima.Entry) { names = append(names, string(e.Name)) }); err != nil {
			return nil, err
		}
	}
	return names, r.End()
}

func TestRecordedLogsReplayHoweverTheyAreCut(t *testing.T) {
	for _, boot := range sampleboot.All {
		long := ima.NewEntry(ima.Buf, "long", "sha256", make([]byte, 32), make([]byte, 5000))
		q, log := measure(quoteOf(boot), boot.IMA(), long, ima.NewFile("/last", nil))
		for size := 1; size < 800; size++ {
			names, err := round(new(ima.Replay), q, log, size)
			if err != nil || len(names) != 8 || names[0] != "/init" || names[7] != "/last" {
				t.Fatalf("%s in parts of %d: %q, %v", boot, size, names, err)
			}
		}
	}
}

func TestLogMayRunAheadOfTheQuote(t *testing.T) {
	first, log := quoteOf(sampleboot.Good), sampleboot.Good.IMA()
	second, longer := measure(first, log, ima.NewFile("/late", nil))
	var r ima.Replay
	for i, step := range []struct {
		quote       ima.Quote
		log         []byte
		seen, until int
	}{
		{first, longer[:len(longer)-5], 6, len(log)},
		{first, longer, 0, len(log)},
		{second, longer, 1, len(longer)},
		{second, longer, 0, len(longer)},
	} {
		names, err := round(&r, step.quote, step.log, 100)
		if err != nil || len(names) != step.seen || r.Offset() != int64(step.until) {
			t.Fatalf("round %d saw %q and reached offset %d: %v", i, names, r.Offset(), err)
		}
	}
	if _, err := round(&r, first, longer, 100); reason.Of(err) != reason.IMALogMismatch {
		t.Errorf("an older PCR 10 gave %v", err)
	}
}

func TestFalseLogsAreRefused(t *testing.T) {
	good, log := quoteOf(sampleboot.Good), sampleboot.Good.IMA()
	evil := ima.NewFile("/evil", []byte("evil"))
	after, _ := measure(good, log, evil)
	reset := good
	reset.PCR10 = make([]byte, 32)
	aggregate := func(algorithm string, digest []byte) *ima.Entry {
		return ima.NewEntry(ima.NG, ima.BootAggregate, algorithm, digest, nil)
	}
	told := func(change func(*ima.Entry)) func() (ima.Quote, []byte) {
		e := *evil
		change(&e)
		return func() (ima.Quote, []byte) { return after, e.Append(bytes.Clone(log)) }
	}
	only := func(e *ima.Entry) func() (ima.Quote, []byte) {
		return func() (ima.Quote, []byte) { return measure(reset, nil, e) }
	}
	for name, c := range map[string]struct {
		evidence func() (ima.Quote, []byte)
		code     reason.Code
		says     string
	}{
		"entry left out":             {func() (ima.Quote, []byte) { return after, log }, reason.IMALogMismatch, "PCR 10"},
		"data under the true hash":   {told(func(e *ima.Entry) { e.Data = ima.NewFile("/evil", nil).Data }), reason.IMALogMismatch, "PCR 10"},
		"entry moved to another PCR": {told(func(e *ima.Entry) { e.PCR = 11 }), reason.IMALogMismatch, "PCR 10"},
		"entry called a violation":   {told(func(e *ima.Entry) { e.TemplateHash = make([]byte, 20) }), reason.IMALogMismatch, "PCR 10"},
		"template with fewer fields": {told(func(e *ima.Entry) { e.Template = ima.NG }), reason.IMALogMalformed, "offset 722"},
		"cut":                        {func() (ima.Quote, []byte) { return good, log[:len(log)-1] }, reason.IMALogMalformed, "middle of an entry"},
		"no log for a used PCR":      {func() (ima.Quote, []byte) { return good, nil }, reason.IMALogMismatch, "0 bytes"},
		"a log for an unused PCR":    {func() (ima.Quote, []byte) { return reset, log }, reason.IMALogMismatch, "PCR 10"},
		"no IMA":                     {func() (ima.Quote, []byte) { return reset, nil }, reason.NoIMALog, "never extended"},
		"no aggregate":               {only(evil), reason.BootAggregate, "does not start"},
		"violation for an aggregate": {only(ima.NewViolation(ima.BootAggregate)), reason.BootAggregate, "does not start"},
		"zero aggregate":             {only(aggregate("sha1", make([]byte, 20))), reason.BootAggregate, "TPM's driver"},
		"aggregate of unquoted bank": {only(aggregate("sha1", sum(crypto.SHA1))), reason.BootAggregate, "no such bank"},
		"another boot's log": {func() (ima.Quote, []byte) {
			q := quoteOf(sampleboot.CmdlineChanged)
			q.PCR10 = good.PCR10
			return q, log
		}, reason.BootAggregate, "another boot"},
		"kexec that kept the log": {func() (ima.Quote, []byte) {
			return measure(good, log, aggregate("sha256", sum(crypto.SHA256, good.Boot[crypto.SHA256][:10]...)))
		}, reason.Kexec, "kexec"},
	} {
		q, log := c.evidence()
		if _, err := round(&ima.Replay{TryPadded: true}, q, log, 64); reason.Of(err) != c.code || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %s (%v), want %s and %q", name, reason.Of(err), err, c.code, c.says)
		}
	}
}

func TestViolationIsExtendedAsOnes(t *testing.T) {
	q := quoteOf(sampleboot.Good)
	q.PCR10 = sum(crypto.SHA256, q.PCR10, bytes.Repeat([]byte{0xFF}, 32))
	if _, err := round(new(ima.Replay), q, ima.NewViolation("/var/log/x").Append(sampleboot.Good.IMA()), 1<<20); err != nil {
		t.Error(err)
	}
}

func TestEntriesOfOtherPCRsAreNotShown(t *testing.T) {
	other := ima.NewFile("/other", nil)
	other.PCR = 12
	q, log := measure(quoteOf(sampleboot.Good), other.Append(sampleboot.Good.IMA()), ima.NewFile("/last", nil))
	if names, err := round(new(ima.Replay), q, log, 1<<20); err != nil || slices.Contains(names, "/other") {
		t.Errorf("saw %q, %v", names, err)
	}
}

// A kernel before 5.8 aggregates PCRs 0 to 7 of the SHA-1 bank, and pads SHA-1 digests for the others.
func TestOldKernel(t *testing.T) {
	q := quoteOf(sampleboot.Good)
	for i := range 10 {
		q.Boot[crypto.SHA1] = append(q.Boot[crypto.SHA1], sum(crypto.SHA1, []byte{byte(i)}))
	}
	q.PCR10 = make([]byte, sha256.Size)
	var log []byte
	for _, e := range []*ima.Entry{
		ima.NewEntry(ima.Original, ima.BootAggregate, "sha1", sum(crypto.SHA1, q.Boot[crypto.SHA1][:8]...), nil),
		ima.NewEntry(ima.Original, "/init", "sha1", sum(crypto.SHA1), nil),
		ima.NewViolation("/log"),
	} {
		digest := e.TemplateHash
		if e.Violation() {
			digest = bytes.Repeat([]byte{0xFF}, sha1.Size)
		}
		log, q.PCR10 = e.Append(log), sum(crypto.SHA256, q.PCR10, digest, make([]byte, 12))
	}
	r := ima.Replay{TryPadded: true}
	if _, err := round(&r, q, log, 7); err != nil || !r.Padded() {
		t.Errorf("padded is %v: %v", r.Padded(), err)
	}
	if _, err := round(new(ima.Replay), q, log, 7); reason.Of(err) != reason.IMALogMismatch {
		t.Errorf("without TryPadded: %v", err)
	}
	r = ima.Replay{TryPadded: true}
	if _, err := round(&r, quoteOf(sampleboot.Good), sampleboot.Good.IMA(), 7); err != nil || r.Padded() {
		t.Errorf("a new kernel: padded is %v: %v", r.Padded(), err)
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(sampleboot.Good.IMA(), uint8(7))
	q := quoteOf(sampleboot.Good)
	want, _ := round(new(ima.Replay), q, sampleboot.Good.IMA(), 1<<20)
	f.Fuzz(func(t *testing.T, log []byte, size uint8) {
		names, err := round(new(ima.Replay), q, log, int(size)+1)
		_, whole := round(new(ima.Replay), q, log, 1<<30)
		if reason.Of(err) != reason.Of(whole) || (err == nil) != (reason.Of(err) == "") {
			t.Fatalf("in parts: %v; whole: %v", err, whole)
		}
		if err == nil && !slices.Equal(names, want) {
			t.Fatalf("another log reached the quote: %q", names)
		}
	})
}
