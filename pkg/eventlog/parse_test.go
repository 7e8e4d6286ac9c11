package eventlog_test

import (
	"bytes"
	"crypto"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/eventlog/logtest"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/sm3"
	"plinth.dev/plinth/pkg/text"
)

type event = logtest.Event

var le = binary.LittleEndian

func mustParse(t testing.TB, data []byte) *eventlog.Log {
	t.Helper()
	log, err := eventlog.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func sum(parts ...[]byte) []byte { return quote.Sum(crypto.SHA256, slices.Concat(parts...)) }

// header returns a first event that lists banks as pairs of an algorithm and a size.
func header(vendor string, banks ...uint16) []byte {
	spec := le.AppendUint32([]byte("Spec ID Event03\x00\x00\x00\x00\x00\x00\x02\x00\x02"), uint32(len(banks)/2))
	for _, field := range banks {
		spec = le.AppendUint16(spec, field)
	}
	return event{Type: eventlog.NoAction, Data: append(spec, vendor...)}.Append(nil, make([]byte, 20))
}

// digests encodes a TPML_DIGEST_VALUES from digests that each start with their algorithm.
func digests(tagged ...string) []byte {
	return append(le.AppendUint32(nil, uint32(len(tagged))), strings.Join(tagged, "")...)
}

func TestQuirksOfFormDoNotChangeTheReplay(t *testing.T) {
	events := logtest.Firmware("1.0", true)
	clean := logtest.Encode(events)
	body := clean[len(header("\x00", 0x0b, 32)):]
	unknownBank := header("\x00", 0x27, 7, 0x0b, 32)
	for _, e := range events {
		unknownBank = e.Append(unknownBank, digests("\x27\x00seven..", "\x0b\x00"+string(sum(e.Content))))
	}
	for name, data := range map[string][]byte{
		"filled with ones":          slices.Concat(clean, bytes.Repeat([]byte{0xff}, 40001)),
		"filled with zeros":         slices.Concat(clean, make([]byte, 40001)),
		"filled with a few bytes":   slices.Concat(clean, []byte{0, 0, 0xff}),
		"no action in PCR -1":       logtest.Encode(append(events, event{PCR: 0xffffffff, Type: eventlog.NoAction, Data: []byte("Windows AIK")})),
		"no action with a digest":   logtest.Encode(append(events, logtest.Bound(0, eventlog.NoAction, []byte("SP800-155 Event3")))),
		"no action without digests": event{Type: eventlog.NoAction, Data: []byte("x")}.Append(slices.Clone(clean), digests()),
		"cut locality":              logtest.Encode(append(events, event{Type: eventlog.NoAction, Data: []byte("StartupLocality\x00")})),
		"vendor data in the header": slices.Concat(header("\x03abc", 0x0b, 32), body),
		"no vendor size":            slices.Concat(header("", 0x0b, 32), body),
		"a bank with no digests":    slices.Concat(header("\x00", 0x04, 20, 0x0b, 32), body),
		"an unknown bank":           unknownBank,
	} {
		t.Run(name, func(t *testing.T) {
			log := mustParse(t, data)
			if diff := cmp.Diff(mustParse(t, clean).Replay(v1alpha1.SHA256), log.Replay(v1alpha1.SHA256)); diff != "" {
				t.Error(diff)
			}
			if summary, err := log.Summarize("", ""); err != nil || show(summary.SecureBoot) != "true" {
				t.Errorf("got %+v, %v; want Secure Boot on", summary, err)
			}
		})
	}
}

func TestAnyTypeAndEmptyDataAreExtended(t *testing.T) {
	log := mustParse(t, logtest.Encode([]event{{PCR: 2, Type: 0x8401, Content: []byte("rom")}}))
	if got, want := log.Replay(v1alpha1.SHA256)[2], sum(make([]byte, 32), sum([]byte("rom"))); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	if got := log.Events[1].Type.String(); got != "0x8401" {
		t.Errorf("the type is shown as %s", got)
	}
}

func TestSHA1Format(t *testing.T) {
	// A first event that is too short to be a header.
	data := event{Type: eventlog.NoAction, Data: []byte("short")}.Append(nil, make([]byte, 20))
	events := logtest.Firmware("1.0", true)
	for _, e := range events {
		data = e.Append(data, quote.Sum(crypto.SHA1, e.Content))
	}
	log := mustParse(t, data)
	want := mustParse(t, logtest.Encode(events, v1alpha1.SHA1))
	if !slices.Equal(log.Banks, want.Banks) || !cmp.Equal(log.Replay(v1alpha1.SHA1), want.Replay(v1alpha1.SHA1)) {
		t.Errorf("banks %v replay to %x", log.Banks, log.Replay(v1alpha1.SHA1))
	}
}

func TestSM3Bank(t *testing.T) {
	digest := sm3.Sum([]byte("code"))
	log := mustParse(t, event{PCR: 3, Type: eventlog.PostCode}.Append(header("\x00", 0x12, 32), digests("\x12\x00"+string(digest[:]))))
	if got, want := log.Replay(eventlog.SM3)[3], sm3.Sum(append(make([]byte, 32), digest[:]...)); !bytes.Equal(got, want[:]) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestStartupLocality(t *testing.T) {
	code := []byte("code")
	for want, first := range map[byte][]event{
		0: {logtest.Bound(0, eventlog.PostCode, code)},
		3: {{Type: eventlog.NoAction, Data: []byte("StartupLocality\x00\x03")}, logtest.Bound(0, eventlog.PostCode, code)},
		4: {logtest.Bound(0, eventlog.HCRTM, code)},
	} {
		got := mustParse(t, logtest.Encode(first)).Replay(v1alpha1.SHA256)[0]
		if !bytes.Equal(got, sum(make([]byte, 31), []byte{want}, sum(code))) {
			t.Errorf("PCR 0 does not start from locality %d", want)
		}
	}
}

func TestMalformedLogsNameTheOffsetAndCause(t *testing.T) {
	head := header("\x00", 0x0b, 32, 0x04, 20)
	sha256 := "\x0b\x00" + strings.Repeat("d", 32)
	after := func(e event, digests []byte) []byte { return e.Append(slices.Clone(head), digests) }
	ipl := event{PCR: 8, Type: eventlog.IPL, Data: []byte("data")}
	for cause, c := range map[string]struct {
		data   []byte
		offset int
	}{
		"it is empty":                     {nil, 0},
		"securityfs":                      {make([]byte, 4096), 0},
		"binary_bios_measurements":        {[]byte("---\nversion: 1\nevents:\n  - EventNum: 0\n"), 0},
		"limit of 2097152 bytes":          {make([]byte, eventlog.MaxSize+1), eventlog.MaxSize},
		"limit of 16384 events":           {append(make([]byte, 32*(eventlog.MaxEvents+1)), 1), 32 * eventlog.MaxEvents},
		"ends inside it":                  {after(ipl, digests(sha256))[:len(head)+20], len(head)},
		"claims 4294967280 bytes":         {slices.Concat(after(event{PCR: 8}, digests(sha256))[:len(head)+46], []byte("\xf0\xff\xff\xffx")), len(head)},
		"extends PCR 24":                  {after(event{PCR: 24, Type: eventlog.IPL}, digests(sha256)), len(head)},
		"has 4294967295 digests":          {after(ipl, []byte{0xff, 0xff, 0xff, 0xff}), len(head)},
		"which the header does not list":  {after(ipl, digests("\x0c\x00")), len(head)},
		"two digests":                     {after(ipl, digests(sha256, sha256)), len(head)},
		"gives sha256 digests 1 bytes":    {header("\x00", 0x0b, 1), 0},
		"lists algorithm 0x000b twice":    {header("\x00", 0x0b, 32, 0x0b, 32), 0},
		"the header lists 0 banks":        {header("\x00"), 0},
		"the header lists 17 banks in 69": {header("\x00", make([]uint16, 34)...), 0},
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := eventlog.Parse(c.data)
			if reason.Of(err) != reason.EventLogMalformed || !strings.Contains(err.Error(), cause) ||
				!strings.Contains(err.Error(), fmt.Sprintf("offset %d:", c.offset)) {
				t.Errorf("got %v, want offset %d", err, c.offset)
			}
		})
	}
}

func TestLengthFieldsDoNotDriveAllocation(t *testing.T) {
	data := sampleboot.Good.EventLog()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	const step = 37
	for at := 0; at+4 <= len(data); at += step {
		damaged := slices.Clone(data)
		copy(damaged[at:], "\xff\xff\xff\x7f")
		if log, err := eventlog.Parse(damaged); err == nil {
			checkBounds(t, log)
		}
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / uint64(len(data)/step); each > 1<<20 {
		t.Errorf("a damaged log of %d bytes costs %d", len(data), each)
	}
}

func TestACutLogNeverMatches(t *testing.T) {
	data := sampleboot.Good.EventLog()
	whole := mustParse(t, data)
	quoted := quotedOf(whole)
	// The last two events are those of ExitBootServices, which firmware may leave out.
	for size := range whole.Events[len(whole.Events)-2].Offset {
		if log, err := eventlog.Parse(data[:size]); err == nil {
			if _, err := log.Match(v1alpha1.SHA256, quoted); err == nil {
				t.Fatalf("the first %d bytes match the quote", size)
			}
		}
	}
}

// checkBounds checks that whatever a log claims would fit a NodeReport.
func checkBounds(t testing.TB, log *eventlog.Log) {
	s, err := log.Summarize("", "quiet")
	if err != nil {
		return
	}
	clean := func(s string, limit int) {
		if text.Line(s, limit) != s {
			t.Errorf("%q is not a clean line of at most %d bytes", s, limit)
		}
	}
	if len(s.Authorities) > v1alpha1.MaxAuthorities || len(s.Applications) > v1alpha1.MaxApplications {
		t.Errorf("%d authorities and %d applications", len(s.Authorities), len(s.Applications))
	}
	for _, authority := range s.Authorities {
		clean(authority.Subject, v1alpha1.MaxClaimName)
	}
	for _, application := range s.Applications {
		clean(application.Hint, v1alpha1.MaxClaimName)
	}
	if s.Firmware != nil {
		clean(s.Firmware.Version, v1alpha1.MaxFirmwareVersion)
	}
	if s.Cmdline != nil {
		clean(*s.Cmdline, v1alpha1.MaxCmdline)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sampleboot.SecureBootOff.EventLog())
	f.Add(logtest.Encode(grubBoot("quiet"), v1alpha1.SHA1, v1alpha1.SHA384))
	f.Fuzz(func(t *testing.T, data []byte) {
		log, err := eventlog.Parse(data)
		if err == nil {
			checkBounds(t, log)
		} else if reason.Of(err) != reason.EventLogMalformed {
			t.Errorf("an error without its reason: %v", err)
		}
	})
}

// FuzzBoundEvent reaches the readers behind the digest check, which FuzzParse's changes do not pass.
func FuzzBoundEvent(f *testing.F) {
	for e := range mustParse(f, sampleboot.Good.EventLog()).Measurements() {
		f.Add(uint8(e.PCR), uint32(e.Type), e.Data[:min(len(e.Data), 2000)])
	}
	f.Fuzz(func(t *testing.T, pcr uint8, kind uint32, data []byte) {
		e := []event{logtest.Bound(uint32(pcr%16), eventlog.Type(kind), data)}
		checkBounds(t, mustParse(t, logtest.Encode(slices.Concat(e, logtest.Firmware("1.0", true), e))))
	})
}
